//! Many messages under one key, side by side.
//!
//! The cipher is at its fastest on hundreds of blocks at once. A short message has too few, and in a serial mode each
//! block waits for the one before. So here each message is a *lane*, and every pass takes one block from each lane.
//! The results are those of the modes themselves, and only the messages' lengths decide the timing.
//!
//! ```
//! use bestiary_ciphers::Twofish;
//! use bestiary_ciphers::modes::many::{self, Message, Mode};
//!
//! let cipher = Twofish::with_key(b"sixteen byte key")?;
//! let (mut first, mut second) = ([1; 32], [2; 16]);
//! // Each IV must be unpredictable in real use.
//! let mut messages = [Message::new(&[7; 16], &mut first), Message::new(&[8; 16], &mut second)];
//! many::encrypt(&cipher, Mode::Cbc, &mut messages)?;
//! many::decrypt(&cipher, Mode::Cbc, &mut messages)?;
//! assert_eq!(second, [2; 16]);
//! # Ok::<(), bestiary_ciphers::Error>(())
//! ```
//!
//! GCM has [`seal_many`](super::Gcm::seal_many) and [`open_many`](super::Gcm::open_many).

use core::ops::Range;

use cipher::StreamCipher;

use super::batch::{RUN, with_scratch};
use super::feedback::shift_in;
use super::{Block, BlockCipher, Cbc, Cfb, Cfb8, Ctr, Ecb, crypt, xored};
use crate::Error;
use crate::counter::Counter;
use crate::secret::{opaque, wipe, xor};

/// A mode without a tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Mode {
    Ecb,
    Cbc,
    Cfb,
    Cfb8,
    Ofb,
    Ofb8,
    Ctr,
}

/// A message that is ciphered in place.
pub struct Message<'a> {
    iv: &'a Block,
    data: &'a mut [u8],
}
opaque!(Message<'a>);

impl<'a> Message<'a> {
    /// In CTR, `iv` is the first counter block. ECB ignores it.
    pub fn new(iv: &'a [u8; 16], data: &'a mut [u8]) -> Self {
        Self { iv, data }
    }
}

/// Encrypts each message. In ECB and CBC, nothing is done unless all are whole blocks.
pub fn encrypt(
    cipher: &impl BlockCipher,
    mode: Mode,
    messages: &mut [Message<'_>],
) -> Result<(), Error> {
    apply::<false>(cipher, mode, messages)
}

/// The inverse of [`encrypt`].
pub fn decrypt(
    cipher: &impl BlockCipher,
    mode: Mode,
    messages: &mut [Message<'_>],
) -> Result<(), Error> {
    apply::<true>(cipher, mode, messages)
}

/// A message of so many steps has enough of its own for the cipher, if its mode is parallel.
pub(super) const ENOUGH: usize = 64;

fn apply<const DECRYPT: bool>(
    cipher: &impl BlockCipher,
    mode: Mode,
    messages: &mut [Message<'_>],
) -> Result<(), Error> {
    let is_ragged = |message: &Message<'_>| !message.data.len().is_multiple_of(16);
    if matches!(mode, Mode::Ecb | Mode::Cbc) && messages.iter().any(is_ragged) {
        return Err(Error::PartialBlock);
    }
    let lanes = &mut messages.iter_mut().filter_map(|Message { iv, data }| {
        let is_long = data.len() >= ENOUGH * if mode == Mode::Cfb8 { 1 } else { 16 };
        match (mode, DECRYPT) {
            _ if !is_long => return Some((**iv, &mut **data)),
            (Mode::Ecb, false) => _ = Ecb::new(cipher).encrypt(data),
            (Mode::Ecb, true) => _ = Ecb::new(cipher).decrypt(data),
            (Mode::Cbc, true) => _ = Cbc::new(cipher, iv).decrypt(data),
            (Mode::Cfb, true) => Cfb::new(cipher, iv).decrypt(data),
            (Mode::Cfb8, true) => Cfb8::new(cipher, iv).decrypt(data),
            (Mode::Ctr, _) => Ctr::new(cipher, iv).apply_keystream(data),
            _ => return Some((**iv, &mut **data)),
        }
        None
    });
    let forward = &|blocks: &mut [Block]| crypt::<false>(cipher, blocks);
    let either = &|blocks: &mut [Block]| crypt::<DECRYPT>(cipher, blocks);
    match mode {
        Mode::Ecb => run::<16>(lanes, either, |_, text| *text, |_, _, output| output),
        Mode::Cbc if DECRYPT => run::<16>(
            lanes,
            either,
            |_, text| *text,
            |previous, text, output| xored(core::mem::replace(previous, text), output),
        ),
        Mode::Cbc => run::<16>(
            lanes,
            forward,
            |previous, text| xored(*previous, *text),
            |previous, _, output| {
                *previous = output;
                output
            },
        ),
        Mode::Cfb => run::<16>(
            lanes,
            forward,
            |register, _| *register,
            |register, text, output| {
                *register = if DECRYPT { text } else { xored(text, output) };
                xored(text, output)
            },
        ),
        Mode::Ofb => run::<16>(
            lanes,
            forward,
            |register, _| *register,
            |register, text, output| {
                *register = output;
                xored(text, output)
            },
        ),
        Mode::Cfb8 => run::<1>(
            lanes,
            forward,
            |register, _| *register,
            |register, [text], output| {
                shift_in(register, if DECRYPT { text } else { text ^ output[0] });
                [text ^ output[0]]
            },
        ),
        Mode::Ofb8 => run::<1>(
            lanes,
            forward,
            |register, _| *register,
            |register, [text], output| {
                shift_in(register, output[0]);
                [text ^ output[0]]
            },
        ),
        Mode::Ctr => count::<128>(lanes, forward),
    }
    Ok(())
}

/// Each message, after the first value of its mode's register.
pub(super) type Lanes<'a, 'b> = &'b mut dyn Iterator<Item = (Block, &'a mut [u8])>;

/// CTR, with a counter of this many bits.
pub(super) fn count<const BITS: u32>(lanes: Lanes<'_, '_>, cipher: &dyn Fn(&mut [Block])) {
    run::<16>(
        lanes,
        cipher,
        |counter, _| *counter,
        |counter, text, output| {
            *counter = Counter::new(u128::from_be_bytes(*counter), BITS).plus(1).block();
            xored(text, output)
        },
    );
}

/// Takes every message through a mode, `STEP` bytes at a time. From the register and the text, `before` makes the
/// cipher's input. With its output, `after` updates the register and gives the new text.
fn run<const STEP: usize>(
    waiting: Lanes<'_, '_>,
    cipher: &dyn Fn(&mut [Block]),
    before: impl Fn(&Block, &[u8; STEP]) -> Block,
    after: impl Fn(&mut Block, [u8; STEP], Block) -> [u8; STEP],
) {
    let mut lanes: [&mut [u8]; RUN] = core::array::from_fn(|_| Default::default());
    let (mut waiting, mut n) = (waiting.filter(|(_, data)| !data.is_empty()).fuse(), 0);
    let mut work = |registers: &mut [Block], blocks: &mut [Block]| loop {
        for (register, data) in waiting.by_ref().take(RUN - n) {
            (registers[n], lanes[n]) = (register, data);
            n += 1;
        }
        // No lane ends before the last of these steps.
        let Some(len) = lanes[..n].iter().map(|lane| lane.len().next_multiple_of(STEP)).min()
        else {
            return;
        };
        let (registers, blocks) = (&mut registers[..n], &mut blocks[..n]);
        let mut advance = |lanes: &mut [&mut [u8]], bytes: Range<usize>| {
            for at in bytes.step_by(STEP) {
                for ((block, register), lane) in blocks.iter_mut().zip(&*registers).zip(&*lanes) {
                    // Only a mode that makes a keystream can end in a short block, and it ignores the text here.
                    *block = before(register, lane[at..].first_chunk().unwrap_or(&[0; STEP]));
                }
                cipher(blocks);
                for ((block, register), lane) in blocks.iter().zip(&mut *registers).zip(&mut *lanes)
                {
                    match lane[at..].first_chunk_mut() {
                        Some(text) => *text = after(register, *text, *block),
                        None => xor(&mut lane[at..], block),
                    }
                }
            }
        };
        let lined = if len >= 4 * LINE { (len - STEP) / LINE * LINE } else { 0 };
        if lined > 0 {
            by_lines(&mut lanes[..n], lined, &mut advance);
        }
        advance(&mut lanes[..n], lined..len);
        for i in 0..core::mem::take(&mut n) {
            if let Some(rest @ [_, ..]) = core::mem::take(&mut lanes[i]).get_mut(len..) {
                (registers[n], lanes[n]) = (registers[i], rest);
                n += 1;
            }
        }
    };
    with_scratch(RUN, |registers| with_scratch(RUN, |blocks| work(registers, blocks)));
}

/// The bytes in a line of the cache.
const LINE: usize = 64;

/// Has `advance` take the first `len` bytes of each lane, from copies of a line at a time. Messages that lie a power of
/// two apart share one set of the cache, and would drive each other out between two blocks of a line.
#[inline(never)]
fn by_lines(
    lanes: &mut [&mut [u8]],
    len: usize,
    advance: &mut impl FnMut(&mut [&mut [u8]], Range<usize>),
) {
    let mut lines = [[0; LINE]; RUN];
    let mut copies = lines.each_mut().map(|line| &mut line[..]);
    let copies = &mut copies[..lanes.len()];
    for at in (0..len).step_by(LINE) {
        for (copy, lane) in copies.iter_mut().zip(&*lanes) {
            copy[..LINE].copy_from_slice(&lane[at..at + LINE]);
        }
        advance(copies, 0..LINE);
        for (copy, lane) in copies.iter().zip(&mut *lanes) {
            lane[at..at + LINE].copy_from_slice(&copy[..LINE]);
        }
    }
    wipe(&mut lines, [0; LINE]);
}
