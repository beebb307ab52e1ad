//! Whole messages in memory, and where the SMN, the ciphertext and the tag lie in them.

use std::ops::Range;

use bestiary_base::{Error, Result};
use zeroize::Zeroizing;

use crate::keyed::{Aead, HELD_BACK, Message, Transform, parts};

/// Copies `input` to `output`, and passes it to `each` in pieces of `step` bytes while they are in
/// cache. Returns the rest, copied too, which is at least two blocks if the input is.
pub(crate) fn in_pieces<'a, E>(
    mut input: &[u8],
    mut output: &'a mut [u8],
    step: usize,
    mut each: impl FnMut(&mut [u8]) -> Result<(), E>,
) -> Result<&'a mut [u8], E> {
    while input.len().saturating_sub(HELD_BACK) >= step {
        let piece = output.split_off_mut(..step).expect("the output is as long as the input");
        piece.copy_from_slice(input.split_off(..step).expect("the input was measured"));
        each(piece)?;
    }
    output.copy_from_slice(input);
    Ok(output)
}

impl dyn Transform {
    /// Ciphers `input` into `output`, which is as long. After each piece of about `piece` bytes,
    /// `proceed` may stop it.
    pub fn apply_into<E: From<Error>>(
        &mut self,
        input: &[u8],
        output: &mut [u8],
        piece: usize,
        mut proceed: impl FnMut() -> Result<(), E>,
    ) -> Result<(), E> {
        let last = in_pieces(input, output, piece.next_multiple_of(self.unit()), |piece| {
            self.apply(piece)?;
            proceed()
        })?;
        Ok(self.finish(last)?)
    }
}

impl dyn Aead {
    /// Where the encrypted SMN, the ciphertext and the tag lie in a sealed message of `len` bytes.
    pub fn parts(&self, len: usize, smn: usize) -> Result<[Range<usize>; 3]> {
        parts(self, len, smn)
    }

    /// The length of what `seal_into` makes.
    pub fn sealed_len(&self, smn: Option<&[u8]>, input: &[u8]) -> usize {
        smn.map_or(0, <[u8]>::len) + input.len() + self.tag_len()
    }

    /// Fills `output` with any encrypted SMN, the ciphertext and the tag. After each piece of about
    /// `piece` bytes, `proceed` may stop it.
    pub fn seal_into<E: From<Error>>(
        &self,
        (message, smn): (Message<'_>, Option<&[u8]>),
        input: &[u8],
        output: &mut [u8],
        piece: usize,
        mut proceed: impl FnMut() -> Result<(), E>,
    ) -> Result<(), E> {
        let parts = self.parts(output.len(), smn.map_or(0, <[u8]>::len))?;
        let [c0, body, tag] = output.get_disjoint_mut(parts).expect("the parts do not overlap");
        let c0 = smn.map(|smn| {
            c0.copy_from_slice(smn);
            c0
        });
        if input.len() <= piece {
            body.copy_from_slice(input);
            return Ok(self.seal(message, c0, body, tag)?);
        }
        let mut sealer = self.sealer(message, c0)?;
        let last = in_pieces(input, body, piece.next_multiple_of(sealer.unit()), |piece| {
            sealer.update(piece)?;
            proceed()
        })?;
        Ok(sealer.finish(last, tag)?)
    }

    /// Takes a sealed message apart.
    pub fn split(&self, sealed: &[u8], with_smn: bool) -> Result<Parts> {
        let [c0, body, tag] =
            self.parts(sealed.len(), if with_smn { self.smn_len() } else { 0 })?;
        let smn = with_smn.then(|| Zeroizing::new(sealed[c0].to_vec()));
        Ok(Parts { body, smn, tag: sealed[tag].to_vec() })
    }
}

/// A sealed message, taken apart.
pub struct Parts {
    /// Where its ciphertext lies.
    pub body: Range<usize>,
    smn: Option<Zeroizing<Vec<u8>>>,
    tag: Vec<u8>,
}

impl Parts {
    /// Decrypts `body` in place if the tag holds, and returns the SMN if there is one.
    pub fn open(
        mut self,
        aead: &dyn Aead,
        message: Message<'_>,
        body: &mut [u8],
    ) -> Result<Option<Zeroizing<Vec<u8>>>> {
        aead.open(message, self.smn.as_mut().map(|smn| &mut smn[..]), body, &self.tag)?;
        Ok(self.smn)
    }
}
