//! Mending the root, the indexes and the starts of data records. The proof is always a tag.

use std::ops::Range;

use bestiary_base::Diagnosis;
use zeroize::Zeroizing;

use crate::format::layout::{DATA, Layout, OVERHEAD, PREFIX, SEGMENT, TAG, span};
use crate::format::record::{Unlocked, prefix, root_body, salt_of};
use crate::format::record_id::RecordId;
use crate::format::{Salt, bytes_apart};
use crate::patches::Patched;
use crate::read::Root;
use crate::source::fetch;
use crate::work::Work;
use crate::{Error, ErrorKind, Result};

/// Finds and proves the mends for one file.
pub(super) struct Mender<'a> {
    pub(super) source: Patched,
    /// What has been patched, in words.
    pub(super) mended: Vec<String>,
    file: &'a Unlocked,
    layout: Layout,
    work: &'a Work,
}

impl<'a> Mender<'a> {
    pub(super) fn new(source: Patched, file: &'a Unlocked, layout: Layout, work: &'a Work) -> Self {
        Self { source, mended: Vec::new(), file, layout, work }
    }

    /// Nothing lists the root's salt, so if that is the damage it has to be searched for.
    pub(super) fn root(&mut self) -> Result<Root> {
        let (layout, bytes) = (self.layout, self.layout.root());
        let found = salt_of(&fetch(&self.source, layout.root_prefix())?);
        let index_starts = (0..layout.segments()).map(|segment| layout.index(segment).start);
        let mut is_sound = self.with_salt(RecordId::Root, &bytes, found)?
            || self.sealed_again(
                RecordId::Root,
                &bytes,
                found,
                &root_body(layout.len, &self.salts_at(index_starts)?),
            )?;
        let mut changes = (0..found.len()).flat_map(|at| (1..=255).map(move |change| (at, change)));
        while let Some((at, change)) = changes.next().filter(|_| !is_sound) {
            let mut salt = found;
            salt[at] ^= change;
            is_sound = self.with_salt(RecordId::Root, &bytes, salt)?;
        }
        Root::read(&self.source, layout.size(), self.file).map_err(Error::beyond_repair)
    }

    pub(super) fn indexes(&mut self, root: &Root) -> Result<()> {
        let layout = self.layout;
        for (segment, &salt) in
            (0..).zip(&root.index_salts).filter(|(_, salt)| !self.file.is_hole(salt))
        {
            let (which, bytes) = (RecordId::Index(segment), layout.index(segment));
            if !self.with_salt(which, &bytes, salt)? {
                let salts =
                    self.salts_at(layout.records_of(segment).map(|n| layout.data(n..n + 1).start))?;
                self.sealed_again(which, &bytes, salt, salts.as_flattened())?;
            }
        }
        Ok(())
    }

    /// Tries the records in some ranges of plaintext, and returns whether any was mended.
    pub(super) fn data(&mut self, root: &Root, gaps: &[Range<u64>]) -> Result<bool> {
        let (before, mut index) = (self.mended.len(), (u64::MAX, None));
        for n in gaps.iter().flat_map(|gap| gap.start / DATA as u64..gap.end.div_ceil(DATA as u64))
        {
            if index.0 != n / SEGMENT {
                index = match root.index(&self.source, self.file, n / SEGMENT) {
                    Err(error) if error.kind() == ErrorKind::Io => return Err(error),
                    salts => (n / SEGMENT, salts.ok()),
                };
            }
            if let Some(salts) = &index.1 {
                self.with_salt(
                    RecordId::Data(n),
                    &self.layout.data(n..n + 1),
                    salts[(n % SEGMENT) as usize],
                )?;
            }
        }
        Ok(self.mended.len() > before)
    }

    /// The salts of the records that start at these offsets.
    fn salts_at(&self, starts: impl Iterator<Item = u64>) -> Result<Vec<Salt>> {
        starts.map(|at| Ok(salt_of(&fetch(&self.source, at..at + PREFIX as u64)?))).collect()
    }

    /// Whether a record's tag holds with this salt, and with the kind and length that its place gives it.
    /// If so, those are patched in.
    fn with_salt(&mut self, which: RecordId, bytes: &Range<u64>, salt: Salt) -> Result<bool> {
        self.work.report(0, None)?;
        let mut record = Zeroizing::new(fetch(&self.source, bytes.clone())?);
        let right = prefix(which, span(bytes) - OVERHEAD, &salt);
        let was_right = record.starts_with(&right);
        record[..PREFIX].copy_from_slice(&right);
        let holds = self.file.open_one(which, bytes.start, &mut record).is_ok();
        if holds && !was_right {
            self.source.patch(bytes.start, right.into());
            self.mended.push(which.to_string());
        }
        Ok(holds)
    }

    /// Seals `body` under the record's old salt, and patches that in if the record's tag agrees.
    ///
    /// The ciphertext would be no proof. The body is public, so anyone can edit the ciphertext to list an
    /// older record. Tagging that would bless a rollback, and reuse a nonce with another message. So what
    /// is sealed here is wiped unseen, unless the tag shows that it is what was there before.
    fn sealed_again(
        &mut self,
        which: RecordId,
        bytes: &Range<u64>,
        salt: Salt,
        body: &[u8],
    ) -> Result<bool> {
        let record = Zeroizing::new(self.file.seal(which, salt, body)?);
        let surviving = fetch(&self.source, bytes.end - TAG as u64..bytes.end)?;
        let is_proved = bytes_apart(&record[record.len() - TAG..], &surviving) <= 1;
        if is_proved {
            self.source.patch(bytes.start, record.to_vec());
            self.mended.push(which.to_string());
        }
        Ok(is_proved)
    }
}
