//! Decrypting a disk's sectors, under any of the ciphers, modes and IVs that dm-crypt names.

mod ciphers;
mod lrw;
mod tcw;

use bestiary_base::Result;
use bestiary_ciphers::modes::{BlockCipher, Xts};
use zeroize::Zeroizing;

pub(crate) use self::ciphers::Cipher;
use self::ciphers::{Block, with_cipher};
use self::lrw::Lrw;
use self::tcw::Tcw;
pub(crate) use self::tcw::whiten;
use crate::bytes::{field, unsupported};
use crate::hash::Hash;

/// Sectors are numbered in units of this many bytes, whatever their own size.
pub(crate) const UNIT: usize = 512;

/// Each says what its key holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    /// The keys of two ciphers.
    Xts,
    /// The cipher's key.
    Cbc,
    /// The cipher's key, and 16 bytes for the tweak.
    Lrw,
    /// The cipher's key, and two seeds of 16 bytes. Its IV is always [`Iv::Plain64`].
    Tcw,
}

/// How a sector's number becomes its IV or tweak.
#[derive(Clone, Copy)]
pub(crate) enum Iv {
    /// Its low 32 bits, little-endian.
    Plain,
    /// All 64.
    Plain64,
    /// The number of its first 16-byte block, counted from 1, big-endian.
    Benbi,
    /// `Plain64`, encrypted under the hash of the key.
    Essiv(Hash),
}

/// A cipher, a mode and an IV, as in `twofish-xts-plain64`.
#[derive(Clone, Copy)]
pub(crate) struct Spec {
    pub(crate) cipher: Cipher,
    pub(crate) mode: Mode,
    pub(crate) iv: Iv,
}

pub(crate) fn xor<const N: usize>(block: &mut [u8; N], other: &[u8; N]) {
    block.iter_mut().zip(other).for_each(|(byte, other)| *byte ^= other);
}

/// A keyed mode, which is given each sector's IV in turn.
trait Keyed: Send + Sync {
    fn decrypt(&self, ivs: &[[u8; 16]], sector_size: usize, data: &mut [u8]);
}

impl<C: BlockCipher + Send + Sync> Keyed for Xts<C> {
    fn decrypt(&self, ivs: &[[u8; 16]], sector_size: usize, data: &mut [u8]) {
        let mut ivs = ivs.iter().copied().map(u128::from_le_bytes);
        self.decrypt_numbered(&mut || ivs.next().unwrap_or_default(), sector_size, data)
            .expect("a sector is whole blocks");
    }
}

impl Keyed for Box<dyn Block> {
    /// A sector is too short to fill the cipher's batches. So all go through as one chain, and each
    /// first block then trades the ciphertext before it for its own IV.
    fn decrypt(&self, ivs: &[[u8; 16]], sector_size: usize, data: &mut [u8]) {
        let ends = data.chunks(sector_size).filter_map(|sector| sector.last_chunk().copied());
        let before = Vec::from_iter([[0; 16]].into_iter().chain(ends));
        self.decrypt_cbc(&before[0], data);
        for ((sector, iv), before) in data.chunks_mut(sector_size).zip(ivs).zip(before) {
            (0..16).for_each(|i| sector[i] ^= iv[i] ^ before[i]);
        }
    }
}

impl Spec {
    /// Reads dm-crypt's name for it, and checks it against the key's length.
    pub(crate) fn parse(name: &str, key_len: usize) -> Result<Self> {
        let unknown = || unsupported(format!("the encryption {name:?}"));
        let [cipher, mode, iv] = Vec::from_iter(name.splitn(3, '-'))[..] else {
            return Err(unknown());
        };
        let cipher = match cipher {
            "aes" => Cipher::Aes,
            "serpent" => Cipher::Serpent,
            "twofish" => Cipher::Twofish,
            _ => return Err(unknown()),
        };
        let (mode, key_lens) = match mode {
            "xts" => (Mode::Xts, [32, 48, 64]),
            "cbc" => (Mode::Cbc, [16, 24, 32]),
            "lrw" => (Mode::Lrw, [32, 40, 48]),
            _ => return Err(unknown()),
        };
        // dm-crypt ignores a hash after any other IV, and old volumes do have one.
        let iv = match iv.split_once(':').unwrap_or((iv, "")) {
            ("plain", _) => Iv::Plain,
            ("plain64", _) => Iv::Plain64,
            ("benbi", _) => Iv::Benbi,
            ("essiv", hash) => Iv::Essiv(
                Hash::named(hash)
                    .ok()
                    .filter(|hash| matches!(hash.len(), 16 | 32))
                    .ok_or_else(unknown)?,
            ),
            _ => return Err(unknown()),
        };
        if !key_lens.contains(&key_len) {
            return Err(unsupported(format!("{name:?} with a key of {key_len} bytes")));
        }
        Ok(Self { cipher, mode, iv })
    }

    /// Takes a key of the length that was checked.
    pub(crate) fn keyed(self, key: &[u8]) -> Layer {
        let mode: Box<dyn Keyed> = match (self.mode, key.split_at(key.len() / 2)) {
            (Mode::Cbc, _) => Box::new(self.cipher.keyed(key)),
            (Mode::Lrw, _) => {
                let (key, tweak_key) = key.split_last_chunk().expect("the length was checked");
                Box::new(Lrw::new(self.cipher.keyed(key), tweak_key))
            }
            (Mode::Tcw, (key, seeds)) => {
                let seeds = Zeroizing::new([field(seeds, 0), field(seeds, 16)]);
                Box::new(Tcw { cipher: self.cipher.keyed(key), seeds })
            }
            (Mode::Xts, (data, tweak)) => {
                with_cipher!(self.cipher, data.len(), new => Box::new(Xts::new(new(data), new(tweak))))
            }
        };
        let essiv = if let Iv::Essiv(hash) = self.iv {
            Some(self.cipher.keyed(&hash.of(&[key])))
        } else {
            None
        };
        Layer { mode, iv: self.iv, essiv }
    }
}

/// One cipher over a disk. A cascade has several.
pub(crate) struct Layer {
    mode: Box<dyn Keyed>,
    iv: Iv,
    essiv: Option<Box<dyn Block>>,
}

impl Layer {
    /// Decrypts sectors of whole blocks, the first of which has the number `first`.
    pub(crate) fn decrypt(&self, first: u64, sector_size: usize, data: &mut [u8]) {
        let iv = |i: usize| {
            let number = first.wrapping_add((i * sector_size / UNIT) as u64);
            match self.iv {
                Iv::Plain => u128::from(number as u32).to_le_bytes(),
                Iv::Plain64 | Iv::Essiv(_) => u128::from(number).to_le_bytes(),
                Iv::Benbi => u128::from(number << 5 | 1).to_be_bytes(),
            }
        };
        let mut ivs = Vec::from_iter((0..data.len().div_ceil(sector_size)).map(iv));
        if let Some(essiv) = &self.essiv {
            essiv.encrypt_ecb(&mut ivs);
        }
        if !data.is_empty() {
            self.mode.decrypt(&ivs, sector_size, data);
        }
    }
}
