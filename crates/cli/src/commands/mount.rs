//! `bestiary mount` and `unmount`.

use std::path::PathBuf;
use std::time::Duration;

use bestiary_containers::Format;

use super::{SuiteArgs, ThreadArgs};
use crate::credentials::{self, CredentialArgs, OpenArgs};
use crate::failure::{Failure, Outcome};
use crate::parse;

/// Show an encrypted folder or file as ordinary files, to any program (Linux)
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bestiary mount -k my.key vault mnt
  bestiary mount -p --background --idle 600 vault mnt
  bestiary mount -p --format veracrypt volume.hc mnt

Ctrl-C, or `bestiary unmount MOUNTPOINT`, unmounts it. A folder hides names, but not sizes or times.")]
#[command(mut_args(credentials::to_open_or_create))]
pub struct Args {
    /// An encrypted folder (an empty one becomes one), one encrypted file, or a disk
    source: PathBuf,
    /// The folder in which it appears; for one file or a disk, this may be a file instead
    mountpoint: PathBuf,
    /// Refuse every change
    #[arg(long)]
    read_only: bool,
    /// Return once it is ready, and go on in the background
    #[arg(long)]
    background: bool,
    /// Unmount it once it has been unused for this long, with no file open
    #[arg(long, value_name = "SECONDS", value_parser = parse::seconds)]
    idle: Option<Duration>,
    /// Let other users in, as far as the permissions in it do
    #[arg(long)]
    allow_other: bool,
    /// Refuse to run any program in it
    #[arg(long)]
    no_exec: bool,
    /// Mount it even if that hides what is in MOUNTPOINT
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    suite: SuiteArgs,
    #[command(flatten)]
    threads: ThreadArgs,
    #[command(flatten)]
    open: OpenArgs,
    #[command(flatten)]
    credentials: CredentialArgs,
    #[command(flatten)]
    disk: Disk,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Another program's disk, which is read only")]
struct Disk {
    /// SOURCE is a disk in this format: veracrypt, or luks, which is found without this
    #[arg(long, value_parser = parse::named::<Format>(), hide_possible_values = true)]
    format: Option<Format>,
    /// Its detached header, or a backup of its header
    #[arg(long, value_name = "FILE")]
    header: Option<PathBuf>,
    /// A key file of LUKS's or VeraCrypt's kind, or a folder of them; it can be repeated
    #[arg(long, value_name = "FILE")]
    keyfile: Vec<PathBuf>,
    /// VeraCrypt's personal iterations multiplier
    #[arg(long, value_name = "N")]
    pim: Option<u32>,
    #[command(flatten)]
    part: crate::foreign::Part,
}

/// Unmount a mount, and wait until all of it is on the disk (Linux)
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  bestiary unmount mnt

It prints the mount's last warnings. The exit code is 1 if the mount is in use, or has lost a change.")]
pub struct Unmount {
    /// Where it is mounted
    mountpoint: PathBuf,
}

#[cfg(not(target_os = "linux"))]
mod elsewhere {
    use super::{Args, Failure, Outcome, Unmount};

    fn refuse() -> Outcome {
        Err(Failure::new(1, "a mount needs Linux").hint("`sync` and `restore` work everywhere"))
    }

    impl Args {
        pub fn run(self) -> Outcome {
            refuse()
        }
    }

    impl Unmount {
        pub fn run(self) -> Outcome {
            refuse()
        }
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::os::unix::fs::FileTypeExt;
    use std::path::Path;

    use bestiary::{Error, Folder};
    use bestiary_disk::Place;
    use bestiary_mount::{Mount, Mountpoint, Served, Settings};
    use bestiary_tree::would_create;

    use super::{Args, Failure, Format, Outcome, Unmount};
    use crate::credentials::Purpose;
    use crate::failure::About;
    use crate::progress::Progress;
    use crate::{background, foreign, signals, ui};

    impl Unmount {
        pub fn run(self) -> Outcome {
            let warn = |message: &str| ui::tell("warning", message);
            bestiary_mount::unmount(&self.mountpoint, warn).about(&ui::name(&self.mountpoint))
        }
    }

    impl Args {
        pub fn run(self) -> Outcome {
            if self.background && !background::is_second_run() {
                return background::start();
            }
            let (source, place) = (ui::name(&self.source), ui::name(&self.mountpoint));
            self.source.metadata().about(&source)?;
            let mountpoint =
                Mountpoint::new(&self.mountpoint, &self.source, self.force).about(&place)?;
            let Self { read_only, allow_other, no_exec, idle, background, .. } = self;
            let (top, settings) =
                (self.mountpoint.clone(), Settings { read_only, allow_other, no_exec, idle });
            let served = if self.is_disk() { self.disk()? } else { self.ours()? };
            let report = move |path: &Path, error: &Error| {
                ui::tell("warning", &format!("{}: {error}", ui::name(top.join(path))));
            };
            // From here on a signal only ends the serving, and the exit code says how that went.
            signals::shielded(|| {
                signals::at_progress()?;
                let mount = Mount::start(served, &mountpoint, settings, Box::new(report));
                Ok::<_, Failure>(mount.about(&source).and_then(|mount| {
                    if !background {
                        ui::tell("note", &format!("{source} is mounted at {place}, until Ctrl-C"));
                    }
                    // Without a terminal, they wait for `unmount`. They have names in them, so no system log gets them.
                    ui::keep_warnings();
                    let detached = if background { background::detach() } else { Ok(()) };
                    let should_stop = || detached.is_err() || signals::check().is_err();
                    mount.serve(should_stop, ui::kept_warnings).about(&source)?;
                    Ok(detached?)
                }))
            })?
        }

        /// What cannot be read here is left for the opening of our own files to explain.
        fn is_disk(&self) -> bool {
            let super::Disk { format, header, keyfile, pim, part } = &self.disk;
            let shows_it = |(_, file)| bestiary_containers::is_disk(&file).unwrap_or(false);
            format.is_some()
                || header.is_some()
                || !keyfile.is_empty()
                || pim.is_some()
                || part.is_given()
                || self
                    .source
                    .metadata()
                    .is_ok_and(|it| it.is_file() || it.file_type().is_block_device())
                    && foreign::open(&self.source).is_ok_and(shows_it)
        }

        fn ours(self) -> Outcome<Served> {
            let name = ui::name(&self.source);
            let is_folder = self.source.is_dir();
            let is_new = is_folder && !self.read_only && would_create(&self.source).about(&name)?;
            let purpose = if is_new { Purpose::Encrypt } else { Purpose::Update };
            let options = self.open.apply(self.credentials.options(purpose)?);
            let options = self.threads.apply(self.suite.apply(options));
            if !is_folder {
                let called = self.source.file_name().unwrap_or_default().into();
                return Ok(Served::File(
                    Place::resolve(&self.source).about(&name)?,
                    called,
                    options,
                ));
            }
            let open = if self.read_only { Folder::open } else { Folder::open_or_create };
            open(&self.source, &options).map(Served::Folder).about(&name)
        }

        fn disk(self) -> Outcome<Served> {
            let no_disk = || {
                Failure::usage("only a LUKS or a VeraCrypt disk can be mounted")
                    .hint("`bestiary extract` opens the other formats")
            };
            if self.suite.cipher.is_some() || self.open.expect_version.is_some() {
                return Err(Failure::usage("--cipher and --expect-version are not for a disk"));
            }
            if self.source.is_dir() {
                return Err(Failure::usage("a folder takes none of the flags for a disk")
                    .hint("a key file from `bestiary keygen` goes with -k, not --keyfile"));
            }
            let mut options = self.disk.part.apply(bestiary_containers::Options::new());
            match self.disk.format {
                Some(format @ (Format::Luks | Format::VeraCrypt)) => {
                    options = options.format(format)
                }
                Some(_) => return Err(no_disk()),
                None => {}
            }
            let (passphrase, passphrase_file, [passphrase_env, passphrase_command]) =
                self.credentials.into_passphrase()?;
            let (keyfile, pim) = (self.disk.keyfile, self.disk.pim);
            let secrets = foreign::Secrets {
                passphrase,
                passphrase_file,
                passphrase_env,
                passphrase_command,
                keyfile,
                pim,
            };
            if !secrets.are_given() {
                return Err(foreign::no_secret());
            }
            let (input, file) = foreign::open(&self.source)?;
            if let Some(threads) = self.threads.threads {
                options = options.threads(threads.into());
            }
            if let Some(path) = &self.disk.header {
                options = options.header(foreign::open(path)?.1);
            }
            options = secrets.apply(options)?;
            bestiary_containers::check(&file, &options).about(&input.name)?;
            let container = secrets.unlock((&input, file), options, &Progress::new(None, true))?;
            container.info().warnings.iter().for_each(|warning| ui::tell("warning", warning));
            let place = Place::resolve(&self.source).about(&input.name)?;
            Ok(Served::Disk(place, Box::new(container.into_disk().ok_or_else(no_disk)?)))
        }
    }
}
