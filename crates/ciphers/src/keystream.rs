//! Turns a generator that works in fixed units into a stream that can be cut anywhere.

use zeroize::Zeroizing;

use crate::counter::addend;
use crate::secret::xor;

/// A source of keystream, `N` bytes at a time.
pub(crate) trait Generator<const N: usize> {
    /// XORs the next units of keystream into `units`.
    fn apply(&mut self, units: &mut [[u8; N]]);
}

/// Keeps the unused end of a unit for the next call, and counts down to the stream's limit.
#[derive(Clone)]
pub(crate) struct Keystream<G, const N: usize> {
    pub(crate) generator: G,
    unit: Zeroizing<[u8; N]>,
    /// How many bytes at the end of `unit` are still to be used.
    spare: usize,
    pub(crate) remaining: u128,
}

impl<G: Generator<N>, const N: usize> Keystream<G, N> {
    #[inline]
    pub(crate) fn new(generator: G, limit: u128) -> Self {
        Self { generator, unit: Zeroizing::new([0; N]), spare: 0, remaining: limit }
    }

    pub(crate) fn apply(&mut self, data: &mut [u8]) {
        self.remaining = self.remaining.saturating_sub(addend(data.len() as u128));
        let (head, data) = data.split_at_mut(self.spare.min(data.len()));
        xor(head, &self.unit[N - self.spare..]);
        self.spare -= head.len();
        let (units, tail) = data.as_chunks_mut();
        self.generator.apply(units);
        if !tail.is_empty() {
            self.unit.fill(0);
            self.generator.apply(core::slice::from_mut(&mut *self.unit));
            self.spare = N - tail.len();
            xor(tail, &*self.unit);
        }
    }
}

/// Implements `StreamCipher` for a type that holds a [`Keystream`] at the given field.
macro_rules! stream_cipher {
    ([$($generics:tt)*] $type:ty, $($field:tt)+) => {
        impl<$($generics)*> cipher::StreamCipher for $type {
            fn check_remaining(&self, len: usize) -> Result<(), cipher::StreamCipherError> {
                if len as u128 <= self.$($field)+.remaining { Ok(()) } else { Err(cipher::StreamCipherError) }
            }

            fn unchecked_apply_keystream_inout(&mut self, buffer: cipher::InOutBuf<'_, '_, u8>) {
                self.$($field)+.apply(buffer.into_out_with_copied_in());
            }

            fn unchecked_write_keystream(&mut self, buffer: &mut [u8]) {
                buffer.fill(0);
                self.$($field)+.apply(buffer);
            }
        }
    };
}
pub(crate) use stream_cipher;

/// Implements `rand_core`'s generator traits for a type that wraps a `StreamCipher`.
macro_rules! random_generator {
    ($type:ty) => {
        impl rand_core::TryRng for $type {
            type Error = rand_core::Infallible;

            fn try_next_u32(&mut self) -> Result<u32, Self::Error> {
                rand_core::utils::next_word_via_fill(self)
            }

            fn try_next_u64(&mut self) -> Result<u64, Self::Error> {
                rand_core::utils::next_word_via_fill(self)
            }

            fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Self::Error> {
                // No machine will draw the 2^64 bytes that reach a limit.
                cipher::StreamCipher::unchecked_write_keystream(&mut self.0, bytes);
                Ok(())
            }
        }

        impl rand_core::TryCryptoRng for $type {}
    };
}
pub(crate) use random_generator;
