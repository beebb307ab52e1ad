//! The `.nc` files of the `mcrypt` command, in Twofish.
//!
//! After the header comes the encryption of the data and its checksum. In ECB and CBC, one more block
//! holds what is left of those, then filler, and in its last byte how many bytes are left.

mod checksum;
mod header;
mod key;

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use bestiary_base::buffer::Buffer;
use bestiary_base::{Error, ErrorKind, Result};
use bestiary_catalog::AlgorithmExt;
use bestiary_catalog::Parameters;
use bestiary_catalog::keyed::{Keyed, Starter};
use bestiary_file::Source;
use subtle::ConstantTimeEq;

use self::checksum::Checksum;
use self::header::Header;
pub(crate) use self::header::has_magic;
use crate::bytes::{fetch, field, within};
use crate::info::Info;
use crate::options::{Options, Stage, Work};

const PIECE: u64 = 1 << 20;
/// More than the longest checksum and a block of filler.
const HELD_BACK: u64 = 96;

/// A file whose checksum has been seen to hold.
pub(crate) struct Verified {
    source: Arc<dyn Source>,
    header: Header,
    cipher: Box<dyn Starter>,
    work: Work,
}

pub(crate) fn describe(source: &dyn Source) -> Result<Info> {
    Header::read(source).map(|header| header.info())
}

pub(crate) fn open(source: Arc<dyn Source>, options: &Options) -> Result<(Info, Verified)> {
    let header = Header::read(&source)?;
    let (mut info, key) = (header.info(), key::derive(&header, options.passphrase_bytes())?);
    let mut p = Parameters::default();
    (p.key, p.threads) = (Some(&key[..]), options.work.threads);
    let Keyed::Plain(cipher) = header.algorithm.keyed(&p)? else {
        unreachable!("none of mcrypt's modes has a tag")
    };
    let file = Verified { source, header, cipher, work: options.work.clone() };
    let Some(len) = file.pass(Stage::Checking, &mut |_, _| Ok(()))? else {
        let message = format!(
            "the checksum does not hold under this passphrase, with the key mode {}; mcrypt's files cannot tell that from damage",
            file.header.key_mode
        );
        return Err(Error::new(ErrorKind::WrongKey, message));
    };
    info.len = Some(len);
    info.warnings.push(
        "mcrypt's checksum holds, but it has no key, so nothing authenticates the data".into(),
    );
    Ok((info, file))
}

impl Verified {
    pub(crate) fn copy_to(&self, range: Range<u64>, output: &mut dyn Write) -> Result<()> {
        let passed = self.pass(Stage::Copying, &mut |at, data| {
            Ok(output.write_all(within(data, at, &range))?)
        })?;
        passed.map(drop).ok_or_else(|| Error::damaged("the file changed while it was being read"))
    }

    /// Decrypts the file, and gives `each` the data in pieces with their offsets. Returns the data's
    /// length if the checksum holds.
    fn pass(
        &self,
        stage: Stage,
        each: &mut dyn FnMut(u64, &[u8]) -> Result<()>,
    ) -> Result<Option<u64>> {
        let Header { start, len: total, .. } = self.header;
        let mut cipher = self.cipher.start(self.header.iv.as_ref().map(|iv| &iv[..]), true)?;
        let (mut checksum, mut piece, mut at) =
            (Checksum::named(&self.header.checksum)?, Buffer::default(), 0);
        loop {
            self.work.report(stage, at, total)?;
            let is_last = total - at < PIECE + HELD_BACK;
            piece.resize(if is_last { total - at } else { PIECE } as usize);
            self.source.read_range(start + at, &mut piece)?;
            cipher.apply(&mut piece)?;
            if is_last {
                break;
            }
            checksum.update(&piece);
            each(at, &piece)?;
            at += PIECE;
        }
        let filler = match piece.last() {
            _ if !self.header.is_in_blocks => 0,
            Some(&left @ ..16) => 16 - usize::from(left),
            _ => return Ok(None),
        };
        let Some(len) = piece.len().checked_sub(filler + checksum.len()) else { return Ok(None) };
        let (data, stored) = piece[..piece.len() - filler].split_at(len);
        checksum.update(data);
        let (computed, end) = (checksum.finish(), at + len as u64);
        let holds = |stored: &[u8]| bool::from(computed.ct_eq(stored));
        if !holds(stored) && !self.miswritten(end, stored)?.is_some_and(|stored| holds(&stored)) {
            return Ok(None);
        }
        each(at, data).map(|()| Some(end))
    }

    /// The checksum after `len` bytes of data, as libmcrypt 2.5.8's `ncfb` miswrites it.
    ///
    /// If the data ends inside a block, that library goes on with a register that is only partly new.
    /// The data is sound, but `mcrypt` itself then reports a wrong checksum.
    fn miswritten(&self, len: u64, stored: &[u8]) -> Result<Option<Buffer>> {
        let odd = (len % 16) as usize;
        let Some(iv) = self.header.iv.filter(|_| self.header.mode == "ncfb" && odd > 0) else {
            return Ok(None);
        };
        let read = |at: u64, len| fetch(&self.source, self.header.start + at, len, "its checksum");
        let last_block = len - odd as u64;
        let mut register = if last_block == 0 { iv } else { field(&read(last_block - 16, 16)?, 0) };
        register[..odd].copy_from_slice(&read(last_block, odd)?);
        let (ciphertext, mut checksum) = (read(len, stored.len())?, Buffer::from(stored));
        for (at, fed_back) in (16 - odd..stored.len()).step_by(16).zip(ciphertext.chunks(16)) {
            let block = at..stored.len().min(at + 16);
            checksum[block.clone()].copy_from_slice(&ciphertext[block.clone()]);
            // The library takes the checksum 16 bytes at a time. For a shorter last piece, it uses the
            // register without encrypting it.
            if fed_back.len() < 16 {
                register[odd..].copy_from_slice(&fed_back[..16 - odd]);
                checksum[block].iter_mut().zip(register).for_each(|(byte, mask)| *byte ^= mask);
                break;
            }
            self.cipher.start(Some(&register), true)?.apply(&mut checksum[block])?;
            register[16 - odd..].iter_mut().zip(fed_back).for_each(|(byte, new)| *byte = *new);
        }
        Ok(Some(checksum))
    }
}
