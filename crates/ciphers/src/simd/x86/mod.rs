//! The back ends of x86, of 32 bits and 64.
//!
//! In each, a `Cpu` exists only after the CPU check has passed, and a vector is made only from a
//! `Cpu` or from other vectors. So holding either proves that the instructions exist, which is all
//! that an intrinsic without a pointer asks for.

pub(super) mod avx2;
pub(super) mod avx512;
mod carryless;
pub(super) mod ghash;
mod rows;
pub(super) mod ssse3;

#[cfg(target_arch = "x86")]
use core::arch::x86 as arch;
#[cfg(target_arch = "x86_64")]
use core::arch::x86_64 as arch;

/// Hides a word from the optimiser, and keeps its place among other pins. It needs no CPU feature.
#[cfg(all(target_arch = "x86_64", not(miri)))]
pub(super) trait Pin {
    fn pin(self) -> Self;
}

macro_rules! pin_words {
    ($($word:ty => $template:literal),*) => {$(
        #[cfg(all(target_arch = "x86_64", not(miri)))]
        impl Pin for $word {
            #[inline(always)]
            fn pin(mut self) -> Self {
                // SAFETY: the template is a comment, so the register comes out as it went in.
                unsafe {
                    core::arch::asm!($template, inout(reg) self, options(nomem, nostack, preserves_flags))
                };
                self
            }
        }
    )*};
}
pin_words!(u16 => "/* {:x} */", u32 => "/* {:e} */", u64 => "/* {:r} */");

/// Implements [`Vector::pinned`](super::Vector::pinned) for a wrapper of one register. Miri runs no
/// assembly, and has no optimiser to hide from.
macro_rules! pinned {
    ($feature:literal, $register:ty, $class:ident) => {
        #[cfg(not(miri))]
        #[inline(always)]
        fn pinned(self) -> Self {
            #[inline]
            #[target_feature(enable = $feature)]
            fn pin(mut x: $register) -> $register {
                // SAFETY: the template is a comment, so the register comes out as it went in.
                unsafe {
                    core::arch::asm!("/* {} */", inout($class) x, options(pure, nomem, nostack, preserves_flags))
                };
                x
            }
            // SAFETY: `self` proves that the CPU has the feature.
            Self(unsafe { pin(self.0) })
        }
    };
}
use pinned;
