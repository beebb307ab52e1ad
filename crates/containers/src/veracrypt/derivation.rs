//! From a passphrase, key files and a PIM to the key derivations that are worth trying.

use std::sync::Arc;

use bestiary_base::Result;
use bestiary_base::buffer::Buffer;

use crate::bytes::over_limit;
use crate::hash::{BLAKE2S, RIPEMD160, SHA1, SHA256, SHA512, STREEBOG, WHIRLPOOL};
use crate::kdf::{Kdf, MAX_ITERATIONS};
use crate::options::Options;

/// The longest passphrase of VeraCrypt since 1.24, and that of its earlier versions and of TrueCrypt.
const MAX_PASSPHRASE: [usize; 2] = [128, 64];
/// Only this much of a key file counts.
const KEYFILE_LEN: usize = 1 << 20;
/// The highest that keeps PBKDF2 within its limit.
const MAX_PIM: u64 = (MAX_ITERATIONS - 15_000) / 1000;

#[derive(Clone)]
pub(super) struct Derivation {
    pub(super) name: &'static str,
    pub(super) kdf: Kdf,
    /// What is stretched.
    pub(super) secret: Arc<Buffer>,
    /// The length to which the passphrase was cut, if it was longer.
    pub(super) cut_at: Option<usize>,
    pub(super) is_truecrypt: bool,
    /// Roughly its time, to try the quick ones first.
    pub(super) cost: u64,
}

/// The passphrase, with any key files mixed in.
fn secret(passphrase: &[u8], options: &Options) -> Buffer {
    if options.keyfiles.is_empty() {
        return passphrase.into();
    }
    let mut pool = Buffer::zeros(if passphrase.len() > 64 { 128 } else { 64 });
    pool[..passphrase.len()].copy_from_slice(passphrase);
    // After each byte of a key file, the four bytes of a CRC's register are added round the pool.
    let (crc, len) = (crc::Crc::<u32>::new(&crc::CRC_32_JAMCRC), pool.len());
    for keyfile in &options.keyfiles {
        let mut register = crc.digest();
        for (i, &byte) in keyfile.iter().take(KEYFILE_LEN).enumerate() {
            register.update(&[byte]);
            for (sum, part) in
                pool[4 * i % len..].iter_mut().zip(register.clone().finalize().to_be_bytes())
            {
                *sum = sum.wrapping_add(part);
            }
        }
    }
    pool
}

/// The programs' dialogs take what fits of a long passphrase, and drop the rest unseen. So a long one is
/// tried at each length that a version has kept.
pub(super) fn all(options: &Options) -> Result<Vec<Derivation>> {
    let given = options.passphrase_bytes();
    let mut lens = MAX_PASSPHRASE.map(|most| given.len().min(most)).to_vec();
    lens.dedup();
    let mut all = Vec::new();
    for len in lens {
        let secret = Arc::new(secret(&given[..len], options));
        let cut_at = (len < given.len()).then_some(len);
        for (name, kdf, is_truecrypt, cost) in functions(options)? {
            if !is_truecrypt || len <= MAX_PASSPHRASE[1] {
                let secret = secret.clone();
                all.push(Derivation { name, kdf, secret, cut_at, is_truecrypt, cost });
            }
        }
    }
    Ok(all)
}

/// Each function with its name, whether it is TrueCrypt's, and its cost.
fn functions(options: &Options) -> Result<Vec<(&'static str, Kdf, bool, u64)>> {
    let pim = options.pim.map(u64::from);
    over_limit("the PIM", pim.unwrap_or(0), MAX_PIM)?;
    let veracrypt = |usual: u64| pim.map_or(usual, |pim| 15_000 + 1000 * pim);
    // The last figure is the relative time of an iteration.
    let pbkdf2 = [
        ("SHA-512", SHA512, true, 1000, 3),
        ("RIPEMD-160", RIPEMD160, true, 2000, 10),
        ("Whirlpool", WHIRLPOOL, true, 1000, 10),
        ("SHA-1", SHA1, true, 2000, 3),
        ("SHA-512", SHA512, false, veracrypt(500_000), 2),
        ("SHA-256", SHA256, false, veracrypt(500_000), 3),
        ("BLAKE2s", BLAKE2S, false, veracrypt(500_000), 8),
        ("Whirlpool", WHIRLPOOL, false, veracrypt(500_000), 10),
        ("RIPEMD-160", RIPEMD160, false, veracrypt(655_331), 10),
        ("Streebog", STREEBOG, false, veracrypt(500_000), 30),
    ];
    let mut all = Vec::new();
    // TrueCrypt has no PIM.
    for (name, hash, is_truecrypt, iterations, time) in
        pbkdf2.into_iter().filter(|row| !row.2 || pim.is_none())
    {
        let kdf = Kdf::pbkdf2(hash, iterations)?.cheapened(options.stretches_once);
        all.push((name, kdf, is_truecrypt, iterations * time));
    }
    let pim = pim.unwrap_or(12);
    let (mib, passes) =
        if pim <= 31 { (32 + 32 * pim, 3 + (pim - 1) / 3) } else { (1024, pim - 18) };
    // A PIM that is usual with PBKDF2 would take Argon2id many minutes, so over the limit it is left out.
    if let Ok(kdf) = Kdf::argon2(argon2::Algorithm::Argon2id, mib << 10, passes, 1) {
        let kdf = kdf.cheapened(options.stretches_once);
        all.push(("Argon2id", kdf, false, 1500 * mib * passes));
    }
    Ok(all)
}
