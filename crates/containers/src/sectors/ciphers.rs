//! The block ciphers that a disk may use.

use std::fmt;

use bestiary_ciphers::cipher::Array;
use bestiary_ciphers::modes::{BlockCipher, Cbc};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cipher {
    Aes,
    Serpent,
    Twofish,
    /// Only with a key of 32 bytes, as in VeraCrypt.
    Camellia,
    Kuznyechik,
}

impl fmt::Display for Cipher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Aes => "AES",
            Self::Serpent => "Serpent",
            Self::Twofish => "Twofish",
            Self::Camellia => "Camellia",
            Self::Kuznyechik => "Kuznyechik",
        })
    }
}

/// A keyed block cipher, whichever it is.
pub(crate) trait Block: Send + Sync {
    fn encrypt_ecb(&self, blocks: &mut [[u8; 16]]);
    fn decrypt_ecb(&self, blocks: &mut [[u8; 16]]);
    fn decrypt_cbc(&self, iv: &[u8; 16], data: &mut [u8]);
}

impl<C: BlockCipher + Send + Sync> Block for C {
    fn encrypt_ecb(&self, blocks: &mut [[u8; 16]]) {
        self.encrypt_blocks(Array::cast_slice_from_core_mut(blocks));
    }

    fn decrypt_ecb(&self, blocks: &mut [[u8; 16]]) {
        self.decrypt_blocks(Array::cast_slice_from_core_mut(blocks));
    }

    fn decrypt_cbc(&self, iv: &[u8; 16], data: &mut [u8]) {
        Cbc::new(self, iv).decrypt(data).expect("a sector is whole blocks");
    }
}

/// Evaluates `$body` with `$new` as the function that keys a cipher with `$len` bytes.
macro_rules! with_cipher {
    ($cipher:expr, $len:expr, $new:ident => $body:expr) => {
        with_cipher!(@ ($cipher, $len), $new, $body,
            (Cipher::Aes, 16) => aes::Aes128,
            (Cipher::Aes, 24) => aes::Aes192,
            (Cipher::Aes, _) => aes::Aes256,
            (Cipher::Serpent, _) => serpent::Serpent,
            (Cipher::Twofish, _) => bestiary_ciphers::Twofish,
            (Cipher::Camellia, _) => camellia::Camellia256,
            (Cipher::Kuznyechik, _) => kuznyechik::Kuznyechik)
    };
    (@ $choice:expr, $new:ident, $body:expr, $($pattern:pat => $type:ty),*) => {
        match $choice {
            $($pattern => {
                let $new = |key: &[u8]| {
                    <$type as bestiary_ciphers::cipher::KeyInit>::new_from_slice(key)
                        .expect("the length was checked")
                };
                $body
            })*
        }
    };
}
pub(super) use with_cipher;

impl Cipher {
    /// Takes a key of 16, 24 or 32 bytes.
    pub(crate) fn keyed(self, key: &[u8]) -> Box<dyn Block> {
        with_cipher!(self, key.len(), new => Box::new(new(key)))
    }
}
