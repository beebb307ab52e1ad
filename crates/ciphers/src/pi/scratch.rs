//! A buffer whose size depends on the width N.

use core::ops::{Deref, DerefMut};

use crate::secret::wipe;

/// Up to `INLINE` values in place, which is enough for the usual width, and more on the heap. It is
/// wiped when dropped.
pub(super) struct Scratch<T: Copy, const INLINE: usize> {
    inline: [T; INLINE],
    #[cfg(feature = "alloc")]
    heap: alloc::vec::Vec<T>,
    len: usize,
    zero: T,
}

impl<T: Copy, const INLINE: usize> Scratch<T, INLINE> {
    /// Without `alloc`, [`Params`](super::Params) admits no width that would need the heap.
    pub(super) fn new(len: usize, zero: T) -> Self {
        Self {
            inline: [zero; INLINE],
            #[cfg(feature = "alloc")]
            heap: alloc::vec![zero; if len > INLINE { len } else { 0 }],
            len,
            zero,
        }
    }
}

impl<T: Copy, const INLINE: usize> Clone for Scratch<T, INLINE> {
    #[inline]
    fn clone(&self) -> Self {
        Self {
            #[cfg(feature = "alloc")]
            heap: if self.heap.is_empty() { alloc::vec::Vec::new() } else { self.heap.clone() },
            ..*self
        }
    }
}

impl<T: Copy, const INLINE: usize> Deref for Scratch<T, INLINE> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        #[cfg(feature = "alloc")]
        if self.len > INLINE {
            return &self.heap;
        }
        &self.inline[..self.len]
    }
}

impl<T: Copy, const INLINE: usize> DerefMut for Scratch<T, INLINE> {
    fn deref_mut(&mut self) -> &mut [T] {
        #[cfg(feature = "alloc")]
        if self.len > INLINE {
            return &mut self.heap;
        }
        &mut self.inline[..self.len]
    }
}

impl<T: Copy, const INLINE: usize> Drop for Scratch<T, INLINE> {
    fn drop(&mut self) {
        // A length that the compiler knows makes a few stores, where another would make a call.
        wipe(&mut self.inline, self.zero);
        #[cfg(feature = "alloc")]
        if !self.heap.is_empty() {
            wipe(&mut self.heap, self.zero);
        }
    }
}
