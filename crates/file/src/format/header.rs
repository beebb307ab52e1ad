//! The header: what kind of file this is, and the slots that wrap its key.

use std::io::Read;

use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::keys::{Keys, context_hash};
use super::layout::SECTOR;
use super::slot::{self, NewSlots, Slots};
use super::{MAGIC, bytes_apart, field, random, sniff};
use bestiary_base::buffer::read_fully;
use bestiary_base::{Cause, Diagnosis};

use crate::credential::{Keyring, random_secret};
use crate::{Error, ErrorKind, Result, Suite};

pub(crate) const FORMAT_VERSION: u16 = 1;

/// Names the journal of an update in progress, or a log. It is zero in a finished file.
pub(crate) type TransactionId = [u8; 16];
pub(crate) const TRANSACTION_AT: usize = 40;

pub(crate) const SLOTS_AT: usize = 56;
/// The HMAC and the checksum.
pub(crate) const TRAILER: usize = 64;
pub(crate) const MAX_LEN: usize = 1 << 20;
const HAS_CONTEXT: u32 = 1;
const HAS_HOLES: u32 = 2;

#[derive(Clone)]
pub(crate) struct Header {
    pub(crate) suite: Suite,
    pub(crate) has_context: bool,
    /// Whether a salt of zeros stands for a hole.
    pub(crate) has_holes: bool,
    pub(crate) file_id: [u8; 16],
    pub(crate) slots: Slots,
    /// Where the padding begins.
    pub(crate) slots_end: usize,
    /// As found. It is not in `bytes`, since neither the HMAC nor the checksum covers it.
    pub(crate) transaction: TransactionId,
    bytes: Vec<u8>,
}

fn damaged(fault: impl std::fmt::Display) -> Error {
    Error::damaged(format!("the header is damaged: {fault}"))
}

fn unsupported(what: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Unsupported,
        format!("the file {what}, which this bestiary does not know"),
    )
    .with_hint("it was made by a newer bestiary: upgrade to open it")
}

pub(crate) fn checksum_hasher() -> Sha256 {
    Sha256::new_with_prefix(b"bestiary v1 header checksum\0")
}

fn checksum(covered: &[u8]) -> [u8; 32] {
    checksum_hasher().chain_update(covered).finalize().into()
}

/// A header's bytes, of which only the magic, the version and the length have been checked.
pub(crate) struct Unchecked {
    bytes: Vec<u8>,
    transaction: TransactionId,
}

impl Unchecked {
    /// Reads the header and not a byte more, the usual 4 KiB in one go.
    pub(crate) fn read(input: &mut (impl Read + ?Sized)) -> Result<Self> {
        let mut bytes = vec![0; SECTOR as usize];
        let read = read_fully(input, &mut bytes)?;
        if !bytes[..read].starts_with(&MAGIC) {
            let is_near = read == bytes.len() && bytes_apart(&bytes[..MAGIC.len()], &MAGIC) == 1;
            return Err(sniff::explain(&bytes[..read]).repairable_if(is_near));
        }
        match u16::from_le_bytes(field(&bytes, 8)) {
            _ if read < 10 => {}
            FORMAT_VERSION => {}
            0 => return Err(damaged("its format version is 0").repairable()),
            version => {
                // Rot in this field looks just like a newer format.
                let is_near =
                    bytes_apart(&version.to_le_bytes(), &FORMAT_VERSION.to_le_bytes()) == 1;
                return Err(unsupported(format!("has the newer format version {version}"))
                    .repairable_if(is_near));
            }
        }
        if read < bytes.len() {
            return Err(Error::cut_short(read as u64, "inside its header"));
        }
        let len = u32::from_le_bytes(field(&bytes, 16)) as usize;
        if len == 0 || len > MAX_LEN || !len.is_multiple_of(SECTOR as usize) {
            return Err(damaged(format!(
                "its length is {len}, not a multiple of 4 KiB up to 1 MiB"
            ))
            .repairable());
        }
        bytes.resize(len, 0);
        let read = read + read_fully(input, &mut bytes[read..])?;
        if read < len {
            return Err(Error::cut_short(read as u64, "inside its header").repairable());
        }
        Ok(Self::of(bytes))
    }

    pub(crate) fn of(mut bytes: Vec<u8>) -> Self {
        let transaction = field(&bytes, TRANSACTION_AT);
        bytes[TRANSACTION_AT..SLOTS_AT].fill(0);
        Self { bytes, transaction }
    }

    pub(crate) fn with_new_checksum(mut self) -> Self {
        self.bytes.truncate(self.bytes.len() - 32);
        self.bytes.extend(checksum(&self.bytes));
        self
    }

    /// The unkeyed checksum, which tells damage from a wrong key.
    pub(crate) fn check(&self) -> Result<()> {
        let (covered, stored) = self.bytes.split_at(self.bytes.len() - 32);
        if checksum(covered) == stored {
            return Ok(());
        }
        Err(damaged(format!("the checksum of bytes 0 to {} does not hold", self.bytes.len() - 1))
            .repairable())
    }

    pub(crate) fn parse(self) -> Result<Header> {
        let Self { bytes, transaction } = self;
        let suite = u16::from_le_bytes(field(&bytes, 10));
        let suite =
            Suite::from_id(suite).ok_or_else(|| unsupported(format!("uses suite {suite}")))?;
        let flags = u32::from_le_bytes(field(&bytes, 12));
        if flags & !(HAS_CONTEXT | HAS_HOLES) != 0 {
            return Err(unsupported(format!("has the flags {flags:#x}")));
        }
        let count = u32::from_le_bytes(field(&bytes, 20)) as usize;
        let mut rest = &bytes[SLOTS_AT..bytes.len() - TRAILER];
        let slots = Slots::parse(count, &mut rest).map_err(damaged)?;
        Ok(Header {
            suite,
            has_context: flags & HAS_CONTEXT != 0,
            has_holes: flags & HAS_HOLES != 0,
            file_id: field(&bytes, 24),
            slots,
            slots_end: bytes.len() - TRAILER - rest.len(),
            transaction,
            bytes,
        })
    }
}

impl Header {
    /// A new file's header and keys.
    pub(crate) fn create(suite: Suite, new: &NewSlots<'_>) -> Result<(Self, Keys)> {
        let file_id = new.keyring.file_id.map_or_else(random, Ok)?;
        let context = new.keyring.context.as_deref();
        let keys = Keys::new(random_secret()?, &file_id, suite, context_hash(context));
        let mut slots = Slots::default();
        slots.add(new, &keys, &file_id)?;
        let has_context = context.is_some();
        let empty = Self {
            suite,
            has_context,
            has_holes: false,
            file_id,
            slots: Slots::default(),
            slots_end: SLOTS_AT,
            transaction: [0; 16],
            bytes: Vec::new(),
        };
        Ok((empty.with_slots(slots, &keys)?, keys))
    }

    /// The same header with other slots. It grows if they need it to, and never shrinks.
    pub(crate) fn with_slots(&self, slots: Slots, keys: &Keys) -> Result<Self> {
        let (count, encoded) = slots.encode()?;
        let slots_end = SLOTS_AT + encoded.len();
        let len = (slots_end + TRAILER).next_multiple_of(SECTOR as usize).max(self.bytes.len());
        if len > MAX_LEN {
            return Err(Error::new(ErrorKind::Limit, "the slots do not fit in a header of 1 MiB"));
        }
        let flags =
            u32::from(self.has_context) * HAS_CONTEXT + u32::from(self.has_holes) * HAS_HOLES;
        let fields: [&[u8]; 9] = [
            &MAGIC,
            &FORMAT_VERSION.to_le_bytes(),
            &self.suite.id().to_le_bytes(),
            &flags.to_le_bytes(),
            &(len as u32).to_le_bytes(),
            &count.to_le_bytes(),
            &self.file_id,
            &TransactionId::default(),
            &encoded,
        ];
        let mut bytes = fields.concat();
        bytes.resize(len - TRAILER, 0);
        bytes.extend(keys.header_mac(&bytes));
        bytes.extend(checksum(&bytes));
        Ok(Self { slots, slots_end, bytes, ..*self })
    }

    /// Reads and checks a header, whatever its transaction id.
    pub(crate) fn read(input: &mut (impl Read + ?Sized)) -> Result<Self> {
        let unchecked = Unchecked::read(input)?;
        unchecked.check()?;
        unchecked.parse()
    }

    /// Refuses a file in mid-update.
    pub(crate) fn finished(self) -> Result<Self> {
        if self.transaction == [0; 16] {
            return Ok(self);
        }
        let id = hex::encode(self.transaction);
        let message = format!(
            "an update of this file was interrupted, and its journal or log (id {id}) is not at hand"
        );
        Err(Error::new(ErrorKind::Interrupted, message)
            .with_hint(
                "it is where the file was then, named after the file or that id; put it beside the \
                 file as NAME.bestiary-journal or NAME.bestiary-log, and open the file by its name",
            )
            .repairable())
    }

    /// The header as stored in a finished file.
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The header as stored during the update that has this id.
    pub(crate) fn bytes_with_id(&self, id: &TransactionId) -> Vec<u8> {
        let mut bytes = self.bytes.clone();
        bytes[TRANSACTION_AT..SLOTS_AT].copy_from_slice(id);
        bytes
    }

    pub(crate) fn len(&self) -> u64 {
        self.bytes.len() as u64
    }

    pub(crate) fn mac(&self) -> [u8; 32] {
        field(&self.bytes, self.bytes.len() - TRAILER)
    }

    /// Finds the file's keys, and checks the header with them.
    pub(crate) fn unlock(&self, keyring: &Keyring) -> Result<Keys> {
        let keys = self.unlock_unverified(keyring)?;
        self.verify(&keys).map(|()| keys)
    }

    pub(super) fn unlock_unverified(&self, keyring: &Keyring) -> Result<Keys> {
        if keyring.file_id.is_some_and(|expected| expected != self.file_id) {
            return Err(Error::damaged(
                "it has been swapped: another file's content is in its place",
            ));
        }
        match (self.has_context, keyring.context.is_some()) {
            (true, false) => {
                Err(Error::new(ErrorKind::WrongKey, "the file has a context, and none was given")
                    .caused_by(Cause::MissingContext))
            }
            (false, true) => {
                Err(Error::new(ErrorKind::WrongKey, "a context was given, and the file has none"))
            }
            _ => {
                let file_key = slot::open(&self.slots.numbered, &self.file_id, keyring)?;
                Ok(Keys::new(
                    file_key,
                    &self.file_id,
                    self.suite,
                    context_hash(keyring.context.as_deref()),
                ))
            }
        }
    }

    pub(super) fn verify(&self, keys: &Keys) -> Result<()> {
        if keys.header_mac(&self.bytes[..self.bytes.len() - TRAILER]).ct_eq(&self.mac()).into() {
            Ok(())
        } else if self.has_context {
            // A wrong context and a forged header look the same, and the first is far likelier.
            Err(Error::new(
                ErrorKind::WrongKey,
                "the credential is right, but the context is not this file's",
            ))
        } else {
            Err(Error::damaged("the header has been altered: its HMAC does not hold"))
        }
    }
}
