//! `bestiary write`, `append` and `truncate`.

use std::io::{self, Read, Seek, SeekFrom, Write as _};
use std::path::PathBuf;

use bestiary::Editor;
use zeroize::Zeroizing;

use crate::credentials::{CredentialArgs, Purpose, VersionArgs};
use crate::failure::{About, Failure, Outcome};
use crate::files::Input;
use crate::progress::Progress;
use crate::{parse, signals, ui};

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
#[command(after_help = "Example:\n  date | bestiary append -k my.key log.bst")]
pub struct Append {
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
    version: VersionArgs,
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
        self.target.copy(self.input, SeekFrom::End(0))
    }
}

impl Truncate {
    pub fn run(self) -> Outcome {
        self.target.edit(|editor| Ok(editor.set_len(self.size)?))
    }
}

impl Target {
    fn edit(&self, change: impl FnOnce(&mut Editor) -> io::Result<()>) -> Outcome {
        let (name, progress) = (ui::name(&self.file), Progress::new(None, false));
        let options = progress.attach(self.version.apply(self.credentials.options(Purpose::Open)?));
        let mut editor = Editor::open(&self.file, &options).about(&name)?;
        change(&mut editor).about(&name)?;
        signals::shielded(|| editor.commit()).about(&name).map(drop)
    }

    fn copy(&self, input: Option<PathBuf>, to: SeekFrom) -> Outcome {
        let input = Input::open(input.as_deref())?.apart_from(&self.credentials.files())?;
        if input.is(&self.file) {
            return Err(Failure::usage(format!("{} is the input too", ui::name(&self.file))));
        }
        self.edit(|editor| {
            let progress = Progress::new(input.len(), input.is_terminal());
            let (mut input, mut buffer) = (progress.count(input), Zeroizing::new(vec![0; 1 << 20]));
            editor.seek(to)?;
            loop {
                match input.read(&mut buffer) {
                    Ok(0) => return Ok(()),
                    Ok(read) => editor.write_all(&buffer[..read])?,
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Err(error) => return Err(error),
                }
            }
        })
    }
}
