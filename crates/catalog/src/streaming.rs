//! The bare ciphers over readers and writers.

use std::io::{Read, Write};

use zeroize::Zeroizing;

use crate::encoding;
use crate::keyed::{Aead, Cipher, HELD_BACK, Keyed, Message, Transform};
use crate::{Algorithm, AlgorithmExt, Padding, Parameters};
use bestiary_base::buffer::{Buffer, read_fully};
use bestiary_base::{Error, ErrorKind, Result};

/// The longest message that is held in memory, as it must be to decrypt with a tag or to encrypt with
/// SIV or CCM: 1 GiB. Everything else streams.
pub const IN_MEMORY_LIMIT: usize = 1 << 30;

/// About how much one thread ciphers at a time.
const PIECE: usize = 1 << 20;

/// How much to cipher at a time, for a cipher that takes multiples of `unit`.
pub(crate) fn piece_len(p: &Parameters<'_>, unit: usize) -> usize {
    (PIECE.next_multiple_of(unit) * p.threads.clamp(1, 16)).min(32 << 20) / unit * unit
}

/// Passes `input` to `each` in pieces of `piece` bytes, and returns the rest. That is at
/// least two blocks long if the input is, since padding and ciphertext stealing need to see the end.
fn all_but_last(
    input: &mut impl Read,
    piece: usize,
    mut each: impl FnMut(&mut [u8]) -> Result<()>,
) -> Result<Buffer> {
    let mut buffer = Buffer::default();
    loop {
        fill(&mut buffer, input, piece + HELD_BACK)?;
        if buffer.len() < piece + HELD_BACK {
            return Ok(buffer);
        }
        each(&mut buffer[..piece])?;
        buffer.copy_within(piece.., 0);
        buffer.resize(HELD_BACK);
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

pub(crate) fn message<'a>(p: &Parameters<'a>) -> Message<'a> {
    Message { nonce: p.nonce, aad: p.aad.unwrap_or_default() }
}

/// What goes before the ciphertext.
pub(crate) fn front<'a>(p: &Parameters<'a>) -> &'a [u8] {
    p.nonce.filter(|_| p.nonce_first).unwrap_or_default()
}

pub(crate) fn ends_in_nonce() -> Error {
    Error::damaged("the ciphertext ends inside its nonce")
}

pub(crate) fn random(bytes: &mut [u8]) -> Result<()> {
    Ok(getrandom::fill(bytes).map_err(std::io::Error::from)?)
}

/// The bytes that `p` appends to a message of `len` bytes.
pub fn padding_for(p: &Parameters<'_>, len: usize) -> Result<Vec<u8>> {
    let Some(padding) = p.padding.filter(|_| p.short_block.is_none()) else {
        return Ok(Vec::new());
    };
    let mut suffix = padding.suffix(len)?.to_vec();
    if let (Padding::Iso10126, [filler @ .., _]) = (padding, &mut suffix[..]) {
        random(filler)?;
    }
    Ok(suffix)
}

/// A ciphertext of a length that no encryption gives has been cut short or altered.
pub(crate) fn as_damage(error: Error) -> Error {
    if error.kind() == ErrorKind::InvalidInput { Error::damaged(error.to_string()) } else { error }
}

/// Decrypts the last piece of a message in place, and returns it without its padding.
pub fn decrypt_last<'a>(
    cipher: &mut dyn Transform,
    p: &Parameters<'_>,
    last: &'a mut [u8],
) -> Result<&'a [u8]> {
    cipher.finish(last).map_err(as_damage)?;
    match p.padding {
        None | Some(Padding::None) => Ok(last),
        Some(padding) => Ok(padding.strip(last)?),
    }
}

fn seal(
    aead: &dyn Aead,
    p: &Parameters<'_>,
    input: &mut impl Read,
    output: &mut impl Write,
) -> Result<()> {
    let front = front(p);
    let (mut smn, mut tag) = (p.smn.map(Buffer::from), vec![0; aead.tag_len()]);
    let mut sealer = aead.sealer(message(p), smn.as_deref_mut())?;
    if aead.needs_whole() {
        let mut data = whole(input, 0)?;
        sealer.finish(&mut data, &mut tag)?;
        let parts: [&[u8]; 2] = if aead.is_tag_first() { [&tag, &data] } else { [&data, &tag] };
        return Ok([front, parts[0], parts[1]]
            .iter()
            .try_for_each(|part| output.write_all(part))?);
    }
    output.write_all(front)?;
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

    fn refuse_framing(&self, p: &Parameters<'_>, result: &str) -> Result<()> {
        if p.nonce_first || p.encoding.is_some() {
            return Err(Error::invalid(format!(
                "{result} has no encoding, and no nonce before it"
            )));
        }
        Ok(())
    }

    /// The length of the nonce that stands before the ciphertext, if one does.
    pub(crate) fn front_nonce_len(&self, p: &Parameters<'_>) -> Option<usize> {
        self.nonce.filter(|_| p.nonce_first).map(|lengths| lengths.usual)
    }

    /// Room for that nonce.
    pub(crate) fn front_nonce(&self, p: &Parameters<'_>) -> Option<Vec<u8>> {
        self.front_nonce_len(p).map(|len| vec![0; len])
    }

    /// A random nonce, if one is to stand before the ciphertext and none was given.
    pub(crate) fn drawn_nonce(&self, p: &Parameters<'_>) -> Result<Option<Vec<u8>>> {
        match (self.front_nonce(p), p.nonce) {
            (Some(room), Some(given)) if room.len() != given.len() => Err(Error::invalid(format!(
                "a nonce before the ciphertext must have {} bytes, so that it can be found again",
                room.len()
            ))),
            (Some(mut room), None) => random(&mut room).map(|()| Some(room)),
            _ => Ok(None),
        }
    }

    /// Room for the nonce, if that is to be read from before the ciphertext.
    pub(crate) fn nonce_to_read(&self, p: &Parameters<'_>) -> Result<Option<Vec<u8>>> {
        let Some(room) = self.front_nonce(p) else { return Ok(None) };
        if p.nonce.is_some() {
            return Err(Error::invalid("the nonce is before the ciphertext, so give no other"));
        }
        // Bad parameters are refused before any input is read.
        self.check(p).map(|()| Some(room))
    }

    pub(crate) fn keyed_to_encrypt(&self, p: &Parameters<'_>) -> Result<Cipher> {
        match self.keyed(p)? {
            _ if p.with_smn => Err(Error::invalid("to encrypt with an SMN, give the SMN itself")),
            Keyed::Digest(_) => Err(self.cannot("is a digest, and does not encrypt")),
            Keyed::Aead(aead) => Ok(Cipher::Aead(aead)),
            Keyed::Plain(plain) => Ok(Cipher::Plain(plain)),
        }
    }

    pub(crate) fn keyed_to_decrypt(&self, p: &Parameters<'_>) -> Result<Cipher> {
        match self.keyed(p)? {
            _ if p.smn.is_some() => {
                Err(Error::invalid("the SMN comes out of decryption, and is not given to it"))
            }
            Keyed::Digest(_) => Err(self.cannot("is a digest, and does not decrypt")),
            // Starting a message checks the nonce, so a bad one is refused before any input is read.
            Keyed::Aead(aead) => {
                drop(aead.sealer(message(p), None)?);
                Ok(Cipher::Aead(aead))
            }
            Keyed::Plain(plain) => Ok(Cipher::Plain(plain)),
        }
    }

    /// Encrypts `input` in constant memory, SIV and CCM excepted. The output is any encrypted SMN, the
    /// ciphertext and any tag; SIV puts its tag first.
    pub fn encrypt(
        &self,
        p: &Parameters<'_>,
        mut input: impl Read,
        mut output: impl Write,
    ) -> Result<()> {
        let drawn = self.drawn_nonce(p)?;
        let p = Parameters { nonce: drawn.as_deref().or(p.nonce), ..*p };
        encoding::write(p.encoding, &mut output, |output| {
            self.encrypt_bytes(&p, &mut input, output)
        })?;
        Ok(output.flush()?)
    }

    fn encrypt_bytes(
        &self,
        p: &Parameters<'_>,
        mut input: &mut dyn Read,
        mut output: &mut dyn Write,
    ) -> Result<()> {
        match self.keyed_to_encrypt(p)? {
            Cipher::Aead(aead) => seal(&*aead, p, &mut input, &mut output),
            Cipher::Plain(keyed) => {
                let mut cipher = keyed.start(p.nonce, false)?;
                output.write_all(front(p))?;
                let mut last = stream(&mut *cipher, p, &mut input, &mut output)?;
                last.write_all(&padding_for(p, last.len())?)?;
                cipher.finish(&mut last)?;
                Ok(output.write_all(&last)?)
            }
        }
    }

    /// Decrypts `input`, and returns the SMN if there is one. [`Padding::Zero`] is left in place.
    ///
    /// Without a tag this streams in constant memory. With one, nothing is written until it holds, so
    /// the message is held in memory, up to [`IN_MEMORY_LIMIT`].
    pub fn decrypt(
        &self,
        p: &Parameters<'_>,
        mut input: impl Read,
        mut output: impl Write,
    ) -> Result<Option<Zeroizing<Vec<u8>>>> {
        let mut input = encoding::read(p.encoding, &mut input);
        let Some(mut nonce) = self.nonce_to_read(p)? else {
            return self.decrypt_bytes(p, &mut input, &mut output);
        };
        if read_fully(&mut input, &mut nonce)? < nonce.len() {
            return Err(ends_in_nonce());
        }
        self.decrypt_bytes(&Parameters { nonce: Some(&nonce), ..*p }, &mut input, &mut output)
    }

    fn decrypt_bytes(
        &self,
        p: &Parameters<'_>,
        mut input: &mut dyn Read,
        mut output: &mut dyn Write,
    ) -> Result<Option<Zeroizing<Vec<u8>>>> {
        let mut smn = None;
        match self.keyed_to_decrypt(p)? {
            Cipher::Aead(aead) => {
                let mut all = whole(&mut input, aead.tag_len() + aead.smn_len())?;
                let parts = aead.split(&all, p.with_smn)?;
                let body = &mut all[parts.body.clone()];
                smn = parts.open(&*aead, message(p), body)?;
                output.write_all(body)?;
            }
            Cipher::Plain(keyed) => {
                let mut cipher = keyed.start(p.nonce, true)?;
                let mut last = stream(&mut *cipher, p, &mut input, &mut output)?;
                output.write_all(decrypt_last(&mut *cipher, p, &mut last)?)?;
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
        self.refuse_framing(p, "a keystream")?;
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
        self.refuse_framing(p, "a digest")?;
        let mut digest = digest.ok_or_else(|| self.cannot("is not a MAC or a hash"))?;
        let last = all_but_last(&mut input, PIECE, |piece| digest.update(piece))?;
        digest.update(&last).map(|()| digest.finish())
    }
}
