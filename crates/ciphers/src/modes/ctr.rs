//! Counter mode, alone and as the half of GCM, EAX and SIV that encrypts.

use cipher::{OverflowError, SeekNum, StreamCipherError, StreamCipherSeek};
use zeroize::Zeroizing;

use super::{BATCH, Batch, Block, BlockCipher, crypt};
use crate::Twofish;
use crate::keystream::{Generator, Keystream, stream_cipher};
use crate::secret::{opaque, xor};

/// XORs `data` with the encryptions of `counter(0)`, `counter(1)` and so on.
#[inline]
pub(super) fn apply(cipher: &impl BlockCipher, data: &mut [u8], counter: impl Fn(u64) -> Block) {
    let mut batch = Batch::new();
    for (first, chunk) in (0..).step_by(BATCH).zip(data.chunks_mut(16 * BATCH)) {
        let keystream = &mut batch.0[..chunk.len().div_ceil(16)];
        for (i, block) in (first..).zip(keystream.iter_mut()) {
            *block = counter(i);
        }
        crypt::<false>(cipher, keystream);
        xor(chunk, keystream.as_flattened());
    }
}

/// [`apply`] with all 128 bits counting up from `first`, big-endian.
pub(super) fn apply_from(cipher: &impl BlockCipher, data: &mut [u8], first: u128) {
    apply(cipher, data, |i| first.wrapping_add(i.into()).to_be_bytes());
}

const UNIT: usize = 16 * BATCH;

#[derive(Clone)]
struct Counter<C> {
    cipher: C,
    first: Zeroizing<u128>,
    next: Zeroizing<u128>,
}

impl<C: BlockCipher> Generator<UNIT> for Counter<C> {
    fn apply(&mut self, units: &mut [[u8; UNIT]]) {
        if !units.is_empty() {
            apply_from(&self.cipher, units.as_flattened_mut(), *self.next);
            *self.next = self.next.wrapping_add((units.len() * BATCH) as u128);
        }
    }
}

/// CTR, with `StreamCipher` and `StreamCipherSeek`. All 128 bits count, big-endian, and wrap.
#[derive(Clone)]
pub struct Ctr<C = Twofish>(Keystream<Counter<C>, UNIT>);
opaque!(Ctr<C>);
stream_cipher!([C: BlockCipher] Ctr<C>, 0);

impl<C: BlockCipher> Ctr<C> {
    /// Starts at the counter block `first`. No counter block may be used twice with one key.
    pub fn new(cipher: C, first: &[u8; 16]) -> Self {
        let first = Zeroizing::new(u128::from_be_bytes(*first));
        Self(Keystream::new(Counter { cipher, next: first.clone(), first }, u128::MAX))
    }
}

impl<C: BlockCipher> StreamCipherSeek for Ctr<C> {
    fn try_current_pos<T: SeekNum>(&self) -> Result<T, OverflowError> {
        T::from_block_byte(u128::MAX - self.0.remaining, 1, 1)
    }

    fn try_seek<T: SeekNum>(&mut self, position: T) -> Result<(), StreamCipherError> {
        let (position, _): (u128, u8) = position.into_block_byte(1)?;
        *self.0.generator.next = self.0.generator.first.wrapping_add(position / 16);
        self.0.remaining = u128::MAX - position;
        self.0.restart_at((position % 16) as usize);
        Ok(())
    }
}
