//! The key modes, as mcrypt 2.6.8 was seen to compute them.

use bestiary_base::buffer::Buffer;
use bestiary_base::{Error, ErrorKind, Result};
use zeroize::Zeroizing;

use super::header::Header;
use crate::bytes::unsupported;
use crate::hash::{Hash, MD5, RIPEMD160, SHA1};

/// How many bytes the iterated S2K hashes: the least that OpenPGP can ask for.
const S2K_COUNT: usize = 1024;

/// A key of the header's length. One that comes out short is filled with zeros.
pub(super) fn derive(header: &Header, passphrase: &[u8]) -> Result<Buffer> {
    let (len, salt) = (header.key_len, &header.salt[..]);
    let unknown = || unsupported(format!("mcrypt's key mode {:?}", header.key_mode));
    let key = match Vec::from_iter(header.key_mode.split('-'))[..] {
        ["mcrypt", "sha1"] => grown(len, |_, so_far| SHA1.of(&[salt, passphrase, so_far])),
        ["s2k", kind, hash] => {
            let hash: Hash = [("md5", MD5), ("sha1", SHA1), ("ripemd", RIPEMD160)]
                .into_iter()
                .find_map(|(name, found)| (name == hash).then_some(found))
                .ok_or_else(unknown)?;
            let input =
                s2k_input(kind, &salt[..salt.len().min(8)], passphrase).ok_or_else(unknown)?;
            // Each further hash starts with one more zero.
            grown(len, |round, _| hash.of(&[&[0; 2][..round], &input]))
        }
        // Whatever its name says, `mcrypt-md5` hashes nothing.
        ["asis"] | ["mcrypt", "md5"] => passphrase.into(),
        ["hex"] => from_hex(passphrase)?,
        _ => return Err(unknown()),
    };
    let mut fitted = Buffer::zeros(len);
    fitted.iter_mut().zip(key.iter()).for_each(|(byte, from)| *byte = *from);
    Ok(fitted)
}

/// Joins digests until there are `len` bytes. `next` gets their count and the bytes so far.
fn grown(len: usize, next: impl Fn(usize, &[u8]) -> Zeroizing<Vec<u8>>) -> Buffer {
    let (mut key, mut count) = (Buffer::default(), 0);
    while key.len() < len {
        let digest = next(count, &key);
        key.extend(digest.len()).copy_from_slice(&digest);
        count += 1;
    }
    key
}

fn s2k_input(kind: &str, salt: &[u8], passphrase: &[u8]) -> Option<Buffer> {
    let once = salt.len() + passphrase.len();
    let (salt, len) = match kind {
        "simple" => (&[][..], passphrase.len()),
        "salted" => (salt, once),
        "isalted" => (salt, once.max(S2K_COUNT)),
        _ => return None,
    };
    let mut input = Buffer::zeros(len);
    input
        .iter_mut()
        .zip(salt.iter().chain(passphrase).cycle())
        .for_each(|(byte, from)| *byte = *from);
    Some(input)
}

fn from_hex(digits: &[u8]) -> Result<Buffer> {
    let mut key = Buffer::zeros(digits.len() / 2);
    hex::decode_to_slice(digits, &mut key).map_err(|_| {
        Error::new(ErrorKind::WrongKey, "the file's key mode is hex, and this passphrase is not")
    })?;
    Ok(key)
}
