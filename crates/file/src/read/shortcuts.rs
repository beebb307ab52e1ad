//! Two quicker ways through a record. If either meets damage it does nothing, and an ordinary read then
//! says what is wrong.

use std::sync::Arc;

use super::Reader;
use super::recent::Record;
use crate::format::Salt;
use crate::format::layout::{DATA, PREFIX, SEGMENT, TAG, span};
use crate::format::overlay::Origin;
use crate::format::record::{prefix, salt_of};
use crate::format::record_id::RecordId;
use crate::{Result, Source};

/// A read of at most so many bytes of one record decrypts only those, if the suite allows.
const SMALL: usize = DATA / 2;
/// A read of more is better spread over threads.
const MOST_IN_PLACE: usize = 4 * DATA;

impl<S: Source> Reader<S> {
    fn listed_salt(&self, n: u64) -> Result<Salt> {
        Ok(self.index(n / SEGMENT)?[(n % SEGMENT) as usize])
    }

    /// Proves record `n` without decrypting it, if a read of `len` bytes gains by that.
    pub(super) fn check_for_small_read(&self, n: u64, len: usize) -> Result<Option<Arc<Record>>> {
        let layout = self.root.layout;
        if len > SMALL || layout.data_len(n) <= SMALL || !self.file.can_check() {
            return Ok(None);
        }
        let (salt, bytes) = (self.listed_salt(n)?, layout.data(n..n + 1));
        if self.file.is_hole(&salt) {
            return Ok(None);
        }
        let mut record = self.records.spare_bytes(span(&bytes));
        self.source.read_range(bytes.start, &mut record)?;
        let checked =
            (salt_of(&record) == salt).then(|| self.file.check(RecordId::Data(n), record));
        let record = checked.flatten().map(|checked| Arc::new(Record::Checked(checked.into())));
        Ok(record.inspect(|record| self.records.put(n, record.clone())))
    }

    /// Fetches whole records straight into `buffer`, opens them there, and returns how much that was.
    pub(super) fn read_in_place(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        if !self.is_near || !offset.is_multiple_of(DATA as u64) || buffer.len() > MOST_IN_PLACE {
            return Ok(0);
        }
        let mut done = 0;
        for (n, body) in (offset / DATA as u64..).zip(buffer.chunks_exact_mut(DATA)) {
            let plaintext = n * DATA as u64..(n + 1) * DATA as u64;
            let mut pieces = self.overlay.iter().flat_map(|log| log.pieces(plaintext.clone()));
            if !pieces.all(|(_, origin)| matches!(origin, Origin::Base)) {
                break;
            }
            if self.file.is_hole(&self.listed_salt(n)?) {
                break;
            }
            let (which, at) = (RecordId::Data(n), self.root.layout.data(n..n + 1).start);
            let (mut start, mut tag) = ([0; PREFIX], [0; TAG]);
            // The body comes first, so that the disk is asked once for nearly all of the record.
            self.source.read_range(at + PREFIX as u64, body)?;
            self.source.read_range(at, &mut start)?;
            self.source.read_range(at + (PREFIX + DATA) as u64, &mut tag)?;
            if start != prefix(which, DATA, &self.listed_salt(n)?)
                || !self.file.open_apart(which, &start, body, &mut tag)
            {
                break;
            }
            done += DATA;
        }
        Ok(done)
    }
}
