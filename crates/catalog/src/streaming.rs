//! The bare ciphers over readers and writers.

use std::io::{Read, Write};

use zeroize::Zeroizing;

use crate::keyed::{Aead, Keyed, Message, Transform};
use crate::{Algorithm, Padding, Parameters};
use bestiary_base::buffer::Buffer;
use bestiary_base::{Error, ErrorKind, Result};

/// The longest message that is held in memory, as it must be to decrypt with a tag or to encrypt with
/// SIV: 1 GiB. Everything else streams.
pub const IN_MEMORY_LIMIT: usize = 1 << 30;

/// About how much one thread ciphers at a time.
const PIECE: usize = 1 << 20;

/// How much to cipher at a time, for a cipher that takes multiples of `unit`.
fn piece_len(p: &Parameters<'_>, unit: usize) -> usize {
    (PIECE.next_multiple_of(unit) * p.threads.clamp(1, 16)).min(32 << 20) / unit * unit
}

/// Passes `input` to `each` in pieces of `piece` bytes, and returns the rest. That is at
/// least a block long if the input is, since padding and ciphertext stealing need to see the end.
fn all_but_last(
    input: &mut impl Read,
    piece: usize,
    mut each: impl FnMut(&mut [u8]) -> Result<()>,
) -> Result<Buffer> {
    let mut buffer = Buffer::default();
    loop {
        fill(&mut buffer, input, piece + 16)?;
        if buffer.len() < piece + 16 {
            return Ok(buffer);
        }
        each(&mut buffer[..piece])?;
        buffer.copy_within(piece.., 0);
        buffer.resize(16);
    }
}

/// Reads until `buffer` has `len` bytes or `input` ends. It grows in steps, so a short input costs little.
fn fill(buffer: &mut Buffer, input: &mut impl Read, len: usize) -> Result<()> {
    while buffer.len() < len {
        let step = (len - buffer.len()).min(64 << 10);
        if buffer.read_from(input, step)? < step {
            break;
        }
    }
    Ok(())
}

/// Reads a message that comes with `extra` bytes of tag and SMN.
fn whole(input: &mut impl Read, extra: usize) -> Result<Buffer> {
    let (mut buffer, most) = (Buffer::default(), IN_MEMORY_LIMIT + extra + 1);
    fill(&mut buffer, input, PIECE)?;
    if buffer.len() < PIECE {
        return Ok(buffer);
    }
    // All the room is asked for at once, since growing by copies would double the peak.
    let room = (0..10).map(|halvings| most >> halvings).find(|&room| buffer.try_reserve(room));
    let room = room.unwrap_or(PIECE);
    fill(&mut buffer, input, room)?;
    if buffer.len() < room {
        return Ok(buffer);
    }
    let why = if room == most { "the limit for that is 1 GiB" } else { "there is too little" };
    Err(Error::new(ErrorKind::Limit, format!("this needs the whole message in memory, and {why}"))
        .with_hint("the bestiary file format is authenticated and streams at any size"))
}

fn stream(
    cipher: &mut dyn Transform,
    p: &Parameters<'_>,
    input: &mut impl Read,
    output: &mut impl Write,
) -> Result<Buffer> {
    all_but_last(input, piece_len(p, cipher.unit()), |piece| {
        cipher.apply(piece).and_then(|()| Ok(output.write_all(piece)?))
    })
}

fn message<'a>(p: &Parameters<'a>) -> Message<'a> {
    Message { nonce: p.nonce, aad: p.aad.unwrap_or_default() }
}

fn seal(
    aead: &dyn Aead,
    p: &Parameters<'_>,
    input: &mut impl Read,
    output: &mut impl Write,
) -> Result<()> {
    let (mut smn, mut tag) = (p.smn.map(Buffer::from), vec![0; aead.tag_len()]);
    let mut sealer = aead.sealer(message(p), smn.as_deref_mut())?;
    if aead.is_tag_first() {
        let mut data = whole(input, 0)?;
        sealer.finish(&mut data, &mut tag)?;
        return Ok(output.write_all(&tag).and_then(|()| output.write_all(&data))?);
    }
    output.write_all(smn.as_deref().unwrap_or_default())?;
    let mut last = all_but_last(input, piece_len(p, sealer.unit()), |piece| {
        sealer.update(piece).and_then(|()| Ok(output.write_all(piece)?))
    })?;
    sealer.finish(&mut last, &mut tag)?;
    Ok(output.write_all(&last).and_then(|()| output.write_all(&tag))?)
}

impl Algorithm {
    fn cannot(&self, what: &str) -> Error {
        Error::invalid(format!("{} {what}", self.name))
    }

    /// Encrypts `input` in constant memory, SIV excepted. The output is any encrypted SMN, the
    /// ciphertext and any tag; SIV puts its tag first.
    pub fn encrypt(
        &self,
        p: &Parameters<'_>,
        mut input: impl Read,
        mut output: impl Write,
    ) -> Result<()> {
        match self.keyed(p)? {
            _ if p.with_smn => {
                return Err(Error::invalid("to encrypt with an SMN, give the SMN itself"));
            }
            Keyed::Digest(_) => return Err(self.cannot("is a digest, and does not encrypt")),
            Keyed::Aead(aead) => seal(&*aead, p, &mut input, &mut output)?,
            Keyed::Plain(keyed) => {
                let mut cipher = keyed.start(p.nonce, false)?;
                let mut last = stream(&mut *cipher, p, &mut input, &mut output)?;
                let suffix = p.padding.map_or(Ok(&[][..]), |padding| padding.suffix(last.len()))?;
                last.extend(suffix.len()).copy_from_slice(suffix);
                cipher.apply(&mut last)?;
                output.write_all(&last)?;
            }
        }
        Ok(output.flush()?)
    }

    /// Decrypts `input`, and returns the SMN if there is one. Zero padding is left in place.
    ///
    /// Without a tag this streams in constant memory. With one, nothing is written until it holds, so
    /// the message is held in memory, up to [`IN_MEMORY_LIMIT`].
    pub fn decrypt(
        &self,
        p: &Parameters<'_>,
        mut input: impl Read,
        mut output: impl Write,
    ) -> Result<Option<Zeroizing<Vec<u8>>>> {
        let mut smn = None;
        match self.keyed(p)? {
            _ if p.smn.is_some() => {
                return Err(Error::invalid(
                    "the SMN comes out of decryption, and is not given to it",
                ));
            }
            Keyed::Digest(_) => return Err(self.cannot("is a digest, and does not decrypt")),
            Keyed::Aead(aead) => {
                // Starting a message checks the nonce, so a bad one is refused before any input is
                // read.
                aead.sealer(message(p), None)?;
                let mut all = whole(&mut input, aead.tag_len() + aead.smn_len())?;
                let parts = aead.split(&all, p.with_smn)?;
                let body = &mut all[parts.body.clone()];
                smn = parts.open(&*aead, message(p), body)?;
                output.write_all(body)?;
            }
            Keyed::Plain(keyed) => {
                let mut cipher = keyed.start(p.nonce, true)?;
                let mut last = stream(&mut *cipher, p, &mut input, &mut output)?;
                // A ciphertext of a length that no encryption gives has been cut short or altered.
                cipher.apply(&mut last).map_err(|error| match error.kind() {
                    ErrorKind::InvalidInput => Error::damaged(error.to_string()),
                    _ => error,
                })?;
                output.write_all(if p.padding == Some(Padding::Pkcs7) {
                    Padding::Pkcs7.strip(&last)?
                } else {
                    &last
                })?;
            }
        }
        output.flush()?;
        Ok(smn)
    }

    /// Writes `len` bytes of keystream. Phelix's is what encrypting zeros gives.
    pub fn keystream(&self, p: &Parameters<'_>, len: u64, mut output: impl Write) -> Result<()> {
        let no_keystream = || self.cannot("has no keystream that is independent of the message");
        let mut cipher = match self.keyed(p)? {
            Keyed::Plain(keyed) => keyed.start(p.nonce, false)?,
            Keyed::Aead(aead) => aead.as_keystream(p.nonce)?.ok_or_else(no_keystream)?,
            Keyed::Digest(_) => return Err(no_keystream()),
        };
        if p.aad.is_some() {
            return Err(self.cannot("takes no associated data for a keystream"));
        }
        if !cipher.keystream_has(len).ok_or_else(no_keystream)? {
            return Err(bestiary_ciphers::Error::TooLong.into());
        }
        let mut last = stream(&mut *cipher, p, &mut std::io::repeat(0).take(len), &mut output)?;
        cipher.apply(&mut last)?;
        Ok(output.write_all(&last).and_then(|()| output.flush())?)
    }

    /// The MAC or hash of `input`. Phelix's is its tag, with the ciphertext thrown away.
    pub fn digest(&self, p: &Parameters<'_>, mut input: impl Read) -> Result<Vec<u8>> {
        let digest = match self.keyed(p)? {
            Keyed::Digest(digest) => Some(digest),
            Keyed::Aead(aead) => aead.as_mac(message(p))?,
            Keyed::Plain(_) => None,
        };
        let mut digest = digest.ok_or_else(|| self.cannot("is not a MAC or a hash"))?;
        let last = all_but_last(&mut input, PIECE, |piece| digest.update(piece))?;
        digest.update(&last).map(|()| digest.finish())
    }
}
