//! One whole message through a keyed algorithm, between regions that may overlap.

use bestiary::catalog::{Algorithm, Parameters};
use bestiary::{Error, ErrorKind, Result};
use bestiary_catalog::keyed::{Keyed, Message};
use bestiary_catalog::{decrypt_last, padding_for};
use zeroize::Zeroizing;

use crate::memory::{Output, Region};

/// What goes with a message.
#[derive(Clone, Copy, Default)]
pub struct Extras {
    pub nonce: Option<Region>,
    pub aad: Option<Region>,
    /// Read when encrypting, and written when decrypting.
    pub smn: Option<Region>,
}

/// Lends `region` to `work`, as a copy if `output` will overwrite it.
fn apart<T>(region: Option<Region>, output: Output, work: impl FnOnce(Option<&[u8]>) -> T) -> T {
    match region {
        None => work(None),
        Some(region) if region.overlaps(output.0) => work(Some(&region.copied())),
        Some(region) => region.read(|bytes| work(Some(bytes))),
    }
}

impl Extras {
    /// Lends `work` the nonce and the associated data, in memory that is apart from `output`.
    fn lend<T>(self, output: Output, work: impl FnOnce(Message<'_>) -> T) -> T {
        apart(self.nonce, output, |nonce| {
            apart(self.aad, output, |aad| work(Message { nonce, aad: aad.unwrap_or_default() }))
        })
    }

    /// Refuses what the algorithm has no use for, since ignoring it would protect less than was meant.
    fn check(self, algorithm: &Algorithm, keyed: &Keyed) -> Result<()> {
        let smn_len = if let Keyed::Aead(aead) = keyed { aead.smn_len() } else { 0 };
        let fault = match self.smn {
            Some(_) if smn_len == 0 => "has no secret message number".into(),
            Some(smn) if smn.len != smn_len => {
                format!("has a secret message number of {smn_len} bytes, not {}", smn.len)
            }
            _ if self.aad.is_some_and(|aad| aad.len > 0) && !matches!(keyed, Keyed::Aead(_)) => {
                "has no associated data".into()
            }
            _ if self.nonce.is_some_and(|nonce| nonce.len > 0)
                && algorithm.nonce_lengths().is_none() =>
            {
                "has no nonce".into()
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(format!("{} {fault}", algorithm.name())))
    }
}

/// An algorithm after its key set-up, with the parameters that still matter then.
#[derive(Clone, Copy)]
pub struct Cipher<'a> {
    pub algorithm: &'a Algorithm,
    pub keyed: &'a Keyed,
    pub parameters: &'a Parameters<'a>,
}

impl Cipher<'_> {
    fn is_a_digest(self) -> Error {
        Error::invalid(format!("{} is a digest", self.algorithm.name()))
    }

    /// Tries an unusual nonce or length on scratch bytes first. The real call may work in place, and
    /// then its failure would cost the caller the input.
    fn rehearse(self, nonce: Option<Region>, len: usize) -> Result<()> {
        let usual = self.algorithm.nonce_lengths().map(|lengths| lengths.usual);
        let copy = || nonce.map(Region::copied);
        // CCM counts the length in the bytes that its nonce leaves, the only limit that is soon reached.
        if let ("twofish-ccm", Some(Region { len: nonce_len @ 8..=13, .. })) =
            (self.algorithm.name(), nonce)
            && len as u64 >> (8 * (15 - nonce_len)) != 0
        {
            return Err(Error::new(
                ErrorKind::Limit,
                "the message is too long for CCM with so long a nonce",
            ));
        }
        match self.keyed {
            Keyed::Aead(aead) if nonce.map(|nonce| nonce.len) != usual => {
                let (nonce, mut tag) = (copy(), Zeroizing::new(vec![0; aead.tag_len()]));
                let message = Message { nonce: nonce.as_deref().map(|nonce| &nonce[..]), aad: &[] };
                aead.seal(message, None, &mut [], &mut tag)
            }
            Keyed::Plain(keyed) if self.works_in_blocks() => {
                let sector = self.parameters.sector_size.unwrap_or(16);
                if len.is_multiple_of(sector) {
                    return Ok(());
                }
                let mut cipher = keyed.start(copy().as_deref().map(|nonce| &nonce[..]), false)?;
                let last = sector.saturating_mul(2).saturating_add(len % sector).min(len);
                cipher.finish(&mut Zeroizing::new(vec![0; last]))
            }
            _ => Ok(()),
        }
    }

    fn works_in_blocks(self) -> bool {
        matches!(self.algorithm.name(), "twofish-ecb" | "twofish-cbc" | "twofish-xts")
    }

    /// Fills `output` with what a cipher without a tag makes of zeros.
    pub fn keystream(self, extras: Extras, output: Output) -> Result<()> {
        let Keyed::Plain(keyed) = self.keyed else {
            return Err(Error::invalid("this algorithm has no keystream"));
        };
        let mut cipher = extras.lend(output, |message| keyed.start(message.nonce, false))?;
        // SAFETY: nothing of the caller's is borrowed.
        unsafe { output.zeroed(|bytes| cipher.finish(bytes)) }
    }

    /// `room` is asked for an output of the length that is needed, and that length is returned.
    pub fn encrypt(
        self,
        extras: Extras,
        input: Region,
        room: impl FnOnce(usize) -> Result<Output>,
    ) -> Result<usize> {
        extras.check(self.algorithm, self.keyed)?;
        match self.keyed {
            Keyed::Digest(_) => Err(self.is_a_digest()),
            Keyed::Plain(keyed) => {
                let padding = padding_for(self.parameters, input.len)?;
                let output = room(input.len + padding.len())?;
                self.rehearse(extras.nonce, output.0.len)?;
                let mut cipher =
                    extras.lend(output, |message| keyed.start(message.nonce, false))?;
                let encrypt = |bytes: &mut [u8]| {
                    bytes[input.len..].copy_from_slice(&padding);
                    cipher.finish(bytes).map(|()| bytes.len()).inspect_err(|_| bytes.fill(0))
                };
                // SAFETY: nothing of the caller's is borrowed.
                unsafe { output.filled(input, 0, encrypt) }
            }
            Keyed::Aead(aead) => {
                let (smn, smn_len) =
                    (extras.smn.map(Region::copied), extras.smn.map_or(0, |smn| smn.len));
                let output = room(smn_len + input.len + aead.tag_len())?;
                self.rehearse(extras.nonce, input.len)?;
                let parts = aead.parts(output.0.len, smn_len)?;
                let at = parts[1].start;
                let seal = |message: Message<'_>, bytes: &mut [u8]| {
                    let [c0, body, tag] =
                        bytes.get_disjoint_mut(parts).expect("the parts do not overlap");
                    c0.copy_from_slice(smn.as_deref().map_or(&[], |smn| smn));
                    aead.seal(message, smn.is_some().then_some(c0), body, tag)
                        .map(|()| bytes.len())
                        .inspect_err(|_| bytes.fill(0))
                };
                // SAFETY: all that is borrowed is apart from the output.
                extras.lend(output, |message| unsafe {
                    output.filled(input, at, |bytes| seal(message, bytes))
                })
            }
        }
    }

    /// As [`encrypt`](Self::encrypt). After a failure, the output holds no plaintext.
    ///
    /// # Safety
    ///
    /// Any SMN in `extras` can be written.
    pub unsafe fn decrypt(
        self,
        extras: Extras,
        input: Region,
        room: impl FnOnce(usize) -> Result<Output>,
    ) -> Result<usize> {
        extras.check(self.algorithm, self.keyed)?;
        match self.keyed {
            Keyed::Digest(_) => Err(self.is_a_digest()),
            Keyed::Plain(keyed) => {
                let output = room(input.len)?;
                let mut cipher = extras.lend(output, |message| keyed.start(message.nonce, true))?;
                // The nonce has passed, so the fault is a length that no encryption gives.
                self.rehearse(extras.nonce, input.len)
                    .map_err(|error| Error::damaged(error.to_string()))?;
                let decrypt = |bytes: &mut [u8]| {
                    decrypt_last(&mut *cipher, self.parameters, bytes)
                        .map(<[u8]>::len)
                        .inspect_err(|_| bytes.fill(0))
                };
                // SAFETY: nothing of the caller's is borrowed.
                unsafe { output.filled(input, 0, decrypt) }
            }
            Keyed::Aead(aead) => {
                let parts = input.read(|sealed| aead.split(sealed, extras.smn.is_some()))?;
                self.rehearse(extras.nonce, parts.body.len())?;
                let (body, output) = (input.part(parts.body.clone()), room(parts.body.len())?);
                // SAFETY: all that is borrowed is apart from the output.
                let smn = extras.lend(output, |message| unsafe {
                    output.filled(body, 0, |bytes| parts.open(&**aead, message, bytes))
                })?;
                if let Some((smn, place)) = smn.zip(extras.smn) {
                    // SAFETY: it can be written, and nothing of the caller's is borrowed any more.
                    unsafe { Output(place).zeroed(|bytes| bytes.copy_from_slice(&smn)) }
                }
                Ok(body.len)
            }
        }
    }
}
