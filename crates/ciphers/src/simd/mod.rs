//! Lane types, and the choice of a back end at run time. The only `unsafe` code is below here.
//!
//! A cipher is a [`Kernel`], written once over [`Vector`] or [`Lanes`]. Everything it calls is
//! `#[inline(always)]`, so that it is compiled inside a back end's entry point, with that back
//! end's CPU features.

// Targets without a vector back end never instantiate the vector half of a kernel.
#![cfg_attr(
    not(any(target_arch = "x86_64", all(target_arch = "aarch64", target_endian = "little"))),
    allow(dead_code)
)]

mod lanes;
mod vector;

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
#[allow(unsafe_code)]
#[path = "avx2.rs"]
mod native;
#[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
#[allow(unsafe_code)]
#[path = "neon.rs"]
mod native;
#[cfg(not(any(
    all(target_arch = "x86_64", target_feature = "sse2"),
    all(target_arch = "aarch64", target_feature = "neon", target_endian = "little")
)))]
#[path = "none.rs"]
mod native;

pub(crate) use lanes::{Lanes, Packed, Word};
pub(crate) use vector::{Vector, transpose};

/// Whether this target has a vector back end at all. State that only vectors use is left out of
/// the others.
pub(crate) const HAS_VECTORS: bool = native::EXISTS;

/// A piece of work that any back end can do.
pub(crate) trait Kernel {
    type Output;

    /// The work on vectors. Must be `#[inline(always)]`.
    fn vector<V: Vector>(self, cpu: V::Cpu) -> Self::Output;

    /// The same work in ordinary registers.
    fn portable(self) -> Self::Output;
}

/// A back end that this CPU can run.
#[derive(Clone, Copy)]
pub(crate) struct Backend(Option<native::Cpu>);

impl Backend {
    /// The fastest back end, unless the fallback is forced.
    pub(crate) fn current() -> Self {
        Self(if portable_is_forced() { None } else { native::Cpu::detect() })
    }

    pub(crate) fn name(self) -> &'static str {
        self.0.map_or("portable", native::Cpu::name)
    }

    #[inline]
    pub(crate) fn run<K: Kernel>(self, kernel: K) -> K::Output {
        match self.0 {
            Some(cpu) => cpu.run(kernel),
            None => kernel.portable(),
        }
    }
}

#[cfg(all(feature = "std", not(test)))]
fn portable_is_forced() -> bool {
    static FORCED: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        std::env::var_os("BESTIARY_BACKEND").is_some_and(|name| name == "portable")
    });
    *FORCED
}

#[cfg(not(any(feature = "std", test)))]
fn portable_is_forced() -> bool {
    false
}

#[cfg(test)]
pub(crate) use testing::on_each_backend;
#[cfg(test)]
use testing::portable_is_forced;

#[cfg(test)]
mod testing {
    use std::cell::Cell;
    use std::io::Write;

    std::thread_local!(static FORCED: Cell<bool> = const { Cell::new(false) });

    pub(super) fn portable_is_forced() -> bool {
        FORCED.get()
    }

    /// Runs `test` once for each back end that this CPU offers. Keys must be set up inside it.
    pub(crate) fn on_each_backend(mut test: impl FnMut()) {
        FORCED.set(true);
        test();
        FORCED.set(false);
        if super::native::Cpu::detect().is_some() {
            test();
        }
    }

    #[test]
    fn reports_the_back_ends_under_test() {
        let mut ran = std::vec::Vec::new();
        on_each_backend(|| ran.push(crate::backend()));
        // Written past the harness's capture, so that every run shows it.
        let report = ["portable", "avx2", "neon"].map(|name| {
            std::format!(
                "{name} {}",
                if ran.contains(&name) { "executed" } else { "SKIPPED (not on this CPU)" }
            )
        });
        writeln!(std::io::stderr(), "back ends: {}", report.join(", ")).unwrap();
        // CI names the back ends that a run is there for, so that it cannot pass without them.
        match std::env::var("BESTIARY_EXPECT_BACKENDS") {
            Ok(expected) => assert_eq!(ran.join(","), expected),
            Err(_) => assert_eq!(ran[0], "portable"),
        }
    }
}
