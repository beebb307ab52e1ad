//! One file made or read by many processes, each with some of its segments.

use std::io::{Read, Write};
use std::ops::Range;
use std::sync::Arc;

use zeroize::Zeroizing;

use crate::credential::Secret;
use crate::format::header::Header;
use crate::format::keys::Keys;
use crate::format::layout::{DATA, Layout, SEGMENT, check_len, push_merged};
use crate::format::record::{Unlocked, root_body};
use crate::format::record_id::RecordId;
use crate::format::{field, random};
use crate::stream::encrypt::Segments;
use crate::{Error, Options, Reader, Result, Slot, Source, VersionId, opaque};

/// The plaintext in a full segment.
pub const SEGMENT_LEN: u64 = SEGMENT * DATA as u64;

/// The verdict on a file, from the gaps that its workers found, in order.
pub fn check_gaps(gaps: impl IntoIterator<Item = Range<u64>>) -> Result<()> {
    let mut merged = Vec::new();
    gaps.into_iter().for_each(|gap| push_merged(&mut merged, gap));
    let ranges =
        Vec::from_iter(merged.iter().map(|gap| format!("{} to {}", gap.start, gap.end - 1)));
    if ranges.is_empty() {
        return Ok(());
    }
    Err(Error::damaged(format!("the plaintext is damaged in bytes {}", ranges.join(", "))))
}

/// A file's header and its file key, in a form that can be sent to a worker.
pub struct SharedFile(Arc<Unlocked>);
opaque!(SharedFile);

impl SharedFile {
    /// Starts a new file.
    pub fn create(options: &Options) -> Result<Self> {
        options.new_file().map(|file| Self(file.into()))
    }

    /// Shares a file that is open.
    pub fn of<S>(reader: &Reader<S>) -> Self {
        Self(reader.file.clone())
    }

    /// **Holds the file key.**
    pub fn export(&self) -> Zeroizing<Vec<u8>> {
        Zeroizing::new(
            [&self.0.keys.file_key()[..], &self.0.keys.context_hash, self.header()].concat(),
        )
    }

    /// The inverse of [`export`](Self::export).
    pub fn import(bytes: &[u8]) -> Result<Self> {
        let header = Header::read(&mut bytes.get(64..).unwrap_or_default())?;
        let keys = Keys::new(
            Secret::new(field(bytes, 0)),
            &header.file_id,
            header.suite,
            field(bytes, 32),
        );
        Unlocked::new(header, keys.into()).map(|file| Self(file.into()))
    }

    /// As [`Reader::slots`].
    pub fn slots(&self) -> &[Slot] {
        &self.0.header.slots.numbered
    }

    /// As [`Reader::slots_opened_by`], for a caller that has let go of the reader and so of its lock.
    pub fn slots_opened_by(&self, options: &Options) -> Vec<usize> {
        self.0.slots_opened_by(&options.keyring)
    }

    /// The bytes that go before the first segment.
    pub fn header(&self) -> &[u8] {
        self.0.header.bytes()
    }

    /// The size of a file with this header and `len` bytes of plaintext.
    pub fn size(&self, len: u64) -> Result<u64> {
        Ok(Layout { header_len: self.0.header.len(), len: check_len(Some(len))? }.size())
    }

    /// Encrypts `input` as the segments from `first` on, and returns the salts of their indexes.
    /// Unless it is the end of the file, it must be whole segments.
    pub fn seal(
        &self,
        first: u64,
        input: impl Read + Send,
        output: impl Write + Send,
        options: &Options,
    ) -> Result<Vec<u8>> {
        Ok(Segments::new(self.0.clone(), first, output)?
            .encrypt(input, None, &options.work)?
            .concat())
    }

    /// The root that goes after the last segment, given all the salts in order, and the file's version.
    pub fn root(&self, len: u64, salts: &[u8]) -> Result<(Vec<u8>, VersionId)> {
        let layout = Layout { header_len: self.0.header.len(), len: check_len(Some(len))? };
        if salts.len() as u64 != 16 * layout.segments() {
            return Err(Error::invalid("the salts are not those of a file of this length"));
        }
        let salt = random()?;
        Ok((
            self.0.seal(RecordId::Root, salt, &root_body(len, salts.as_chunks().0))?,
            self.0.version(&salt),
        ))
    }

    /// Opens the file in `source` without a credential.
    pub fn open<S: Source>(&self, source: S, options: &Options) -> Result<Reader<S>> {
        Reader::unlocked(source, self.0.clone(), &options.work)?.expecting(options)
    }
}
