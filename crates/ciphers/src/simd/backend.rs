//! Which back ends this CPU has, and which of them is used.

use super::Kernel;

/// Declares [`Backend`] from its vector members, slowest first. Each names a module whose `Cpu` can
/// be made only by a passed CPU check, so a member is itself the proof that it can run.
macro_rules! backends {
    ($($cfg:meta => $member:ident($($module:ident)::+), $name:literal;)*) => {
        /// A back end that this CPU can run.
        #[derive(Clone, Copy)]
        pub(crate) enum Backend {
            Portable,
            $(#[cfg($cfg)] $member(super::$($module)::+::Cpu),)*
        }

        impl Backend {
            /// The names of the back ends of every target.
            #[cfg(test)]
            const NAMES: &[&str] = &["portable", $($name),*];

            /// The back ends that this CPU has, slowest first.
            #[inline]
            fn available() -> impl DoubleEndedIterator<Item = Self> {
                let detectors = [
                    (|| Some(Self::Portable)) as fn() -> _,
                    $(
                        #[cfg($cfg)]
                        || super::$($module)::+::Cpu::detect().map(Self::$member),
                    )*
                ];
                detectors.into_iter().filter_map(|detect| detect())
            }

            pub(crate) fn name(self) -> &'static str {
                match self {
                    Self::Portable => "portable",
                    $(#[cfg($cfg)] Self::$member(_) => $name,)*
                }
            }

            #[inline]
            pub(crate) fn run<K: Kernel>(self, kernel: K) -> K::Output {
                match self {
                    Self::Portable => kernel.portable(),
                    $(#[cfg($cfg)] Self::$member(cpu) => cpu.run(kernel),)*
                }
            }
        }
    };
}

backends! {
    x86_vectors => Ssse3(x86::ssse3), "ssse3";
    x86_vectors => Avx2(x86::avx2), "avx2";
    x86_vectors => Avx512(x86::avx512), "avx512";
    all(target_arch = "aarch64", vectors) => Neon(neon), "neon";
    all(target_arch = "wasm32", vectors) => Simd128(simd128), "simd128";
}

impl Backend {
    /// The back end that `BESTIARY_BACKEND` names if this CPU has it, and otherwise the fastest.
    #[inline]
    pub(crate) fn current() -> Self {
        forced().or_else(|| Self::available().next_back()).unwrap_or(Self::Portable)
    }

    /// The bytes in one of its vectors. The portable back end's batches are sized as for 32.
    #[inline]
    pub(crate) fn width(self) -> usize {
        match self {
            #[cfg(x86_vectors)]
            Self::Avx512(_) => 64,
            _ => 32,
        }
    }

    /// How many sets of lanes π-Cipher and Phelix interleave on long inputs, where that is more than a
    /// kernel's usual [`CHAINS`](super::Vector::CHAINS), and otherwise 1. Only AVX-512 has the registers.
    #[inline]
    pub(crate) fn sets(self) -> usize {
        if self.width() == 64 { super::MOST_SETS } else { 1 }
    }
}

#[cfg(all(feature = "std", not(test)))]
#[inline]
fn forced() -> Option<Backend> {
    static FORCED: std::sync::LazyLock<Option<Backend>> = std::sync::LazyLock::new(|| {
        let name = std::env::var_os("BESTIARY_BACKEND")?;
        Backend::available().find(|backend| name == backend.name())
    });
    *FORCED
}

#[cfg(not(any(feature = "std", test)))]
fn forced() -> Option<Backend> {
    None
}

#[cfg(test)]
use testing::forced;
#[cfg(test)]
pub(crate) use testing::on_each_backend;

#[cfg(test)]
mod testing {
    use std::cell::Cell;
    use std::io::Write;
    use std::vec::Vec;

    use super::Backend;

    std::thread_local!(static FORCED: Cell<Option<Backend>> = const { Cell::new(None) });

    pub(super) fn forced() -> Option<Backend> {
        FORCED.get()
    }

    /// Runs `test` once for each back end that this CPU offers, or for the one that
    /// `BESTIARY_BACKEND` names. Keys must be set up inside it.
    pub(crate) fn on_each_backend(mut test: impl FnMut()) {
        let only = std::env::var("BESTIARY_BACKEND").ok();
        let wanted = |backend: &Backend| only.as_ref().is_none_or(|name| name == backend.name());
        let backends = Vec::from_iter(Backend::available().filter(wanted));
        assert!(!backends.is_empty(), "this CPU lacks the back end {only:?}");
        for backend in backends {
            FORCED.set(Some(backend));
            test();
        }
        FORCED.set(None);
    }

    #[test]
    fn reports_the_back_ends_under_test() {
        let mut ran = Vec::new();
        on_each_backend(|| ran.push(crate::backend()));
        let report = Vec::from_iter(Backend::NAMES.iter().map(|name| {
            std::format!("{name} {}", if ran.contains(name) { "executed" } else { "SKIPPED" })
        }));
        // Written past the harness's capture, so that every run shows it.
        writeln!(std::io::stderr(), "back ends: {}", report.join(", ")).unwrap();
        // CI names the back ends that a run is there for, so that it cannot pass without them.
        if let Ok(expected) = std::env::var("BESTIARY_EXPECT_BACKENDS") {
            assert_eq!(ran.join(","), expected);
        }
        assert_eq!(crate::backend(), Backend::available().next_back().unwrap().name());
    }
}
