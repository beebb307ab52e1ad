//! Password Safe's format version 3, from its `formatV3.txt`.

mod entry;
mod json;
mod passphrase;

use bestiary_base::buffer::Buffer;
use bestiary_base::{Error, ErrorKind, Result};
use bestiary_ciphers::Twofish;
use bestiary_ciphers::modes::{Cbc, Ecb};
use bestiary_file::Source;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use self::entry::{END, Field};
use crate::bytes::{fetch, field, over_limit};
use crate::info::Info;
use crate::kdf::MAX_ITERATIONS;
use crate::options::{Options, Stage};

pub(crate) const MAGIC: &[u8] = b"PWS3";
/// The whole database is held in memory, since nothing is released until its HMAC holds.
/// The specification advises 100 MB at most.
const MAX_LEN: u64 = 128 << 20;
/// More than the longest database has room for, if each has the three fields that it must.
const MAX_ENTRIES: u64 = 1_700_000;

// Where the header's fields are.
const SALT: usize = 4;
const ITERATIONS: usize = 36;
const KEY_HASH: usize = 40;
/// The key of the fields, and then that of the HMAC.
const KEYS: usize = 72;
const IV: usize = 136;
const FIELDS: usize = 152;

const END_OF_FILE: &[u8] = b"PWS3-EOFPWS3-EOF";

fn iterations(source: &dyn Source) -> Result<u32> {
    let header = fetch(source, 0, FIELDS, "its header")?;
    if !header.starts_with(MAGIC) {
        return Err(Error::damaged("this does not start like a Password Safe 3 database"));
    }
    Ok(u32::from_le_bytes(field(&header, ITERATIONS)))
}

fn info(iterations: u32) -> Info {
    let mut info = Info::new("Password Safe 3");
    info.add("encryption", "twofish-cbc");
    info.add("key derivation", format!("SHA-256, {iterations} iterations"));
    info
}

pub(crate) fn describe(source: &dyn Source) -> Result<Info> {
    iterations(source).map(info)
}

/// Returns the entries as JSON.
pub(crate) fn open(source: &dyn Source, options: &Options) -> Result<(Info, Buffer)> {
    let (iterations, size) = (iterations(source)?, source.size()?);
    over_limit("the number of iterations", iterations.into(), MAX_ITERATIONS)?;
    over_limit("the database's size", size, MAX_LEN)?;
    let mut file = fetch(source, 0, size as usize, "itself")?;
    let (header, rest) = file.split_at_mut(FIELDS);
    let Some((body, trailer)) = rest.split_last_chunk_mut::<48>().filter(|(body, trailer)| {
        body.len().is_multiple_of(16) && trailer.starts_with(END_OF_FILE)
    }) else {
        return Err(Error::damaged(
            "the database does not end in its end mark and HMAC, so it may be cut short",
        ));
    };

    let mut found = None;
    for (code_page, spelling) in passphrase::spellings(options.passphrase_bytes()) {
        let rounds = if options.stretches_once { 1 } else { iterations };
        let stretched = stretch(&spelling, &header[SALT..ITERATIONS], rounds, options)?;
        if Sha256::digest(&stretched[..])[..].ct_eq(&header[KEY_HASH..KEYS]).into() {
            found = Some((code_page, stretched));
            break;
        }
    }
    let Some((code_page, stretched)) = found else {
        let message = format!(
            "this is not the database's passphrase; tried SHA-256 with its {iterations} iterations"
        );
        return Err(Error::new(ErrorKind::WrongKey, message));
    };
    Ecb::new(Twofish::with_key(&*stretched)?).decrypt(&mut header[KEYS..IV])?;
    let (key, mac_key) = header[KEYS..IV].split_at(32);
    Cbc::new(Twofish::with_key(key)?, &field(header, IV)).decrypt(body)?;

    // A length that overruns gives the same error as a bad HMAC, so that neither tells of the plaintext.
    let altered = || {
        Error::damaged(
            "the passphrase is right, but the database is damaged or altered: its HMAC does not hold",
        )
    };
    let mut mac = Hmac::<Sha256>::new_from_slice(mac_key).expect("HMAC takes a key of any length");
    let fields = split(body).ok_or_else(altered)?;
    fields.iter().for_each(|field| mac.update(field.data));
    mac.verify_slice(&trailer[END_OF_FILE.len()..]).map_err(|_| altered())?;

    // The first record is about the database itself.
    let entries = Vec::from_iter(fields.split_inclusive(|field| field.kind == END).skip(1));
    if fields.last().is_none_or(|last| last.kind != END) {
        return Err(Error::damaged("the database ends inside an entry"));
    }
    over_limit("the number of entries", entries.len() as u64, MAX_ENTRIES)?;
    let (mut info, json) = (info(iterations), json::of(entry::all(&entries))?);
    if let Some(name) = code_page {
        info.add("passphrase", format!("in the code page {name}"));
    }
    info.add("entries", entries.len());
    (info.len, info.is_authenticated) = (Some(json.len() as u64), true);
    Ok((info, json))
}

fn stretch(
    passphrase: &[u8],
    salt: &[u8],
    iterations: u32,
    options: &Options,
) -> Result<Zeroizing<[u8; 32]>> {
    let first = Sha256::new().chain_update(passphrase).chain_update(salt).finalize();
    let mut key = Zeroizing::new(<[u8; 32]>::from(first));
    for done in 0..iterations {
        if done.is_multiple_of(1 << 18) {
            options.work.report(Stage::Unlocking, 0, 1)?;
        }
        *key = Sha256::digest(&key[..]).into();
    }
    Ok(key)
}

/// Each field is a length of four bytes, a type, the data, and filler up to a whole block.
fn split(mut body: &[u8]) -> Option<Vec<Field<'_>>> {
    let mut fields = Vec::new();
    while let Some((&[a, b, c, d, kind], rest)) = body.split_first_chunk() {
        let data = rest.get(..u32::from_le_bytes([a, b, c, d]) as usize)?;
        fields.push(Field { kind, data });
        body = &body[(5 + data.len()).next_multiple_of(16)..];
    }
    Some(fields)
}
