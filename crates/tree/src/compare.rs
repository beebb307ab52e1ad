//! Reading a plain file, and comparing it with an encrypted one record by record.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bestiary_base::buffer::Buffer;
use bestiary_base::{Error, ErrorKind, Result};
use bestiary_disk::{Access, File, Kind, Output, Place, time};
use bestiary_file::{
    DATA, Editor, EditorExt, Options, OptionsExt, Reader, ReaderExt, Section, Sparse, VersionId,
    Work, encrypt_sparse, open_editor,
};

use crate::attributes::Attributes;
use crate::summary::Change;

/// How much is compared at a time: enough records to keep several cores busy.
const PIECE: usize = 64 * DATA;

fn changed() -> Error {
    io::Error::other("the plain file changed while it was read, so its copy was left as it was")
        .into()
}

/// A plain file, and its state when it was opened.
pub(crate) struct Plain {
    file: File,
    pub(crate) attributes: Attributes,
}

impl Plain {
    pub(crate) fn open(place: &Place) -> Result<Self> {
        let file = place.open(Access::Read)?;
        let attributes = Attributes::from(file.status()?);
        if attributes.kind == Kind::File { Ok(Self { file, attributes }) } else { Err(changed()) }
    }

    /// Opens it to be copied.
    pub(crate) fn open_settled(place: &Place) -> Result<Self> {
        Self::open(place).inspect(Self::wait_for_next_tick)
    }

    /// Waits until a change to the file would give it another time. A file system's clock moves in
    /// ticks, and a second change within one tick would otherwise never be noticed.
    fn wait_for_next_tick(&self) {
        let modified = self.attributes.modified;
        let is_coarse = modified.duration_since(UNIX_EPOCH).is_ok_and(|t| t.subsec_nanos() == 0);
        let tick = Duration::from_millis(if is_coarse { 2020 } else { 20 });
        if let Ok(age) = SystemTime::now().duration_since(modified) {
            std::thread::sleep(tick.saturating_sub(age));
        }
    }

    /// Fails if what has been read may be a mixture of two versions.
    pub(crate) fn check_unchanged(&self) -> Result<()> {
        let now = Attributes::from(self.file.status()?);
        let is_same = (now.len, now.modified) == (self.attributes.len, self.attributes.modified);
        if is_same { Ok(()) } else { Err(changed()) }
    }

    pub(crate) fn encrypt(&self, output: &mut Output, options: &Options) -> Result<VersionId> {
        let encrypted = encrypt_sparse(self, output, options);
        self.check_unchanged().and(encrypted)
    }

    /// Hands `each` the pieces of the file and their offsets, for as long as it returns true. Those that lie in a hole,
    /// and also in one of `theirs`, are passed over.
    fn all_pieces(
        &self,
        theirs: &[Range<u64>],
        work: &Work,
        mut each: impl FnMut(u64, &[u8]) -> Result<bool>,
    ) -> Result<bool> {
        let mut piece = Buffer::default();
        let (len, mut at) = (self.attributes.len, 0);
        let ours =
            Vec::from_iter((!theirs.is_empty()).then(|| self.hole_ranges()).into_iter().flatten());
        while at < len {
            // Whole records are skipped, since that is what a hole is made of.
            let [ours, theirs] = [&ours[..], theirs].map(|holes| next_hole(holes, at, len));
            let hole = ours.start.max(theirs.start)..ours.end.min(theirs.end);
            if hole.start == at && !hole.is_empty() {
                at = hole.end;
                continue;
            }
            let stop = if hole.start > at { hole.start } else { len };
            piece.resize((stop - at).min(PIECE as u64) as usize);
            let read = self.file.read_range(at, &mut piece);
            read.or_else(|error| self.check_unchanged().and(Err(error.into())))?;
            if !each(at, &piece)? {
                return Ok(false);
            }
            at += piece.len() as u64;
            work.report(at, None)?;
        }
        self.check_unchanged().map(|()| true)
    }

    /// Whether `reader` holds the same bytes.
    pub(crate) fn matches(&self, reader: &Reader, work: &Work) -> Result<bool> {
        let mut stored = Buffer::default();
        Ok(reader.len() == self.attributes.len
            && self.all_pieces(&Vec::from_iter(reader.holes(0)), work, |at, piece| {
                stored.resize(piece.len());
                reader.read_at(at, &mut stored).map(|_| *stored == *piece)
            })?)
    }

    /// Makes an encrypted file match it, in place. Returns what that changed, the new version, and the file, still
    /// locked, for the caller to give it its time.
    pub(crate) fn update(
        &self,
        stored: &Place,
        options: &Options,
    ) -> Result<(Option<Change>, VersionId, File)> {
        let mut editor = open_editor(stored, options)?;
        // All of the file is read, and as a rule little of it is journalled.
        editor.be_frugal();
        editor.allow_holes();
        let (old_version, old_time) = (editor.version(), stored.status()?.modified);
        let change = self.write_differences(&mut editor, options.work())?;
        if change.is_some() {
            // A copy that is taken in mid-commit must not have the time that the file ends with.
            time::wait_out_second(self.attributes.modified);
        }
        match editor.commit() {
            Ok(version) => Ok((change, version, editor.into_file())),
            // The commit has been undone. With a later time, the file would pass for newer work.
            Err(error) if editor.rollback().is_ok() && editor.version() == old_version => {
                drop(editor.into_file().set_modified(old_time));
                Err(error)
            }
            Err(error) => Err(error),
        }
    }

    /// Writes into `editor` each record that differs or is damaged, and commits nothing.
    fn write_differences(&self, editor: &mut Editor, work: &Work) -> Result<Option<Change>> {
        let (old_len, len, mut stored) = (editor.len(), self.attributes.len, Buffer::default());
        let (mut differs, mut is_damaged) = (old_len != len, false);
        editor.seek(SeekFrom::End(0))?;
        let mut holes = Vec::from_iter(editor.hole_ranges());
        if len > old_len {
            let unstored: u64 = self
                .hole_ranges()
                .map(|hole| hole.end.saturating_sub(hole.start.max(old_len)))
                .sum();
            editor.check_room_to_write((len - old_len).saturating_sub(unstored))?;
            holes.push(old_len..len);
        }
        self.all_pieces(&holes, work, |start, piece| {
            stored.resize(old_len.saturating_sub(start).min(piece.len() as u64) as usize);
            let is_sound = read_unless_damaged(editor, start, &mut stored)?;
            for (within, record) in (0..).step_by(DATA).zip(piece.chunks(DATA)) {
                let (at, held) = (start + within as u64, stored.len());
                let old = &mut stored[within.min(held)..(within + record.len()).min(held)];
                let is_readable = is_sound || read_unless_damaged(editor, at, old)?;
                if is_readable && old == record {
                    continue;
                }
                (differs, is_damaged) = (true, is_damaged || !is_readable);
                // A damaged record can only be replaced whole, so any old bytes after the new end go
                // first.
                if record.len() < DATA && len < old_len {
                    editor.set_len(at)?;
                }
                editor.seek(SeekFrom::Start(at))?;
                editor.write_all(record)?;
            }
            Ok(true)
        })?;
        editor.set_len(len)?;
        Ok(differs.then_some(if is_damaged { Change::Mended } else { Change::Updated }))
    }
}

impl Sparse for Plain {
    /// Without this limit, a file that keeps growing would be read for ever.
    fn length(&self) -> u64 {
        self.attributes.len
    }

    fn hole_ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.file.holes()
    }

    fn part(&self, range: Range<u64>) -> impl Read + Send {
        Section(&self.file, range)
    }
}

/// The whole records of the first of `holes` that has any from `at` on, in a file of `len` bytes.
fn next_hole(holes: &[Range<u64>], at: u64, len: u64) -> Range<u64> {
    let records = |hole: &Range<u64>| {
        let end = if hole.end >= len { len } else { hole.end / DATA as u64 * DATA as u64 };
        hole.start.max(at).next_multiple_of(DATA as u64)..end
    };
    let later = &holes[holes.partition_point(|hole| hole.end <= at)..];
    later.iter().map(records).find(|hole| !hole.is_empty()).unwrap_or(len..len)
}

/// Fills `buffer` with verified plaintext, or returns false.
fn read_unless_damaged(editor: &mut Editor, at: u64, buffer: &mut [u8]) -> Result<bool> {
    editor.seek(SeekFrom::Start(at))?;
    match editor.read_exact(buffer).map_err(Error::from) {
        Err(error) if error.kind() == ErrorKind::Damaged => Ok(false),
        read => read.map(|()| true),
    }
}
