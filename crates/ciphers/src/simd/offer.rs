//! Dispatch from a mode to a cipher's kernel, through the `cipher` traits.
//!
//! The modes take any block cipher, and know it only by those traits. The traits pass one batch at a
//! time, and cannot say that the blocks are counters. So a mode first offers the cipher the whole of
//! its work, in the guise of a closure. Twofish recognises the offer and takes it. Any other cipher
//! calls the closure, which does nothing, and the mode then goes the ordinary way.

use cipher::consts::U16;
use cipher::{
    BlockCipherDecBackend, BlockCipherDecClosure, BlockCipherDecrypt, BlockCipherEncBackend,
    BlockCipherEncClosure, BlockCipherEncrypt, BlockSizeUser,
};

/// A `job` to be done on `data`.
pub(crate) struct Offer<'a, Job: 'static> {
    pub(crate) job: Job,
    pub(crate) data: &'a mut [u8],
    /// Where the cipher notes how many bytes it has done, from the start of `data`.
    pub(crate) taken: &'a mut usize,
}

impl<Job: Copy> Offer<'_, Job> {
    /// Offers the job to `cipher`, and returns how many bytes it did.
    #[inline(always)]
    pub(crate) fn make<const DECRYPT: bool>(
        cipher: &(impl BlockCipherEncrypt<BlockSize = U16> + BlockCipherDecrypt),
        job: Job,
        data: &mut [u8],
    ) -> usize {
        let mut taken = 0;
        let offer = Offer { job, data, taken: &mut taken };
        if DECRYPT {
            cipher.decrypt_with_backend(offer)
        } else {
            cipher.encrypt_with_backend(offer)
        }
        taken
    }

    /// Borrows `closure` as an offer of this kind of job, if it is one. The compiler knows the answer.
    #[inline(always)]
    pub(crate) fn recognise<F>(closure: &mut F) -> Option<Offer<'_, Job>> {
        if typeid::of::<F>() != typeid::of::<Offer<'_, Job>>() {
            return None;
        }
        // SAFETY: the ids are equal only if `F` is this type but for lifetimes. `Job` is `'static`, so
        // the one lifetime in doubt is that of the two references, and it outlasts the borrow of
        // `closure`. They are borrowed again for no longer than that, and are not replaced.
        let offer = unsafe { &mut *core::ptr::from_mut(closure).cast::<Offer<'_, Job>>() };
        Some(Offer { job: offer.job, data: offer.data, taken: offer.taken })
    }
}

impl<Job> BlockSizeUser for Offer<'_, Job> {
    type BlockSize = U16;
}

impl<Job> BlockCipherEncClosure for Offer<'_, Job> {
    fn call<B: BlockCipherEncBackend>(self, _: &B) {}
}

impl<Job> BlockCipherDecClosure for Offer<'_, Job> {
    fn call<B: BlockCipherDecBackend>(self, _: &B) {}
}
