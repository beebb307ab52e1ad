//! What [`Algorithm::encrypt`] and [`Algorithm::decrypt`] do, for a message that is in memory already.
//!
//! The output's length is found first, so that the caller can make the object that it will return, and the
//! message is copied only once.

use bestiary_base::Result;
use bestiary_base::buffer::Buffer;

use crate::keyed::{Cipher, HELD_BACK, Starter};
use crate::messages::in_pieces;
use crate::streaming::{decrypt_last, ends_in_nonce, front, message, padding_for, piece_len};
use crate::{Algorithm, Padding, Parameters};

/// Fills an output of the right length. Between pieces it calls its second argument, which may stop it.
pub type Fill<'a> =
    Box<dyn FnOnce(&mut [u8], &mut dyn FnMut() -> Result<()>) -> Result<()> + Send + 'a>;

/// On one thread, so much is copied and ciphered at a time, which keeps it in cache.
const PIECE: usize = 128 << 10;

fn piece_for(p: &Parameters<'_>, unit: usize) -> usize {
    if p.threads > 1 { piece_len(p, unit) } else { PIECE.next_multiple_of(unit) }
}

/// Hands `finish` the length of the ciphertext of `input`, and a way to write it. `p` has no encoding.
pub fn encrypt<T>(
    algorithm: &Algorithm,
    p: &Parameters<'_>,
    input: &[u8],
    finish: impl FnOnce(usize, Fill<'_>) -> Result<T>,
) -> Result<T> {
    let drawn = algorithm.drawn_nonce(p)?;
    let p = &Parameters { nonce: drawn.as_deref().or(p.nonce), ..*p };
    let (len, fill): (_, Fill<'_>) = match algorithm.keyed_to_encrypt(p)? {
        Cipher::Aead(aead) => (
            aead.sealed_len(p.smn, input),
            Box::new(move |output, proceed| {
                aead.seal_into((message(p), p.smn), input, output, piece_for(p, 1), proceed)
            }),
        ),
        Cipher::Plain(keyed) => {
            let (mut cipher, padding) =
                (keyed.start(p.nonce, false)?, padding_for(p, input.len())?);
            let len = input.len() + padding.len();
            let fill = move |output: &mut [u8], proceed: &mut dyn FnMut() -> Result<()>| {
                let (body, end) = output.split_at_mut(input.len());
                end.copy_from_slice(&padding);
                let piece = piece_for(p, cipher.unit());
                let rest = in_pieces(input, body, piece, |piece| {
                    cipher.apply(piece).and_then(|()| proceed())
                })?;
                let last = input.len() - rest.len();
                cipher.finish(&mut output[last..])
            };
            (len, Box::new(fill))
        }
    };
    let nonce = front(p);
    let framed = move |output: &mut [u8], proceed: &mut dyn FnMut() -> Result<()>| {
        output[..nonce.len()].copy_from_slice(nonce);
        fill(&mut output[nonce.len()..], proceed)
    };
    finish(nonce.len() + len, Box::new(framed))
}

/// The inverse of [`encrypt`]. Any SMN is dropped.
pub fn decrypt<T>(
    algorithm: &Algorithm,
    p: &Parameters<'_>,
    mut input: &[u8],
    finish: impl FnOnce(usize, Fill<'_>) -> Result<T>,
) -> Result<T> {
    let p = &match algorithm.nonce_to_read(p)? {
        Some(room) => Parameters {
            nonce: Some(input.split_off(..room.len()).ok_or_else(ends_in_nonce)?),
            ..*p
        },
        None => *p,
    };
    match algorithm.keyed_to_decrypt(p)? {
        Cipher::Aead(aead) => {
            let parts = aead.split(input, p.with_smn)?;
            let body = &input[parts.body.clone()];
            let fill = move |output: &mut [u8], _: &mut dyn FnMut() -> Result<()>| {
                output.copy_from_slice(body);
                parts.open(&*aead, message(p), output).map(drop)
            };
            finish(body.len(), Box::new(fill))
        }
        Cipher::Plain(keyed) => {
            let mut cipher = keyed.start(p.nonce, true)?;
            let (body, end) = split_off_end(&*keyed, p, input)?;
            let len = body.len() + end.len();
            let fill = move |output: &mut [u8], proceed: &mut dyn FnMut() -> Result<()>| {
                let (output, rest) = output.split_at_mut(body.len());
                rest.copy_from_slice(&end);
                let piece = piece_for(p, cipher.unit());
                let last = in_pieces(body, output, piece, |piece| {
                    cipher.apply(piece).and_then(|()| proceed())
                })?;
                let unpadded = &Parameters { padding: None, ..*p };
                decrypt_last(&mut *cipher, unpadded, last).map(drop)
            };
            finish(len, Box::new(fill))
        }
    }
}

/// Decrypts the end of a padded message, since only that says how long the plaintext is. Returns the
/// ciphertext before it, and its plaintext.
///
/// Only ECB and CBC are padded. In both, decryption can start at any block, with the one before as any IV.
fn split_off_end<'a>(
    keyed: &dyn Starter,
    p: &Parameters<'_>,
    input: &'a [u8],
) -> Result<(&'a [u8], Buffer)> {
    if matches!(p.padding, None | Some(Padding::None)) {
        return Ok((input, Buffer::default()));
    }
    let (body, end) = input.split_at(input.len().saturating_sub(HELD_BACK) / 16 * 16);
    let iv = p.nonce.map(|first| body.last_chunk::<16>().map_or(first, |block| &block[..]));
    let mut end = Buffer::from(end);
    let len = decrypt_last(&mut *keyed.start(iv, true)?, p, &mut end)?.len();
    end.resize(len);
    Ok((body, end))
}
