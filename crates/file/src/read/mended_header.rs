//! Finds the header that a damaged one was, by trying changes against its checksum.

use std::sync::OnceLock;

use bestiary_base::Diagnosis;
use bestiary_base::pipeline;
use sha2::Digest;

use crate::credential::Keyring;
use crate::format::header::{
    FORMAT_VERSION, Header, MAX_LEN, SLOTS_AT, TRAILER, TRANSACTION_AT, Unchecked, checksum_hasher,
};
use crate::format::layout::SECTOR;
use crate::format::record::Unlocked;
use crate::format::{MAGIC, bytes_apart, field};
use crate::source::{Section, fetch};
use crate::work::Work;
use crate::{Error, ErrorKind, Result, Source};

/// The longest header in which every change of one byte is tried. The work grows with the square of
/// the length, and is about a minute here.
const ANY_BYTE: usize = 32 << 10;
/// The longest in which every change of one bit is tried.
const ANY_BIT: usize = 128 << 10;

/// The best reading of a header that may be damaged.
pub(crate) struct MendedHeader {
    pub(crate) header: Header,
    /// What was wrong with it as found.
    pub(crate) damage: Option<Error>,
    /// The search failed, and this is the header as found, with a new checksum.
    is_guess: bool,
}

impl MendedHeader {
    pub(crate) fn of(source: &(impl Source + ?Sized), work: &Work) -> Result<Self> {
        let size = source.size()?;
        let (as_found, damage) = match Unchecked::read(&mut Section(source, 0..size)) {
            Ok(found) => match found.check() {
                Ok(()) => {
                    return Ok(Self { header: found.parse()?, damage: None, is_guess: false });
                }
                Err(damage) => (Some(found), damage),
            },
            Err(error) if error.kind() == ErrorKind::Io => return Err(error),
            Err(damage) => (None, damage),
        };
        if let Some(bytes) = search(&fetch(source, 0..size.min(MAX_LEN as u64))?, work)? {
            let damage = Some(Error::damaged("the header is damaged").repairable());
            return Ok(Self {
                header: Header::read(&mut &bytes[..]).map_err(Error::beyond_repair)?,
                damage,
                is_guess: false,
            });
        }
        let damage = damage.beyond_repair();
        match as_found.map(|found| found.with_new_checksum().parse()) {
            Some(Ok(header)) => Ok(Self { header, damage: Some(damage), is_guess: true }),
            _ => Err(damage),
        }
    }

    /// Opens the header, which fails unless its HMAC holds.
    pub(crate) fn unlock(&self, keyring: &Keyring) -> Result<Unlocked> {
        Unlocked::open(self.header.clone(), keyring).map_err(|error| self.blame(error))
    }

    /// Opens a header that is still damaged, if one of its slots is not.
    pub(crate) fn unlock_unproven(&self, keyring: &Keyring) -> Result<Unlocked> {
        Unlocked::unproven(self.header.clone(), keyring).map_err(|error| self.blame(error))
    }

    pub(crate) fn is_guess(&self) -> bool {
        self.is_guess
    }

    /// While the header is damaged, that is the likelier reason why it does not open.
    fn blame(&self, error: Error) -> Error {
        match &self.damage {
            Some(damage) if self.is_guess && error.kind() != ErrorKind::Io => damage.repeat(),
            _ => error,
        }
    }
}

/// A header whose checksum holds, near to the one at the front of `start`. It has the same transaction
/// id, which the checksum does not cover.
fn search(start: &[u8], work: &Work) -> Result<Option<Vec<u8>>> {
    if start.len() < SECTOR as usize {
        return Ok(None);
    }
    let declared: [u8; 4] = field(start, 16);
    let lengths = (SECTOR as usize..=start.len()).step_by(SECTOR as usize);
    let mut as_declared = None;
    let mut found = None;
    for len in lengths.filter(|&len| bytes_apart(&(len as u32).to_le_bytes(), &declared) <= 1) {
        let mut bytes = start[..len].to_vec();
        bytes[..8].copy_from_slice(&MAGIC);
        bytes[8..10].copy_from_slice(&FORMAT_VERSION.to_le_bytes());
        bytes[16..20].copy_from_slice(&(len as u32).to_le_bytes());
        bytes[TRANSACTION_AT..SLOTS_AT].fill(0);
        found = found.or_else(|| with_checksum_mended(bytes.clone()));
        if bytes[16..20] == declared {
            as_declared = Some(bytes);
        }
    }
    // The long search is only for what looks like one of our files.
    if let Some(bytes) =
        as_declared.filter(|_| found.is_none() && bytes_apart(&start[..8], &MAGIC) <= 1)
    {
        found = with_a_byte_changed(bytes, work)?;
    }
    Ok(found.map(|mut bytes| {
        bytes[TRANSACTION_AT..SLOTS_AT].copy_from_slice(&start[TRANSACTION_AT..SLOTS_AT]);
        bytes
    }))
}

/// The header, if its checksum holds in all bytes but one at most.
fn with_checksum_mended(mut bytes: Vec<u8>) -> Option<Vec<u8>> {
    let (covered, stored) = bytes.split_last_chunk_mut::<32>()?;
    let computed: [u8; 32] = checksum_hasher().chain_update(covered).finalize().into();
    let is_near = bytes_apart(&computed, stored) <= 1;
    *stored = computed;
    is_near.then_some(bytes)
}

fn with_a_byte_changed(mut bytes: Vec<u8>, work: &Work) -> Result<Option<Vec<u8>>> {
    let (len, padding_end) = (bytes.len(), bytes.len() - TRAILER);
    let (covered, stored) = bytes.split_at(len - 32);
    // The slots are followed by zeros, so damage among those is the last byte that is not zero. Damage
    // to a slot lies before that byte, unless it has turned the end of the last slot to zeros.
    let last_in_use = covered[..padding_end].iter().rposition(|&byte| byte != 0).unwrap_or(0);
    let slots_end = Unchecked::of(bytes.clone()).parse().map_or(0, |header| header.slots_end);
    let places = (0..slots_end.max(last_in_use + 1)).chain(padding_end..len - 32);

    // Rot most often flips one bit, so those changes go first. Each is a place and what to XOR into it.
    let bits =
        Vec::from_iter((1..=255u8).filter(|change| change.is_power_of_two() && len <= ANY_BIT));
    let rest =
        Vec::from_iter((1..=255u8).filter(|change| !change.is_power_of_two() && len <= ANY_BYTE));
    let to_zero = [covered[last_in_use]];
    let rounds = [&bits, &rest].into_iter().filter(|changes| !changes.is_empty());
    let mut trials = [(last_in_use, &to_zero[..])]
        .into_iter()
        .chain(rounds.flat_map(|changes| places.clone().map(move |at| (at, &changes[..]))));

    let found = OnceLock::new();
    pipeline::run(
        work.threads,
        |trial: &mut (usize, &[u8])| {
            Ok(trials.next().filter(|_| found.get().is_none()).map(|next| *trial = next).is_some())
        },
        |&mut (at, changes)| {
            let before = checksum_hasher().chain_update(&covered[..at]);
            for &change in changes {
                let hasher = before.clone().chain_update([covered[at] ^ change]);
                if hasher.chain_update(&covered[at + 1..]).finalize()[..] == *stored {
                    found.get_or_init(|| (at, change));
                }
            }
            Ok(())
        },
        |_| work.report(0, None),
    )?;
    Ok(found.into_inner().map(|(at, change)| {
        bytes[at] ^= change;
        bytes
    }))
}
