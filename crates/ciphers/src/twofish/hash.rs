//! §11.2: a hash from Twofish.

use digest::block_buffer::EagerBuffer;
use digest::consts::{U16, U32};
use digest::{FixedOutput, FixedOutputReset, HashMarker, Output, OutputSizeUser, Reset, Update};
use zeroize::Zeroizing;

use super::{Block, ConstantTime, Keyed};
use crate::secret::{opaque, xor};

/// The Davies-Meyer hash, through `digest::Digest`. **It has only 128 bits**, so a collision costs
/// about 2^64 work.
///
/// The paper gives the construction alone; the rest is this library's choice, and nothing else is
/// known to match it. H starts as zeros. The message gains 0x80, zeros, and its length in bits as
/// eight little-endian bytes, to fill 32-byte blocks. Each block B sets H to H ⊕ E_B(H).
#[derive(Clone, Default)]
pub struct DaviesMeyer {
    h: Zeroizing<Block>,
    buffer: EagerBuffer<U32>,
    bits: u64,
}
opaque!(DaviesMeyer);

fn compress(h: &mut Block, block: &[u8]) {
    let mut output = *h;
    Keyed::<ConstantTime>::with_key(block)
        .expect("a block has 32 bytes")
        .crypt_block::<false>(&mut output);
    xor(h, &output);
}

impl HashMarker for DaviesMeyer {}

impl OutputSizeUser for DaviesMeyer {
    type OutputSize = U16;
}

impl cipher::BlockSizeUser for DaviesMeyer {
    type BlockSize = U32;
}

impl Update for DaviesMeyer {
    fn update(&mut self, data: &[u8]) {
        self.bits = self.bits.wrapping_add((data.len() as u64).wrapping_mul(8));
        self.buffer.digest_blocks(data, |blocks| {
            blocks.iter().for_each(|block| compress(&mut self.h, block))
        });
    }
}

impl FixedOutput for DaviesMeyer {
    fn finalize_into(mut self, out: &mut Output<Self>) {
        self.buffer.len64_padding_le(self.bits, |block| compress(&mut self.h, block));
        out.copy_from_slice(&*self.h);
    }
}

impl Reset for DaviesMeyer {
    fn reset(&mut self) {
        *self = Self::default();
    }
}

impl FixedOutputReset for DaviesMeyer {
    fn finalize_into_reset(&mut self, out: &mut Output<Self>) {
        core::mem::take(self).finalize_into(out);
    }
}
