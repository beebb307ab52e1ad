//! Counter mode, alone and as the half of GCM, EAX and SIV that encrypts.

use core::ops::Range;

use cipher::{InOutBuf, OverflowError, SeekNum, StreamCipher, StreamCipherError, StreamCipherSeek};
use zeroize::Zeroizing;

use super::batch::{self, with_scratch};
use super::{BATCH, Block, BlockCipher, crypt};
use crate::Twofish;
use crate::counter::{Counter, addend};
use crate::secret::{opaque, wipe};
use crate::simd::{Backend, Offer};

/// XORs `data` with the encryptions of `counter` and the blocks after it.
#[inline]
pub(super) fn apply(cipher: &impl BlockCipher, data: &mut [u8], counter: Counter) {
    let done = Offer::make::<false>(cipher, counter, data);
    let (data, mut counter) = (&mut data[done..], counter.plus(done as u128 / 16));
    if data.is_empty() {
        return;
    }
    with_scratch(data.len().div_ceil(16).min(BATCH), |scratch| {
        for chunk in data.chunks_mut(16 * BATCH) {
            let keystream = counter.write(scratch, chunk.len().div_ceil(16));
            crypt::<false>(cipher, keystream);
            batch::xor(chunk, keystream.as_flattened());
            counter = counter.plus(BATCH as u128);
        }
    });
}

/// [`apply`] on up to `threads` threads.
#[cfg(feature = "threads")]
pub(super) fn apply_on(
    threads: usize,
    cipher: &(impl BlockCipher + Sync),
    data: &mut [u8],
    mut counter: Counter,
) {
    let mut fork = |share: &[u8]| {
        let after = counter.plus(share.len() as u128 / 16);
        core::mem::replace(&mut counter, after)
    };
    let work = |counter, share: &mut [u8]| apply(cipher, share, counter);
    let end = crate::threads::spread(threads, 16, data, &mut fork, &work);
    apply(cipher, end, counter);
}

/// [`apply`] with all 128 bits counting up from `first`.
pub(super) fn apply_from(cipher: &impl BlockCipher, data: &mut [u8], first: u128) {
    apply(cipher, data, Counter::new(first, 128));
}

/// Keystream that was made before it was needed.
#[derive(Clone)]
struct Reserve {
    blocks: [Block; BATCH],
    /// The bytes of `blocks` that come next in the stream.
    unused: Range<usize>,
    /// How many of `blocks` have been written since they were last wiped.
    dirty: usize,
}

impl Drop for Reserve {
    fn drop(&mut self) {
        self.clear();
    }
}

impl Reserve {
    /// XORs the start of `data` with as much as there is, and returns how many bytes that was.
    #[inline]
    fn spend(&mut self, data: &mut [u8]) -> usize {
        let len = data.len().min(self.unused.len());
        batch::xor(&mut data[..len], &self.blocks.as_flattened()[self.unused.clone()]);
        self.unused.start += len;
        len
    }

    /// Wipes all that was ever written, which for a short message is little.
    #[inline]
    fn clear(&mut self) {
        wipe(&mut self.blocks[..self.dirty], [0; 16]);
        (self.unused, self.dirty) = (0..0, 0);
    }
}

/// CTR, with `StreamCipher` and `StreamCipherSeek`. All 128 bits count, big-endian, and wrap.
#[derive(Clone)]
pub struct Ctr<C = Twofish> {
    cipher: C,
    first: Zeroizing<u128>,
    /// The bytes from the start of the stream.
    position: u128,
    /// Whether there has been a call since the start or the last seek.
    is_streaming: bool,
    reserve: Reserve,
}
opaque!(Ctr<C>);

impl<C: BlockCipher> Ctr<C> {
    /// Starts at the counter block `first`. No counter block may be used twice with one key.
    #[inline]
    pub fn new(cipher: C, first: &[u8; 16]) -> Self {
        let reserve = Reserve { blocks: [[0; 16]; BATCH], unused: 0..0, dirty: 0 };
        let first = Zeroizing::new(u128::from_be_bytes(*first));
        Self { cipher, first, position: 0, is_streaming: false, reserve }
    }

    fn apply(&mut self, mut data: &mut [u8]) {
        // The first call after a start or a seek makes only the blocks that it needs, since it may be
        // the whole message. Later ones make whole batches, so that a stream of small pieces is fast.
        let is_first = !core::mem::replace(&mut self.is_streaming, true);
        let batch = Backend::current().width();
        while !data.is_empty() {
            let len = if !self.reserve.unused.is_empty() {
                self.reserve.spend(data)
            } else if self.position.is_multiple_of(16) && data.len() >= 16 * batch {
                let len = if is_first { data.len() } else { data.len() & !(16 * batch - 1) };
                apply(&self.cipher, &mut data[..len], self.counter());
                len
            } else {
                self.refill(data.len(), if is_first { 1 } else { batch });
                self.reserve.spend(data)
            };
            self.position = self.position.saturating_add(addend(len as u128));
            data = &mut data[len..];
        }
    }

    /// The counter of the block in which the stream stands.
    fn counter(&self) -> Counter {
        Counter::new(*self.first, 128).plus(self.position / 16)
    }

    /// Makes keystream for `wanted` bytes, in a `multiple` of blocks, as far as the reserve has room.
    fn refill(&mut self, wanted: usize, multiple: usize) {
        let skipped = (self.position % 16) as usize;
        let n = (skipped + wanted).div_ceil(16).min(BATCH).next_multiple_of(multiple);
        self.reserve.dirty = self.reserve.dirty.max(n.next_multiple_of(4));
        self.reserve.unused = skipped..16 * n;
        crypt::<false>(&self.cipher, self.counter().write(&mut self.reserve.blocks, n));
    }
}

impl<C: BlockCipher> StreamCipher for Ctr<C> {
    fn check_remaining(&self, len: usize) -> Result<(), StreamCipherError> {
        self.position.checked_add(addend(len as u128)).map(drop).ok_or(StreamCipherError)
    }

    fn unchecked_apply_keystream_inout(&mut self, buffer: InOutBuf<'_, '_, u8>) {
        self.apply(buffer.into_out_with_copied_in());
    }

    fn unchecked_write_keystream(&mut self, buffer: &mut [u8]) {
        buffer.fill(0);
        self.apply(buffer);
    }
}

impl<C: BlockCipher> StreamCipherSeek for Ctr<C> {
    fn try_current_pos<T: SeekNum>(&self) -> Result<T, OverflowError> {
        T::from_block_byte(self.position, 1, 1)
    }

    fn try_seek<T: SeekNum>(&mut self, position: T) -> Result<(), StreamCipherError> {
        (self.position, _) = position.into_block_byte::<u128>(1)?;
        self.is_streaming = false;
        self.reserve.clear();
        Ok(())
    }
}
