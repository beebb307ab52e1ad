//! Reading a plain file, and comparing it with an encrypted one record by record.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bestiary_base::buffer::Buffer;
use bestiary_base::{Error, ErrorKind, Result};
use bestiary_disk::{Access, File, Kind, Output, Place};
use bestiary_file::{DATA, Editor, EditorExt, Options, Reader, Section, Work, encrypt};

use crate::entry::Entry;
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
    pub(crate) entry: Entry,
}

impl Plain {
    pub(crate) fn open(place: &Place) -> Result<Self> {
        let file = place.open(Access::Read)?;
        let entry = Entry::from(file.status()?);
        if entry.kind == Kind::File { Ok(Self { file, entry }) } else { Err(changed()) }
    }

    /// Waits until a change to the file would give it another time. A file system's clock moves in
    /// ticks, and a second change within one tick would otherwise never be noticed.
    pub(crate) fn wait_for_next_tick(&self) {
        let modified = self.entry.modified;
        let is_coarse = modified.duration_since(UNIX_EPOCH).is_ok_and(|t| t.subsec_nanos() == 0);
        let tick = Duration::from_millis(if is_coarse { 2020 } else { 20 });
        if let Ok(age) = SystemTime::now().duration_since(modified) {
            std::thread::sleep(tick.saturating_sub(age));
        }
    }

    /// Fails if what has been read may be a mixture of two versions.
    pub(crate) fn check_unchanged(&self) -> Result<()> {
        let now = Entry::from(self.file.status()?);
        let is_same = (now.len, now.modified) == (self.entry.len, self.entry.modified);
        if is_same { Ok(()) } else { Err(changed()) }
    }

    pub(crate) fn encrypt(&self, output: &mut Output, options: &Options) -> Result<()> {
        // Without a limit, a file that keeps growing would be read for ever.
        let encrypted = encrypt(Section(&self.file, 0..self.entry.len), output, options);
        self.check_unchanged().and(encrypted.map(drop))
    }

    /// Hands `each` the pieces of the file and their offsets, for as long as it returns true.
    fn all_pieces(
        &self,
        work: &Work,
        mut each: impl FnMut(u64, &[u8]) -> Result<bool>,
    ) -> Result<bool> {
        let mut piece = Buffer::default();
        for at in (0..self.entry.len).step_by(PIECE) {
            piece.resize((self.entry.len - at).min(PIECE as u64) as usize);
            let read = self.file.read_range(at, &mut piece);
            read.or_else(|error| self.check_unchanged().and(Err(error.into())))?;
            if !each(at, &piece)? {
                return Ok(false);
            }
            work.report(at + piece.len() as u64, None)?;
        }
        self.check_unchanged().map(|()| true)
    }

    /// Whether `reader` holds the same bytes.
    pub(crate) fn matches(&self, reader: &Reader, work: &Work) -> Result<bool> {
        let mut stored = Buffer::default();
        Ok(reader.len() == self.entry.len
            && self.all_pieces(work, |at, piece| {
                stored.resize(piece.len());
                reader.read_at(at, &mut stored).map(|_| *stored == *piece)
            })?)
    }

    /// Writes into `editor` each record that differs or is damaged, and commits nothing.
    pub(crate) fn write_differences(
        &self,
        editor: &mut Editor,
        work: &Work,
    ) -> Result<Option<Change>> {
        let (old_len, len, mut stored) = (editor.len(), self.entry.len, Buffer::default());
        let (mut differs, mut is_damaged) = (old_len != len, false);
        editor.seek(SeekFrom::End(0))?;
        if len > old_len {
            editor.check_room_to_write(len - old_len)?;
        }
        self.all_pieces(work, |start, piece| {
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

/// Fills `buffer` with verified plaintext, or returns false.
fn read_unless_damaged(editor: &mut Editor, at: u64, buffer: &mut [u8]) -> Result<bool> {
    editor.seek(SeekFrom::Start(at))?;
    match editor.read_exact(buffer).map_err(Error::from) {
        Err(error) if error.kind() == ErrorKind::Damaged => Ok(false),
        read => read.map(|()| true),
    }
}
