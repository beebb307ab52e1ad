//! The ciphers, cascades and modes that a volume may use.

use std::fmt;

use zeroize::Zeroizing;

use crate::bytes::field;
use crate::sectors::Cipher::{self, Aes, Camellia, Kuznyechik, Serpent, Twofish};
use crate::sectors::{Iv, Layer, Mode, Spec, whiten};

/// The key material that the longest cascade needs: two 32-byte keys for each of three ciphers.
pub(super) const KEYS_LEN: usize = 192;
/// In LRW and CBC, the ciphers' keys follow this many bytes for the mode itself.
pub(super) const MODE_KEYS_LEN: usize = 32;

/// Each has its ciphers in the order of its name, which is that of decryption.
pub(super) const TRUECRYPT: [&[Cipher]; 8] = [
    &[Twofish],
    &[Aes],
    &[Serpent],
    &[Aes, Twofish],
    &[Aes, Twofish, Serpent],
    &[Serpent, Aes],
    &[Serpent, Twofish, Aes],
    &[Twofish, Serpent],
];

const ADDED_BY_VERACRYPT: [&[Cipher]; 7] = [
    &[Camellia],
    &[Kuznyechik],
    &[Camellia, Kuznyechik],
    &[Camellia, Serpent],
    &[Kuznyechik, Aes],
    &[Kuznyechik, Serpent, Camellia],
    &[Kuznyechik, Twofish],
];

/// One or more ciphers in a mode.
#[derive(Clone, Copy)]
pub(super) struct Cascade {
    pub(super) ciphers: &'static [Cipher],
    pub(super) mode: Mode,
}

/// Those that we read, of one program or the other.
pub(super) fn all(is_truecrypt: bool) -> Vec<Cascade> {
    let groups: &[(Mode, &[&[Cipher]])] = match is_truecrypt {
        true => &[(Mode::Xts, &TRUECRYPT), (Mode::Lrw, &TRUECRYPT), (Mode::Tcw, &TRUECRYPT[..3])],
        false => &[(Mode::Xts, &TRUECRYPT), (Mode::Xts, &ADDED_BY_VERACRYPT)],
    };
    let cascades = groups
        .iter()
        .flat_map(|&(mode, group)| group.iter().map(move |&ciphers| Cascade { ciphers, mode }));
    cascades.collect()
}

impl Cascade {
    /// Each cipher with its place among the keys, which are stored in the order of encryption.
    pub(super) fn keyed_order(self) -> impl Iterator<Item = (Cipher, usize)> {
        self.ciphers.iter().copied().zip((0..self.ciphers.len()).rev())
    }

    /// In XTS, `keys` has all the data keys, and then all the tweak keys.
    pub(super) fn layers(self, keys: &[u8]) -> Vec<Layer> {
        let (keys, mode) = (keys.as_chunks::<32>().0, self.mode);
        let layer = |(cipher, i): (Cipher, usize)| {
            let (parts, len, iv) = match mode {
                Mode::Lrw => ([i + 1, 0], 48, Iv::Benbi),
                Mode::Tcw => ([i + 1, 0], 64, Iv::Plain64),
                _ => ([i, self.ciphers.len() + i], 64, Iv::Plain64),
            };
            let key = Zeroizing::new(parts.map(|part| keys[part]));
            Spec { cipher, mode, iv }.keyed(&key.as_flattened()[..len])
        };
        self.keyed_order().map(layer).collect()
    }

    /// Decrypts all of a header but its salt. In XTS and LRW that is the sector numbered 0. In CBC,
    /// the IV and the whitening are taken as they are, and overlap.
    pub(super) fn decrypt_header(self, keys: &[u8], header: &mut [u8]) {
        if self.mode != Mode::Tcw {
            return self
                .layers(keys)
                .iter()
                .for_each(|layer| layer.decrypt(0, header.len(), header));
        }
        whiten(header, &field(keys, 8));
        self.ciphers[0].keyed(&keys[MODE_KEYS_LEN..][..32]).decrypt_cbc(&field(keys, 0), header);
    }
}

impl fmt::Display for Cascade {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Vec::from_iter(self.ciphers.iter().map(Cipher::to_string));
        let mode = match self.mode {
            Mode::Xts => "XTS",
            Mode::Lrw => "LRW",
            Mode::Cbc | Mode::Tcw => "CBC",
        };
        write!(f, "{} in {mode}", names.join("-"))
    }
}
