//! Handling secrets: XOR, wiping, comparing tags, and keeping them out of `Debug`.

use subtle::ConstantTimeEq;

use crate::Error;

/// XORs `mask` into `data`, as far as the shorter one goes.
#[inline(always)]
pub(crate) fn xor(data: &mut [u8], mask: &[u8]) {
    for (byte, mask) in data.iter_mut().zip(mask) {
        *byte ^= mask;
    }
}

/// Overwrites `values` with `zero`, at the speed of a plain fill, in a way the compiler must keep.
#[inline(always)]
pub(crate) fn wipe<T: Copy>(values: &mut [T], zero: T) {
    values.fill(zero);
    zeroize::optimization_barrier(values);
}

/// Marks the point where a value computed from secrets becomes public: a verdict on a tag or on
/// padding. The constant-time check allows a branch on nothing else.
#[inline(always)]
pub(crate) fn reveal(value: u8) -> u8 {
    #[cfg(feature = "ctgrind")]
    {
        use crabgrind::memcheck::{MemState, mark_memory};
        let cell = core::cell::Cell::new(value);
        // Outside Valgrind there is nothing to mark.
        let _ = mark_memory(cell.as_ptr().cast(), 1, MemState::Defined);
        cell.get()
    }
    #[cfg(not(feature = "ctgrind"))]
    value
}

/// Compares two tags in constant time, and blanks `plaintext` unless they agree.
pub(crate) fn verify(computed: &[u8], received: &[u8], plaintext: &mut [u8]) -> Result<(), Error> {
    if reveal(computed.ct_eq(received).unwrap_u8()) == 1 {
        return Ok(());
    }
    wipe(plaintext, 0);
    Err(Error::Authentication)
}

/// For a type whose fields all wipe themselves on drop: says so, and hides them from `Debug`.
macro_rules! opaque {
    ($name:ident<$lifetime:lifetime $(, $param:ident $(: $bound:path)?)?>) => {
        opaque!(@ $name [$lifetime,] $($param [$($bound)?])?);
    };
    ($name:ident $(<$param:ident $(: $bound:path)?>)?) => {
        crate::secret::opaque!(@ $name [] $($param [$($bound)?])?);
    };
    (@ $name:ident [$($lifetime:tt)*] $($param:ident [$($bound:path)?])?) => {
        impl<$($lifetime)* $($param: $($bound)?)?> core::fmt::Debug for $name<$($lifetime)* $($param)?> {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.write_str(concat!(stringify!($name), " { ... }"))
            }
        }

        impl<$($lifetime)* $($param: zeroize::ZeroizeOnDrop $(+ $bound)?)?> zeroize::ZeroizeOnDrop
            for $name<$($lifetime)* $($param)?>
        {
        }
    };
}
pub(crate) use opaque;
