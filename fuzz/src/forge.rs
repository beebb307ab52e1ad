//! A writer that holds the keys and checks nothing, so that malformed files get past their tags.
//! It follows `docs/format.md`, and shares no code with the library's writer.

use bestiary_ciphers::Twofish;
use bestiary_ciphers::modes::Gcm;
use hkdf::Hkdf;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

pub const KEY: [u8; 32] = [1; 32];
const FILE_KEY: [u8; 32] = [2; 32];
const FILE_ID: [u8; 16] = [3; 16];

/// Bytes 8 to 24 of a header: version 1, Twofish, no flags, 4096 bytes and one slot.
pub const FIELDS: [u8; 16] = [1, 0, 1, 0, 0, 0, 0, 0, 0, 16, 0, 0, 1, 0, 0, 0];

fn hkdf<const N: usize>(salt: &[u8], key: &[u8], label: &str, fields: &[&[u8]]) -> [u8; N] {
    let (info, mut output) = (format!("bestiary v1 {label}\0"), [0; N]);
    let info = [info.as_bytes(), &fields.concat()].concat();
    Hkdf::<Sha256>::new(Some(salt), key).expand(&info, &mut output).unwrap();
    output
}

fn derive<const N: usize>(label: &str, fields: &[u8]) -> [u8; N] {
    hkdf(&FILE_ID, &FILE_KEY, label, &[&[1, 0], &[0; 32], fields])
}

fn hmac(key: &[u8], message: &[u8]) -> [u8; 32] {
    let mac = Hmac::<Sha256>::new_from_slice(key).unwrap();
    mac.chain_update(message).finalize().into_bytes().into()
}

/// The HMAC under the key that `label` derives.
pub fn mac(label: &str, message: &[u8]) -> [u8; 32] {
    hmac(&derive::<32>(label, &[]), message)
}

/// A slot that [`KEY`] opens.
pub fn slot() -> Vec<u8> {
    let (number, salt) = ([1, 0], [4; 16]);
    let okm: [u8; 64] = hkdf(&salt, &KEY, "slot", &[&number]);
    let wrapped: [u8; 32] = std::array::from_fn(|i| FILE_KEY[i] ^ okm[i]);
    let mac = hmac(&okm[32..], &[&number[..], &FILE_ID, &salt, &wrapped].concat());
    [&number[..], &80u32.to_le_bytes(), &salt, &wrapped, &mac].concat()
}

/// A header of `len` bytes whose HMAC and checksum hold, whatever is in it.
pub fn header(fields: [u8; 16], slots: &[u8], len: usize) -> Vec<u8> {
    let mut header = [&b"\x89BST\r\n\x1a\n"[..], &fields, &FILE_ID, &[0; 16], slots].concat();
    header.resize(len - 64, 0);
    header.extend(mac("header", &header));
    header.extend(Sha256::digest([&b"bestiary v1 header checksum\0"[..], &header].concat()));
    header
}

/// A record whose tag holds. Only a root looks at the `header`.
pub fn record(header: &[u8], kind: u8, position: u64, salt: [u8; 16], body: &[u8]) -> Vec<u8> {
    let material: [u8; 80] =
        derive("record", &[&[kind][..], &position.to_le_bytes(), &salt].concat());
    let framing = [&[kind][..], &(body.len() as u32).to_le_bytes()].concat();
    let header_mac = if kind == 3 { &header[header.len() - 64..][..32] } else { &[] };
    let (aad, mut body) = ([&framing, header_mac].concat(), body.to_vec());
    let gcm = Gcm::from(Twofish::with_key(&material[..32]).unwrap());
    let tag = gcm.seal(&material[32..44], &aad, &mut body).unwrap();
    [&framing[..], &salt, &body, &tag].concat()
}

/// The preamble of a log whose id is `id`, for a base with this `size` and root `salt`.
pub fn preamble(header: &[u8], id: [u8; 16], size: [u8; 8], salt: [u8; 16]) -> (Vec<u8>, [u8; 32]) {
    let mut log = [&b"\x89BSL\r\n\x1a\n"[..], &id, &size, &salt, header].concat();
    let log_mac = mac("log", &log);
    log.extend(log_mac);
    log.resize(header.len() + 4096, 0);
    (log, log_mac)
}

/// A frame at offset `at` whose HMAC and tag hold. `links` are its size, its salt and the salt before it.
pub fn frame(log_mac: &[u8; 32], at: u64, links: [u8; 36], body: &[u8]) -> Vec<u8> {
    let at = at.to_le_bytes();
    let head_mac = hmac(&derive::<32>("log head", log_mac), &[&at[..], &links].concat());
    let material: [u8; 80] = derive("log frame", &[&log_mac[..], &at, &links[4..20]].concat());
    let (head, mut body) = ([&links[..], &head_mac].concat(), body.to_vec());
    let gcm = Gcm::from(Twofish::with_key(&material[..32]).unwrap());
    let tag = gcm.seal(&material[32..44], &head, &mut body).unwrap();
    [&head[..], &body, &tag].concat()
}

/// A sound file of one data record, all of whose salts are `salt`.
pub fn file(header: &[u8], salt: [u8; 16], content: &[u8]) -> Vec<u8> {
    let root = [&(content.len() as u64).to_le_bytes()[..], &salt].concat();
    let records = [(1, content), (2, &salt), (3, &root)];
    [header, &records.map(|(kind, body)| record(header, kind, 0, salt, body)).concat()].concat()
}
