//! The ciphers and cascades that a volume may use.

use std::fmt;

use zeroize::Zeroizing;

use crate::sectors::Cipher::{self, Aes, Serpent, Twofish};
use crate::sectors::{Iv, Layer, Mode, Spec};

/// The key material that the longest cascade needs: two 32-byte keys for each of three ciphers.
pub(super) const KEYS_LEN: usize = 192;

/// Ciphers in the order of the cascade's name, which is that of decryption.
#[derive(Clone, Copy)]
pub(super) struct Cascade(&'static [Cipher]);

pub(super) const ALL: [Cascade; 8] = [
    Cascade(&[Twofish]),
    Cascade(&[Aes]),
    Cascade(&[Serpent]),
    Cascade(&[Aes, Twofish]),
    Cascade(&[Aes, Twofish, Serpent]),
    Cascade(&[Serpent, Aes]),
    Cascade(&[Serpent, Twofish, Aes]),
    Cascade(&[Twofish, Serpent]),
];

impl Cascade {
    /// Each cipher with its place among the keys, which are stored in the order of encryption.
    fn keyed_order(self) -> impl Iterator<Item = (Cipher, usize)> {
        self.0.iter().copied().zip((0..self.0.len()).rev())
    }

    /// `keys` has all the data keys, and then all the tweak keys.
    pub(super) fn layers(self, keys: &[u8]) -> Vec<Layer> {
        let keys = keys.as_chunks::<32>().0;
        let layer = |(cipher, i): (Cipher, usize)| {
            let key = Zeroizing::new([keys[i], keys[self.0.len() + i]]);
            Spec { cipher, mode: Mode::Xts, iv: Iv::Plain64 }.keyed(key.as_flattened())
        };
        self.keyed_order().map(layer).collect()
    }

    /// Decrypts a header's first block as LRW would, which is only to recognise that mode. The tweak of
    /// block 1 is the tweak key itself, and the ciphers' keys start 32 bytes after that.
    pub(super) fn first_lrw_block(self, keys: &[u8], mut block: [u8; 16]) -> Zeroizing<[u8; 16]> {
        let mask =
            |block: &mut [u8; 16]| block.iter_mut().zip(keys).for_each(|(byte, key)| *byte ^= key);
        mask(&mut block);
        for (cipher, i) in self.keyed_order() {
            cipher.keyed(&keys[32 * (i + 1)..][..32]).decrypt_cbc(&[0; 16], &mut block);
        }
        mask(&mut block);
        block.into()
    }
}

impl fmt::Display for Cascade {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(Cipher::to_string)).join("-"))
    }
}
