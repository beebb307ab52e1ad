//! `bestiary write`, `append` and `truncate`.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write as _};
use std::path::PathBuf;
use std::time::Duration;

use bestiary::{Editor, Options};
use zeroize::Zeroizing;

use super::follow::Log;
use crate::credentials::{CredentialArgs, OpenArgs, Purpose};
use crate::failure::{About, Failure, Outcome};
use crate::files::Input;
use crate::progress::Progress;
use crate::{parse, signals, spool, ui};

/// Overwrite part of an encrypted file in place, atomically
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  bestiary write -k my.key --offset 5G disk.bst sector.bin

Writing past the end fills the gap with zeros.")]
pub struct Write {
    /// Where in the plaintext to start, in bytes or with K, M, G or T
    #[arg(long, value_name = "N", value_parser = parse::size)]
    offset: u64,
    #[command(flatten)]
    target: Target,
    /// The new bytes [default: standard input]
    #[arg(value_name = "IN", help_heading = None)]
    input: Option<PathBuf>,
}

/// Add to the end of an encrypted file, atomically
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  date | bestiary append -k my.key log.bst
  server | bestiary append -k my.key --commit-every 5 log.bst")]
pub struct Append {
    /// Commit whole lines this often, and at a signal, instead of once at the end; a missing FILE is
    /// created
    #[arg(long, value_name = "SECONDS", value_parser = parse::seconds)]
    commit_every: Option<Duration>,
    #[command(flatten)]
    target: Target,
    /// The new bytes [default: standard input]
    #[arg(value_name = "IN", help_heading = None)]
    input: Option<PathBuf>,
}

/// Cut an encrypted file short or extend it with zeros, atomically
#[derive(clap::Args)]
#[command(after_help = "Example:\n  bestiary truncate -k my.key --size 10M log.bst")]
pub struct Truncate {
    /// The new length of the plaintext, in bytes or with K, M, G or T
    #[arg(long, value_name = "N", value_parser = parse::size)]
    size: u64,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
struct Target {
    /// The encrypted file to change
    file: PathBuf,
    #[command(flatten)]
    open: OpenArgs,
    #[command(flatten)]
    credentials: CredentialArgs,
}

impl Write {
    pub fn run(self) -> Outcome {
        self.target.copy(self.input, SeekFrom::Start(self.offset))
    }
}

impl Append {
    pub fn run(self) -> Outcome {
        match self.commit_every {
            Some(every) => self.target.follow(self.input, every),
            None => self.target.copy(self.input, SeekFrom::End(0)),
        }
    }
}

impl Truncate {
    pub fn run(self) -> Outcome {
        let progress = Progress::new(None, false);
        self.target
            .edit(&progress.attach(self.target.options()?), |editor| Ok(editor.set_len(self.size)?))
    }
}

impl Target {
    fn options(&self) -> Outcome<Options> {
        Ok(self.open.apply(self.credentials.options(Purpose::Open)?))
    }

    fn edit(
        &self,
        options: &Options,
        change: impl FnOnce(&mut Editor) -> io::Result<()>,
    ) -> Outcome {
        let name = ui::name(&self.file);
        let mut editor = Editor::open(&self.file, options).about(&name)?;
        change(&mut editor).about(&name)?;
        signals::shielded(|| editor.commit()).about(&name).map(drop)
    }

    fn input(&self, path: Option<PathBuf>) -> Outcome<Input> {
        let input = Input::open(path.as_deref())?.apart_from(&self.credentials.files())?;
        if input.is(&self.file) {
            return Err(Failure::usage(format!("{} is the input too", ui::name(&self.file))));
        }
        Ok(input)
    }

    fn follow(&self, input: Option<PathBuf>, every: Duration) -> Outcome {
        let (input, name) = (self.input(input)?, ui::name(&self.file));
        let purpose = if self.file.exists() { Purpose::Update } else { Purpose::Encrypt };
        let options = self.open.apply(self.credentials.options(purpose)?);
        let log = Log { path: &self.file, options, is_pinned: self.open.expect_version.is_some() };
        log.create_if_missing().and_then(|()| self.check_early(&log.options)).about(&name)?;
        log.follow(input, every)
    }

    fn copy(&self, input: Option<PathBuf>, to: SeekFrom) -> Outcome {
        let (input, name) = (self.input(input)?, ui::name(&self.file));
        let committing = Progress::new(None, false);
        let options = committing.attach(self.options()?);
        let (len, reading) = (input.remaining(), Progress::new(input.len(), input.is_terminal()));
        let input = reading.count(input);
        if let Some(len) = len {
            return self.edit(&options, move |editor| {
                let _cleared_before_the_commit = reading;
                copy_in(input, Some(len), editor, to)
            });
        }
        // A pipe may be slow, or be fed by a reader of this very file, so no lock is held for it.
        let folder = self.check_early(&options).about(&name)?;
        let gathered = spool::gather(input, &folder).about(&name)?;
        drop(reading);
        signals::check()?;
        self.edit(&options, |editor| copy_in(gathered, None, editor, to))
    }

    /// Fails now if the update is sure to, before input is taken that may not come again. Returns the
    /// file's folder.
    fn check_early(&self, options: &Options) -> bestiary::Result<PathBuf> {
        if !self.file.is_file() {
            // Opening it for a change fails, with an error that says what it is.
            Editor::open(&self.file, options)?;
        }
        File::options().write(true).open(&self.file)?;
        bestiary::check_trust(&self.file, options)?;
        let folder = self.file.canonicalize()?.with_file_name("");
        tempfile::tempfile_in(&folder).map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("cannot create a journal beside the file: {}", error.kind()),
            )
        })?;
        Ok(folder)
    }
}

/// Copies `input`, after checking that the disk has room for its `len` bytes. Gathered input gives no
/// length: it takes up room itself, which it gives back before the commit.
fn copy_in(
    mut input: impl Read,
    len: Option<u64>,
    editor: &mut Editor,
    to: SeekFrom,
) -> io::Result<()> {
    const PIECE: u64 = 1 << 20;
    let mut position = editor.seek(to)?;
    if let Some(len @ 1..) = len {
        editor.check_room_to_write(len)?;
    }
    let mut piece = Zeroizing::new(Vec::with_capacity(2 * PIECE as usize));
    loop {
        // Pieces end where records do. A record that is replaced in one write need not be read, so it
        // may be damaged.
        piece.clear();
        match input.by_ref().take(PIECE - position % PIECE).read_to_end(&mut piece)? {
            0 => return Ok(()),
            read => position = position.saturating_add(read as u64),
        }
        editor.write_all(&piece)?;
    }
}
