//! Many messages under one key, such as the values of a column. The key is set up once.

use std::io::Write;
use std::ops::Range;

use bestiary_base::buffer::Buffer;
use bestiary_base::{Cause, Diagnosis, Error, Result};

use crate::keyed::{Cipher, Value};
use crate::mode::Mode;
use crate::nonces::Used;
use crate::streaming::{as_damage, ends_in_nonce, message, padding_for, random};
use crate::{Algorithm, Design, Padding, Parameters, encoding};

/// So many values are ciphered together, unless fewer have this many bytes. That keeps them in the cache.
const VALUES: usize = 1024;
const BYTES: usize = 4 << 20;

/// A key that has been set up for many messages in one direction.
pub struct Many<'a> {
    algorithm: &'a Algorithm,
    p: Parameters<'a>,
    cipher: Cipher,
    decrypts: bool,
    /// The values that are waiting, each as its nonce and then its message with room for what is added.
    bytes: Buffer,
    rows: Vec<Row>,
    text: Vec<u8>,
    /// The nonces that values have come with, if a repeat would give them away.
    seen: Option<Used>,
}

/// Where a value lies in the bytes.
struct Row {
    nonce: Range<usize>,
    body: Range<usize>,
    /// Whether it has a nonce of its own, even an empty one.
    has_nonce: bool,
    is_empty: bool,
    fault: Option<Error>,
}

/// Hears the result for each value, in order. An error from it stops the work.
pub type Each<'a> = &'a mut dyn FnMut(Result<&[u8]>) -> Result<()>;

impl Algorithm {
    /// Encrypts each of `values` as [`encrypt`](Self::encrypt) would, and passes the results to `each` in order. With an
    /// encoding they have no line ending. An empty value stays empty.
    ///
    /// In ECB, CBC, CFB, OFB, CTR and GCM, the values go through the cipher side by side. With `nonce_first` and no nonce,
    /// each draws its own. One nonce for all is refused, but in CBC, CFB8, XTS and SIV, where it only shows where values
    /// are alike.
    pub fn encrypt_many(
        &self,
        p: &Parameters<'_>,
        values: impl IntoIterator<Item = impl AsRef<[u8]>>,
        mut each: impl FnMut(Result<&[u8]>) -> Result<()>,
    ) -> Result<()> {
        Many::new(self, p, false, None)?.all(values, &mut each)
    }

    /// The inverse of [`encrypt_many`](Self::encrypt_many). A value that fails does not affect the others.
    pub fn decrypt_many(
        &self,
        p: &Parameters<'_>,
        values: impl IntoIterator<Item = impl AsRef<[u8]>>,
        mut each: impl FnMut(Result<&[u8]>) -> Result<()>,
    ) -> Result<()> {
        Many::new(self, p, true, None)?.all(values, &mut each)
    }

    /// Whether messages that share a nonce give away no more than where they are alike.
    pub(crate) fn bears_a_repeated_nonce(&self) -> bool {
        matches!(self.design, Design::Twofish(Mode::Cbc | Mode::Cfb8 | Mode::Xts | Mode::Siv))
    }

    fn shared_nonce(&self) -> Error {
        let is_ctr = self.design == Design::Twofish(Mode::Ctr);
        let or = if is_ctr { ", or any counter block after it," } else { "" };
        let message =
            format!("in {}, values that share a nonce{or} give each other away", self.name);
        Error::invalid(message).caused_by(Cause::SharedNonce)
    }
}

impl<'a> Many<'a> {
    /// If each value is to come with a nonce of its own, `own_nonce` is one of those, to check the parameters with.
    pub fn new(
        algorithm: &'a Algorithm,
        p: &Parameters<'a>,
        decrypts: bool,
        own_nonce: Option<&[u8]>,
    ) -> Result<Self> {
        if p.smn.is_some() || p.with_smn {
            return Err(Error::invalid("a secret message number is for one message, not many"));
        }
        if own_nonce.is_some() && p.nonce.is_some() {
            return Err(Error::invalid("give a nonce for each value or one for all, not both"));
        }
        let given = Parameters { nonce: own_nonce.or(p.nonce), threads: 1, ..*p };
        let front =
            if decrypts { algorithm.nonce_to_read(&given) } else { algorithm.drawn_nonce(&given) }?;
        let trial = Parameters { nonce: front.as_deref().or(given.nonce), ..given };
        let cipher = match decrypts {
            true => algorithm.keyed_to_decrypt(&trial),
            false => algorithm.keyed_to_encrypt(&trial),
        }?;
        // Starting a message checks the nonce, so a bad one is refused once and not for each value.
        match &cipher {
            Cipher::Plain(keyed) => drop(keyed.start(trial.nonce, decrypts)?),
            Cipher::Aead(aead) => drop(aead.sealer(message(&trial), None)?),
        }
        if !decrypts && p.nonce.is_some() && !algorithm.bears_a_repeated_nonce() {
            return Err(algorithm.shared_nonce());
        }
        let seen =
            (!decrypts && !algorithm.bears_a_repeated_nonce()).then(|| Used::new(algorithm, p));
        let (bytes, rows, text) = Default::default();
        Ok(Self { algorithm, p: *p, cipher, decrypts, bytes, rows, text, seen })
    }

    fn all(
        mut self,
        values: impl IntoIterator<Item = impl AsRef<[u8]>>,
        each: Each<'_>,
    ) -> Result<()> {
        values.into_iter().try_for_each(|value| self.push(None, value.as_ref(), each))?;
        self.flush(each)
    }

    /// Takes a value. Its result comes during this call or a later one.
    pub fn push(&mut self, nonce: Option<&[u8]>, value: &[u8], each: Each<'_>) -> Result<()> {
        self.push_or_fail(nonce, Ok(value), each)
    }

    /// The same for a value that may not have been readable. That error then takes its place among the results.
    pub(crate) fn push_or_fail(
        &mut self,
        nonce: Option<&[u8]>,
        value: Result<&[u8]>,
        each: Each<'_>,
    ) -> Result<()> {
        let start = self.bytes.len();
        let mut row = Row {
            nonce: start..start,
            body: start..start,
            has_nonce: false,
            is_empty: true,
            fault: None,
        };
        row.fault = match value {
            Ok([]) => None,
            value => value.and_then(|value| self.lay_out(&mut row, nonce, value)).err(),
        };
        self.rows.push(row);
        if self.rows.len() >= VALUES || self.bytes.len() >= BYTES {
            self.flush(each)
        } else {
            Ok(())
        }
    }

    /// Copies a value into the bytes.
    fn lay_out(&mut self, row: &mut Row, nonce: Option<&[u8]>, value: &[u8]) -> Result<()> {
        let (start, p) = (self.bytes.len(), &self.p);
        let front = self.algorithm.front_nonce_len(p);
        if self
            .seen
            .as_mut()
            .zip(nonce)
            .is_some_and(|(seen, nonce)| !seen.claim(nonce, value.len()))
        {
            return Err(self.algorithm.shared_nonce());
        }
        let nonce = nonce.or(p.nonce);
        self.bytes.write_all(nonce.unwrap_or_default())?;
        if self.decrypts {
            let before = self.bytes.len();
            encoding::decode(p.encoding, value, &mut self.bytes)?;
            if self.bytes.len() == before {
                let is_blank = value.trim_ascii().is_empty();
                return if is_blank { Ok(()) } else { Err(Error::damaged("it has no digits")) };
            }
        } else {
            match (nonce, front) {
                (Some(_), Some(_)) => {
                    drop(self.algorithm.drawn_nonce(&Parameters { nonce, ..*p })?)
                }
                (None, Some(len)) => _ = self.bytes.extend(len),
                _ => {}
            }
            let (before, after) = match &self.cipher {
                Cipher::Aead(aead) if aead.is_tag_first() => (aead.tag_len(), 0),
                Cipher::Aead(aead) => (0, aead.tag_len()),
                Cipher::Plain(_) => (0, 0),
            };
            self.bytes.extend(before);
            self.bytes.write_all(value)?;
            self.bytes.write_all(&padding_for(p, value.len())?)?;
            self.bytes.extend(after);
        }
        let body = start + nonce.map(<[u8]>::len).or(front).unwrap_or(0);
        if body > self.bytes.len() {
            return Err(ends_in_nonce());
        }
        (row.nonce, row.body) = (start..body, body..self.bytes.len());
        (row.has_nonce, row.is_empty) = (nonce.is_some(), false);
        Ok(())
    }

    /// Ciphers the values that are waiting.
    pub fn flush(&mut self, each: Each<'_>) -> Result<()> {
        self.draw_nonces()?;
        let (p, decrypts) = (&self.p, self.decrypts);
        let (mut values, mut rest, mut at) =
            (Vec::with_capacity(self.rows.len()), &mut self.bytes[..], 0);
        for row in self.rows.iter().filter(|row| !row.is_empty) {
            let own = rest.split_off_mut(..row.body.end - at).expect("the rows are in order");
            let (nonce, data) = own[row.nonce.start - at..].split_at_mut(row.nonce.len());
            let nonce = (row.has_nonce || p.nonce_first).then_some(&*nonce);
            values.push(Value { nonce, data, outcome: Ok(()) });
            at = row.body.end;
        }
        match &self.cipher {
            Cipher::Plain(keyed) => keyed.apply_many(&mut values, decrypts),
            Cipher::Aead(aead) => aead.apply_many(p.aad.unwrap_or_default(), &mut values, decrypts),
        }
        let mut outcomes =
            Vec::from_iter(values.into_iter().map(|value| value.outcome)).into_iter();
        for row in self.rows.drain(..) {
            if row.is_empty {
                each(row.fault.map_or(Ok(&[]), Err))?;
                continue;
            }
            let outcome = outcomes.next().expect("each value has one");
            each(if decrypts {
                let body = &self.bytes[row.body];
                outcome.map_err(as_damage).and_then(|()| plaintext_in(body, &self.cipher, p))
            } else {
                let whole = &self.bytes
                    [if p.nonce_first { row.nonce.start } else { row.body.start }..row.body.end];
                outcome.map(|()| encoding::encode(p.encoding, whole, &mut self.text))
            })?;
        }
        self.bytes.resize(0);
        Ok(())
    }

    /// One call to the system serves all the values that need a nonce.
    fn draw_nonces(&mut self) -> Result<()> {
        let lacking = self.rows.iter().filter(|row| !self.decrypts && !row.has_nonce);
        let mut drawn = vec![0; lacking.clone().map(|row| row.nonce.len()).sum()];
        random(&mut drawn)?;
        let mut rest = &drawn[..];
        for row in lacking {
            let nonce = rest.split_off(..row.nonce.len()).expect("it was measured");
            self.bytes[row.nonce.clone()].copy_from_slice(nonce);
        }
        Ok(())
    }
}

/// What is left of a message that has been decrypted in place, without its tag or its padding.
fn plaintext_in<'a>(body: &'a [u8], cipher: &Cipher, p: &Parameters<'_>) -> Result<&'a [u8]> {
    match (cipher, p.padding) {
        (Cipher::Aead(aead), _) => aead.parts(body.len(), 0).map(|[_, text, _]| &body[text]),
        (_, None | Some(Padding::None)) => Ok(body),
        (_, Some(padding)) => Ok(padding.strip(body)?),
    }
}
