//! Small text files that hold secrets, however an editor or a shell has saved them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use zeroize::Zeroizing;

use bestiary_base::buffer::Buffer;
use bestiary_base::{Cause, Diagnosis};

use crate::{Error, Result};

/// Room for a full set of post-quantum recipients in UTF-16.
const MOST: usize = 1 << 20;

/// Reads UTF-8, or UTF-16 with a byte order mark, and drops the mark. Errors call it a `what` file.
pub fn read_file(path: &Path, what: &str) -> Result<Zeroizing<String>> {
    decode(&read_bytes(open(path)?, what)?).ok_or_else(|| {
        Error::invalid(format!("the {what} file is not Unicode text"))
            .with_hint("save it as UTF-8, or as UTF-16 with a byte order mark")
            .caused_by(Cause::NotText)
    })
}

/// Reads another program's secret, without the line endings after it. Unicode text comes as UTF-8.
/// Anything else comes as it is, since older programs took a secret in the system's own encoding.
pub fn read_trimmed(path: &Path, what: &str) -> Result<Zeroizing<Vec<u8>>> {
    trimmed(open(path)?, what)
}

fn trimmed(input: impl Read, what: &str) -> Result<Zeroizing<Vec<u8>>> {
    let bytes = read_bytes(input, what)?;
    let text = decode(&bytes);
    let mut secret = text.as_ref().map_or(&bytes[..], |text| text.as_bytes());
    while let [rest @ .., b'\r' | b'\n'] = secret {
        secret = rest;
    }
    Ok(secret.to_vec().into())
}

/// Like [`read_trimmed`], for a secret that must be one line and not empty.
pub fn read_line(path: &Path, what: &str) -> Result<Zeroizing<Vec<u8>>> {
    line_from(open(path)?, what)
}

/// The same for what is open already.
pub fn line_from(input: impl Read, what: &str) -> Result<Zeroizing<Vec<u8>>> {
    match trimmed(input, what)? {
        line if line.is_empty() => Err(Error::invalid(format!("the {what} file is empty"))),
        line if line.contains(&b'\r') || line.contains(&b'\n') => {
            Err(Error::invalid(format!("the {what} file has more than one line")))
        }
        line => Ok(line),
    }
}

fn open(path: &Path) -> io::Result<File> {
    File::open(path).map_err(bestiary_disk::noting_url(path))
}

fn read_bytes(mut input: impl Read, what: &str) -> Result<Buffer> {
    let mut bytes = Buffer::default();
    while bytes.read_from(&mut input, 4096)? == 4096 && bytes.len() <= MOST {}
    if bytes.len() > MOST {
        return Err(Error::invalid(format!("this is too large to be a {what} file")));
    }
    if is_age_file(&bytes) {
        return Err(Error::invalid(format!("this is an encrypted age file, such as an identity under a passphrase, and not a plain {what} file"))
            .with_hint("have age decrypt it on the way, by giving <(age -d FILE) as the name"));
    }
    Ok(bytes)
}

/// Fails if `path` names no file and looks like a secret key. Any other error would show that name.
pub fn check_file_name(path: &Path) -> Result<()> {
    let name = path.to_string_lossy().to_ascii_uppercase();
    let bare = name.replace("0X", "").replace(|c: char| c == ':' || c.is_whitespace(), "");
    let is_secret = name.contains("AGE-SECRET-KEY-")
        || (bare.len() >= 32 && bare.bytes().all(|byte| byte.is_ascii_hexdigit()))
        || name.split(|c: char| !c.is_ascii_hexdigit()).any(|digits| digits.len() >= 64);
    if is_secret && !path.exists() {
        return Err(Error::invalid("a key was given where the name of its file belongs"));
    }
    Ok(())
}

fn is_age_file(bytes: &[u8]) -> bool {
    // An armoured age file is text, in any encoding that an editor saves. Its first line alone
    // could be a passphrase, so a second line is required.
    let is_armoured = |text: Zeroizing<String>| {
        let mut lines = entries(&text).map(|(_, line)| line);
        lines.next() == Some("-----BEGIN AGE ENCRYPTED FILE-----") && lines.next().is_some()
    };
    bytes.starts_with(b"age-encryption.org/v1\n-> ") || decode(bytes).is_some_and(is_armoured)
}

pub(crate) fn decode(bytes: &[u8]) -> Option<Zeroizing<String>> {
    let mut text = Zeroizing::new(String::with_capacity(2 * bytes.len()));
    let unit = match bytes {
        [0xff, 0xfe, ..] => Some(u16::from_le_bytes as fn([u8; 2]) -> u16),
        [0xfe, 0xff, ..] => Some(u16::from_be_bytes as _),
        _ => None,
    };
    if let Some(unit) = unit {
        let (pairs, []) = bytes[2..].as_chunks() else { return None };
        for c in char::decode_utf16(pairs.iter().copied().map(unit)) {
            text.push(c.ok()?);
        }
    } else {
        text.push_str(str::from_utf8(bytes).ok()?.trim_start_matches('\u{feff}'));
    }
    // Zeros mean UTF-16 without its mark, UTF-32 or binary data. Guessing could lock a file for good.
    (!text.contains('\0')).then_some(text)
}

/// The lines that are neither blank nor `#` comments, trimmed, each with its number.
pub(crate) fn entries(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.lines().flat_map(|line| line.split('\r'));
    (1..).zip(lines.map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}
