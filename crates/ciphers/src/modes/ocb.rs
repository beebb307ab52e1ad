//! OCB3 (RFC 7253), whose names these are.

use zeroize::Zeroizing;

use super::batch::{RUN, with_scratch};
use super::{
    Block, BlockCipher, aead_traits, check_tag_len, crypt, crypt_masked, double, encrypted,
    key_init, padded, whole_blocks,
};
use crate::secret::{opaque, verify, xor};
use crate::{Error, Twofish};

/// OCB3, with a 16-byte tag. A nonce must never repeat.
///
/// The `aead` traits take a 12-byte nonce; the methods here take 1 to 15 bytes.
#[derive(Clone)]
pub struct Ocb<C = Twofish> {
    cipher: C,
    /// L_*, L_$, and then L_0 to L_63.
    l: Zeroizing<[Block; 66]>,
}
aead_traits!(Ocb, cipher::consts::U12, Postfix);
key_init!(Ocb);

impl<C: BlockCipher> From<C> for Ocb<C> {
    fn from(cipher: C) -> Self {
        let mut l = Zeroizing::new([encrypted(&cipher, [0; 16]); 66]);
        for i in 1..l.len() {
            l[i] = double(u128::from_be_bytes(l[i - 1])).to_be_bytes();
        }
        Self { cipher, l }
    }
}

impl<C: BlockCipher> Ocb<C> {
    /// Encrypts `data` and returns the tag.
    pub fn seal(&self, nonce: &[u8], aad: &[u8], data: &mut [u8]) -> Result<[u8; 16], Error> {
        self.encryptor(nonce, aad)?.finish(data)
    }

    /// Decrypts `data` if the tag holds, and blanks it if not.
    pub fn open(
        &self,
        nonce: &[u8],
        aad: &[u8],
        data: &mut [u8],
        tag: &[u8; 16],
    ) -> Result<(), Error> {
        let computed = self.encryptor(nonce, aad)?.last::<true>(data);
        verify(&computed, tag, data)
    }

    /// Starts a message that comes in pieces.
    pub fn encryptor(&self, nonce: &[u8], aad: &[u8]) -> Result<OcbEncryptor<'_, C>, Error> {
        self.encryptor_short(16, nonce, aad)
    }

    /// The same for a tag that will be cut to `tag_len` bytes, from 1 to 16. OCB mixes that into the nonce.
    pub fn encryptor_short(
        &self,
        tag_len: usize,
        nonce: &[u8],
        aad: &[u8],
    ) -> Result<OcbEncryptor<'_, C>, Error> {
        check_tag_len(tag_len)?;
        Error::check(
            (1..=15).contains(&nonce.len()),
            "nonce length",
            "1 to 15 bytes",
            nonce.len(),
        )?;
        let nonce = nonce.iter().fold(1, |n, &byte| n << 8 | u128::from(byte));
        let nonce = nonce | (8 * tag_len as u128 % 128) << 121;
        let bottom = nonce % 64;
        let ktop = u128::from_be_bytes(encrypted(&self.cipher, (nonce - bottom).to_be_bytes()));
        let stretch = (ktop ^ ktop << 8) >> 64;
        let offset = (ktop << bottom | stretch >> (64 - bottom)).to_be_bytes();
        Ok(OcbEncryptor {
            walk: Walk::new(self, offset),
            checksum: Zeroizing::new([0; 16]),
            aad_hash: self.hash(aad),
            tag_len,
        })
    }

    fn hash(&self, aad: &[u8]) -> Zeroizing<Block> {
        let mut walk = Walk::new(self, [0; 16]);
        let mut sum = Zeroizing::new([0; 16]);
        let (blocks, tail) = aad.as_chunks::<16>();
        with_scratch(blocks.len(), |scratch| {
            for blocks in blocks.chunks(RUN) {
                let inputs = walk.offsets(&mut scratch[..blocks.len()]);
                xor(inputs.as_flattened_mut(), blocks.as_flattened());
                crypt::<false>(&self.cipher, inputs);
                add_all(&mut sum, inputs);
            }
        });
        if !tail.is_empty() {
            let mut input = padded(tail);
            xor(&mut input, walk.step(0));
            xor(&mut *sum, &encrypted(&self.cipher, input));
        }
        sum
    }
}

fn add_all(sum: &mut Block, blocks: &[Block]) {
    let mut total = *sum;
    blocks.iter().for_each(|block| xor(&mut total, block));
    *sum = total;
}

/// The sequence of offsets.
struct Walk<'a, C> {
    ocb: &'a Ocb<C>,
    offset: Zeroizing<Block>,
    blocks: u64,
}

impl<'a, C> Walk<'a, C> {
    fn new(ocb: &'a Ocb<C>, offset: Block) -> Self {
        Self { ocb, offset: Zeroizing::new(offset), blocks: 0 }
    }

    fn step(&mut self, l: usize) -> &Block {
        xor(&mut *self.offset, &self.ocb.l[l]);
        &self.offset
    }

    /// Returns a walk for the next `blocks` blocks, and moves past them. The steps up to block n add
    /// up to the Lᵢ that the bits of n's Gray code name.
    #[cfg(feature = "threads")]
    fn split_off(&mut self, blocks: u64) -> Self {
        let before = Self { ocb: self.ocb, offset: self.offset.clone(), blocks: self.blocks };
        self.blocks += blocks;
        let changed = before.blocks ^ self.blocks;
        for i in (0..64).filter(|i| (changed ^ changed >> 1) >> i & 1 == 1) {
            self.step(2 + i);
        }
        before
    }

    /// Fills `offsets` with those of the next blocks.
    fn offsets<'b>(&mut self, offsets: &'b mut [Block]) -> &'b mut [Block] {
        let mut offset = *self.offset;
        for (i, slot) in (self.blocks + 1..).zip(offsets.iter_mut()) {
            xor(&mut offset, &self.ocb.l[2 + i.trailing_zeros() as usize % 64]);
            *slot = offset;
        }
        (*self.offset, self.blocks) = (offset, self.blocks + offsets.len() as u64);
        offsets
    }
}

/// An OCB message being encrypted in pieces.
pub struct OcbEncryptor<'a, C> {
    walk: Walk<'a, C>,
    checksum: Zeroizing<Block>,
    aad_hash: Zeroizing<Block>,
    #[cfg_attr(not(feature = "threads"), allow(dead_code))]
    tag_len: usize,
}
opaque!(OcbEncryptor<'a, C>);

impl<C: BlockCipher> OcbEncryptor<'_, C> {
    /// Encrypts the next whole blocks.
    pub fn update(&mut self, data: &mut [u8]) -> Result<(), Error> {
        whole_blocks(data).map(|blocks| self.blocks::<false>(blocks))
    }

    /// Encrypts the last piece, of any length, and returns the tag.
    pub fn finish(self, data: &mut [u8]) -> Result<[u8; 16], Error> {
        Ok(self.last::<false>(data))
    }

    fn blocks<const DECRYPT: bool>(&mut self, blocks: &mut [Block]) {
        with_scratch(blocks.len(), |scratch| {
            for blocks in blocks.chunks_mut(RUN) {
                let offsets = self.walk.offsets(&mut scratch[..blocks.len()]);
                if !DECRYPT {
                    add_all(&mut self.checksum, blocks);
                }
                crypt_masked::<DECRYPT>(&self.walk.ocb.cipher, blocks, offsets);
                if DECRYPT {
                    add_all(&mut self.checksum, blocks);
                }
            }
        });
    }

    fn last<const DECRYPT: bool>(mut self, data: &mut [u8]) -> Block {
        let cipher = &self.walk.ocb.cipher;
        let (blocks, tail) = data.as_chunks_mut();
        self.blocks::<DECRYPT>(blocks);
        if !tail.is_empty() {
            let before = padded(tail);
            xor(tail, &encrypted(cipher, *self.walk.step(0)));
            xor(&mut *self.checksum, &if DECRYPT { padded(tail) } else { before });
        }
        xor(&mut *self.checksum, self.walk.step(1));
        let mut tag = encrypted(cipher, *self.checksum);
        xor(&mut tag, &*self.aad_hash);
        tag
    }
}

#[cfg(feature = "threads")]
impl<C: BlockCipher + Sync> OcbEncryptor<'_, C> {
    /// As [`update`](Self::update), on up to this many threads.
    pub fn update_on(&mut self, threads: usize, data: &mut [u8]) -> Result<(), Error> {
        let end = self.spread::<false>(threads, whole_blocks(data)?.as_flattened_mut());
        self.update(end)
    }

    /// Decrypts a whole message on up to this many threads, and leaves zeros if its tag is wrong. The tag must
    /// have the length that this was started with.
    pub fn open_on(mut self, threads: usize, data: &mut [u8], tag: &[u8]) -> Result<(), Error> {
        Error::check(
            tag.len() == self.tag_len,
            "tag length",
            "that of the message's start",
            tag.len(),
        )?;
        let end = self.spread::<true>(threads, data);
        verify(&self.last::<true>(end)[..tag.len()], tag, data)
    }

    /// Takes the front of `data` on threads, and returns the rest. The shares' checksums add up.
    fn spread<'d, const DECRYPT: bool>(
        &mut self,
        threads: usize,
        data: &'d mut [u8],
    ) -> &'d mut [u8] {
        let checksum = std::sync::Mutex::new(&mut *self.checksum);
        let mut fork = |share: &[u8]| self.walk.split_off(share.len() as u64 / 16);
        crate::threads::spread(threads, 16, data, &mut fork, &|walk, share| {
            let mut part = Self {
                walk,
                checksum: Zeroizing::default(),
                aad_hash: Zeroizing::default(),
                tag_len: 16,
            };
            part.blocks::<DECRYPT>(share.as_chunks_mut().0);
            let mut checksum = checksum.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
            xor(*checksum, &*part.checksum);
        })
    }
}
