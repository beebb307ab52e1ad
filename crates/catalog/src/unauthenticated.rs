//! Twofish's modes that have no tag, on several threads where their blocks run in parallel.

use std::sync::Arc;

use bestiary_ciphers::cipher::{InnerIvInit, StreamCipher, StreamCipherSeek};
use bestiary_ciphers::modes::{self, BlockCipher, ShortBlock, many};
use bestiary_ciphers::threads::spread;
use zeroize::Zeroizing;

use crate::keyed::{Keyed, Starter, Transform, Value, block_nonce, keystream, plain, transform};
use crate::mode::Mode;
use crate::{Counter, Parameters};
use bestiary_base::{Error, Result};

/// IEEE 1619 allows a data unit 2^20 blocks.
const MAX_SECTOR: usize = 16 << 20;

type Ciphered = std::result::Result<(), bestiary_ciphers::Error>;

/// A [`Transform`] whose `state` can be forked. `fork` returns the state for a share of the message,
/// and moves the original past that share.
fn parallel<S: Send + Sync + 'static>(
    (threads, unit): (usize, usize),
    mut state: S,
    fork: impl Fn(&mut S, &[u8]) -> S + Send + Sync + 'static,
    apply: impl Fn(&mut S, &mut [u8]) -> Ciphered + Send + Sync + 'static,
) -> Result<Box<dyn Transform>> {
    transform(unit, move |data| {
        let work = |mut state: S, share: &mut [u8]| {
            apply(&mut state, share).expect("only the end of a message can have a wrong length");
        };
        let end = spread(threads, unit.max(16), data, &mut |share| fork(&mut state, share), &work);
        Ok(apply(&mut state, end)?)
    })
}

type Decrypt<S> = fn(&mut S, &mut [u8]) -> Ciphered;

/// The fork for decryption in CBC, CFB and CFB8. Their state depends only on the last two blocks of
/// ciphertext, so decrypting a copy of those moves it past a share of whole blocks.
fn synchronise<S: Clone>(state: &mut S, share: &[u8], decrypt: Decrypt<S>) -> S {
    let before = state.clone();
    let mut copy = Zeroizing::new(share[share.len().saturating_sub(32)..].to_vec());
    decrypt(state, &mut copy).expect("a share is whole blocks");
    before
}

fn self_synchronising<S: Clone + Send + Sync + 'static>(
    threads: usize,
    state: S,
    decrypt: Decrypt<S>,
) -> Result<Box<dyn Transform>> {
    parallel((threads, 1), state, move |state, share| synchronise(state, share, decrypt), decrypt)
}

/// CBC, whose last piece may end in a short block.
struct Cbc<C> {
    cbc: modes::Cbc<C>,
    decrypt: bool,
    short_block: Option<ShortBlock>,
    threads: usize,
}

impl<C: BlockCipher + Clone + Send + Sync> Transform for Cbc<C> {
    fn unit(&self) -> usize {
        16
    }

    fn apply(&mut self, data: &mut [u8]) -> Result<()> {
        if !self.decrypt {
            return Ok(self.cbc.encrypt(data)?);
        }
        let mut fork = |share: &[u8]| synchronise(&mut self.cbc, share, modes::Cbc::decrypt);
        let end = spread(self.threads, 16, data, &mut fork, &|mut cbc, share| {
            cbc.decrypt(share).expect("a share is whole blocks");
        });
        Ok(self.cbc.decrypt(end)?)
    }

    fn finish(&mut self, data: &mut [u8]) -> Result<()> {
        match self.short_block {
            None => self.apply(data),
            Some(short) if self.decrypt => Ok(self.cbc.decrypt_last(short, data)?),
            Some(short) => Ok(self.cbc.encrypt_last(short, data)?),
        }
    }
}

/// CTR, which is forked by seeking.
struct Ctr<C>(modes::Ctr<C>, usize);

impl<C: BlockCipher + Clone + Send + Sync> Transform for Ctr<C> {
    fn unit(&self) -> usize {
        1
    }

    fn apply(&mut self, data: &mut [u8]) -> Result<()> {
        let Self(ctr, threads) = self;
        ctr.check_remaining(data.len()).map_err(|_| bestiary_ciphers::Error::TooLong)?;
        let mut fork = |share: &[u8]| {
            let before = ctr.clone();
            ctr.seek(before.current_pos::<u128>() + share.len() as u128);
            before
        };
        let end =
            spread(*threads, 16, data, &mut fork, &|mut ctr, share| ctr.apply_keystream(share));
        ctr.apply_keystream(end);
        Ok(())
    }

    fn keystream_has(&self, len: u64) -> Option<bool> {
        Some(self.0.check_remaining(len.try_into().unwrap_or(usize::MAX)).is_ok())
    }
}

/// The modes that are older than Twofish.
pub(crate) fn classic<C: BlockCipher + Clone + Send + Sync + 'static>(
    mode: Mode,
    cipher: C,
    &Parameters { threads, counter, short_block, .. }: &Parameters<'_>,
) -> Result<Keyed> {
    Ok(Keyed::Plain(Box::new(Classic { mode, cipher, threads, counter, short_block })))
}

struct Classic<C> {
    mode: Mode,
    cipher: C,
    threads: usize,
    counter: Option<Counter>,
    short_block: Option<ShortBlock>,
}

impl<C: BlockCipher + Clone + Send + Sync + 'static> Starter for Classic<C> {
    fn apply_many(&self, values: &mut [Value<'_>], decrypt: bool) {
        let mode = match self.mode {
            Mode::Ecb => many::Mode::Ecb,
            Mode::Cfb => many::Mode::Cfb,
            Mode::Cfb8 => many::Mode::Cfb8,
            Mode::Ofb => many::Mode::Ofb,
            Mode::Ofb8 => many::Mode::Ofb8,
            Mode::Ctr => many::Mode::Ctr,
            _ => many::Mode::Cbc,
        };
        let is_unusual = self.short_block.is_some() || self.counter == Some(Counter::LittleEndian);
        let mut messages = Vec::with_capacity(values.len());
        for Value { nonce, data, outcome } in values {
            let is_ragged =
                matches!(self.mode, Mode::Ecb | Mode::Cbc) && !data.len().is_multiple_of(16);
            let iv = if self.mode == Mode::Ecb { Ok(&[0; 16]) } else { block_nonce(*nonce) };
            match iv {
                Ok(iv) if !is_unusual && !is_ragged => messages.push(many::Message::new(iv, data)),
                // On its own it gets its result, or the error that says what is wrong with it.
                _ => {
                    *outcome =
                        self.start(*nonce, decrypt).and_then(|mut cipher| cipher.finish(data))
                }
            }
        }
        let apply = if decrypt { many::decrypt } else { many::encrypt };
        apply(&self.cipher, mode, &mut messages).expect("the lengths have been checked");
    }

    fn start(&self, nonce: Option<&[u8]>, decrypt: bool) -> Result<Box<dyn Transform>> {
        let (&Self { mode, threads, counter, short_block, .. }, cipher) =
            (self, self.cipher.clone());
        if mode == Mode::Ecb {
            let (ecb, apply) = (
                modes::Ecb::new(cipher),
                if decrypt { modes::Ecb::decrypt } else { modes::Ecb::encrypt },
            );
            return parallel((threads, 16), (), |(), _| (), move |(), data| apply(&ecb, data));
        }
        let iv = block_nonce(nonce)?;
        macro_rules! any_length {
            ($mode:ident) => {{
                let mut mode = modes::$mode::new(cipher, iv);
                if decrypt {
                    self_synchronising(threads, mode, |mode, data| Ok(mode.decrypt(data)))
                } else {
                    transform(1, move |data| Ok(mode.encrypt(data)))
                }
            }};
        }
        match mode {
            Mode::Cfb => any_length!(Cfb),
            Mode::Cfb8 => any_length!(Cfb8),
            Mode::Ofb => keystream(modes::Ofb::new(cipher, iv)),
            Mode::Ofb8 => keystream(modes::Ofb8::new(cipher, iv)),
            Mode::Ctr if counter == Some(Counter::LittleEndian) => {
                keystream(ctr::Ctr128LE::from_core(ctr::CtrCore::inner_iv_init(cipher, iv.into())))
            }
            Mode::Ctr => Ok(Box::new(Ctr(modes::Ctr::new(cipher, iv), threads))),
            _ => {
                let cbc = modes::Cbc::new(cipher, iv);
                Ok(Box::new(Cbc { cbc, decrypt, short_block, threads }))
            }
        }
    }
}

pub(crate) fn xts<C: BlockCipher + Send + Sync + 'static>(
    xts: modes::Xts<C>,
    &Parameters { sector_size, tweak_step, threads, .. }: &Parameters<'_>,
) -> Result<Keyed> {
    if let Some(size) = sector_size.filter(|size| !(16..=MAX_SECTOR).contains(size)) {
        return Err(Error::invalid(format!(
            "the sector size must be 16 bytes to 16 MiB, not {size}"
        )));
    }
    let step = match tweak_step {
        Some(0) => return Err(Error::invalid("the tweak step must be at least 1")),
        Some(_) if sector_size.is_none() => {
            return Err(Error::invalid("a tweak step needs a sector size"));
        }
        step => u128::from(step.unwrap_or(1)),
    };
    let xts = Arc::new(xts);
    plain(move |nonce, decrypt| {
        let (xts, first) = (xts.clone(), u128::from_le_bytes(*block_nonce(nonce)?));
        let Some(size) = sector_size else {
            let piece = if decrypt { modes::Xts::decrypt_piece } else { modes::Xts::encrypt_piece };
            return parallel(
                (threads, 16),
                xts.start(first),
                |position, share| position.split_off(share.len() / 16),
                move |position, data| piece(&xts, position, data),
            );
        };
        let sectors =
            if decrypt { modes::Xts::decrypt_numbered } else { modes::Xts::encrypt_numbered };
        let fork = move |sector: &mut u128, data: &[u8]| {
            std::mem::replace(sector, sector.wrapping_add(step * data.len().div_ceil(size) as u128))
        };
        parallel((threads, size), first, fork, move |sector, data| {
            sectors(&xts, &mut || std::mem::replace(sector, sector.wrapping_add(step)), size, data)
        })
    })
}
