//! `bestiary write`, `append` and `truncate`.

use std::io::{self, Read, Seek, SeekFrom, Write as _};
use std::path::PathBuf;
use std::time::Duration;

use bestiary::{Editor, Options};
use bestiary_disk::{File, Place, Protected, Status};
use bestiary_file::{EditorExt, check_editable, check_editable_or_blank, create_if_blank};
use zeroize::Zeroizing;

use super::follow::Follower;
use crate::credentials::{self, CredentialArgs, OpenArgs, Purpose};
use crate::failure::{About, Outcome};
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

/// Add to the end of an encrypted file, atomically; a missing or empty one is created
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  date | bestiary append -k my.key log.bst
  server | bestiary append -k my.key --commit-every 5 log.bst")]
#[command(mut_args(credentials::to_open_or_create))]
pub struct Append {
    /// Commit whole lines this often, and at a signal, instead of once at the end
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

/// What happens if the file is missing, or has no bytes.
#[derive(Clone, Copy, PartialEq)]
enum Missing {
    Fails,
    IsCreated,
}

impl Write {
    pub fn run(self) -> Outcome {
        self.target.copy(self.input, SeekFrom::Start(self.offset), Missing::Fails)
    }
}

impl Append {
    pub fn run(self) -> Outcome {
        match self.commit_every {
            Some(every) => self.target.follow(self.input, every),
            None => self.target.copy(self.input, SeekFrom::End(0), Missing::IsCreated),
        }
    }
}

impl Truncate {
    pub fn run(self) -> Outcome {
        let progress = Progress::new(None, false);
        let options = progress.attach(self.target.options(Missing::Fails)?);
        self.target.edit(&options, Missing::Fails, |editor| {
            editor.allow_holes();
            Ok(editor.set_len(self.size)?)
        })
    }
}

impl Target {
    fn options(&self, missing: Missing) -> Outcome<Options> {
        let purpose = match missing {
            Missing::Fails => Purpose::Open,
            Missing::IsCreated if self.file.metadata().is_ok_and(|found| found.len() > 0) => {
                Purpose::Update
            }
            Missing::IsCreated => Purpose::Encrypt,
        };
        Ok(self.open.apply(self.credentials.options(purpose)?))
    }

    fn edit(
        &self,
        options: &Options,
        missing: Missing,
        change: impl FnOnce(&mut Editor) -> io::Result<()>,
    ) -> Outcome {
        let name = ui::name(&self.file);
        let open =
            if missing == Missing::IsCreated { Editor::open_or_create } else { Editor::open };
        let mut editor = open(&self.file, options).about(&name)?;
        change(&mut editor).about(&name)?;
        signals::shielded(|| editor.commit()).about(&name).map(drop)
    }

    fn input(&self, path: Option<PathBuf>) -> Outcome<Input> {
        let input = Input::open(path.as_deref())?.apart_from(&self.credentials.files())?;
        if let Ok(found) = Status::at(&self.file) {
            Protected::default()
                .and_input(input.status())
                .check(&found)
                .about(&ui::name(&self.file))?;
        }
        Ok(input)
    }

    fn follow(&self, input: Option<PathBuf>, every: Duration) -> Outcome {
        let (input, name) = (self.input(input)?, ui::name(&self.file));
        let options = self.options(Missing::IsCreated)?;
        create_if_blank(&Place::resolve_target(&self.file).about(&name)?, &options).about(&name)?;
        self.check_early(&options, Missing::IsCreated).about(&name)?;
        Follower { path: &self.file, options }.follow(input, every)
    }

    fn copy(&self, input: Option<PathBuf>, to: SeekFrom, missing: Missing) -> Outcome {
        let (input, name) = (self.input(input)?, ui::name(&self.file));
        let committing = Progress::new(None, false);
        let options = committing.attach(self.options(missing)?);
        let (len, reading) = (input.remaining(), Progress::new(input.size(), input.is_terminal()));
        let input = reading.count(input);
        if let Some(len) = len {
            return self.edit(&options, missing, move |editor| {
                let _cleared_before_the_commit = reading;
                copy_in(input, Some(len), editor, to)
            });
        }
        // A pipe may be slow, or be fed by a reader of this very file, so no lock is held for it.
        let scratch = self.check_early(&options, missing).about(&name)?;
        let gathered = spool::gather(input, scratch).about(&name)?;
        drop(reading);
        signals::check()?;
        self.edit(&options, missing, |editor| copy_in(gathered, None, editor, to))
    }

    /// Fails now if the update is sure to, before input is taken that may not come again. Returns a scratch
    /// file beside it, which shows that a journal can be made there.
    fn check_early(&self, options: &Options, missing: Missing) -> bestiary::Result<File> {
        let place = Place::resolve_target(&self.file)?;
        match missing {
            Missing::Fails => check_editable(&place, options)?,
            Missing::IsCreated => check_editable_or_blank(&place, options)?,
        }
        place.dir.create_scratch().map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("cannot create a journal beside the file: {}", error.kind()),
            )
            .into()
        })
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
