//! Mounting, serving and unmounting.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bestiary_base::threads::wait_for;
use bestiary_base::{Diagnosis, Error, Result};
use bestiary_tree::mount::{Report, Served, Volume};
use fuser::{Config, INodeNo, MountOption, Notifier, Session, SessionUnmounter};
use rustix::io::Errno;
use rustix::process::{self, DumpableBehavior, Resource, Rlimit};

use crate::fuse::Fuse;

/// Enough that one file's wait for the disk does not hold up the others.
const THREADS: usize = 4;
const TICK: Duration = Duration::from_millis(250);

const INSTALL: &str = "install the package fuse3, as with `sudo apt install fuse3`; in a container, \
                       pass /dev/fuse in too";

/// A place where a mount can be made.
pub struct Mountpoint {
    path: PathBuf,
    is_folder: bool,
}

impl Mountpoint {
    /// Checks all that needs no credential. One file or disk can be mounted on a folder or on a file.
    pub fn new(path: &Path, source: &Path) -> Result<Self> {
        let found = path.metadata().map_err(|error| match Errno::from_io_error(&error) {
            Some(Errno::NOTCONN) => Error::from(error)
                .with_advice("an earlier mount there has died, and `fusermount3 -u` removes it"),
            _ => error.into(),
        })?;
        let (path, is_folder) = (path.canonicalize()?, found.is_dir());
        if !is_folder && (source.is_dir() || !found.is_file()) {
            return Err(Error::invalid("this is not a folder"));
        }
        // The mount would have to ask itself for its own backing files.
        let source = source.canonicalize()?;
        if source.starts_with(&path) || path.starts_with(&source) {
            return Err(Error::invalid("the source and the mount point lie one inside the other"));
        }
        File::options().read(true).write(true).open("/dev/fuse").map_err(|error| {
            failed("FUSE is not available, as /dev/fuse does not open", &error).with_advice(INSTALL)
        })?;
        Ok(Self { path, is_folder })
    }
}

fn failed(what: &str, error: &io::Error) -> Error {
    io::Error::new(error.kind(), format!("{what}: {}", error.to_string().trim_end())).into()
}

/// A mount that is answering requests.
pub struct Mount {
    volume: Arc<Volume>,
    notifier: Notifier,
    unmounter: SessionUnmounter,
    /// Gives the outcome of the threads that answer requests, once there are no more.
    ended: Receiver<io::Result<()>>,
}

impl Mount {
    /// Mounts `served`, for this user alone. It also raises the process's limit on open files, and stops
    /// it from dumping core, which would put plaintext on the disk.
    pub fn start(served: Served, at: &Mountpoint, read_only: bool, report: Report) -> Result<Self> {
        process::set_dumpable_behavior(DumpableBehavior::NotDumpable).map_err(io::Error::from)?;
        let limit = process::getrlimit(Resource::Nofile);
        _ = process::setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
        let descriptors = process::getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let volume = Arc::new(Volume::new(served, at.is_folder, read_only, descriptors, report)?);

        let mut config = Config::default();
        config.n_threads = Some(THREADS);
        config.mount_options = vec![
            MountOption::FSName("bestiary".into()),
            MountOption::Subtype("bestiary".into()),
            MountOption::DefaultPermissions,
            MountOption::NoDev,
            MountOption::NoSuid,
            MountOption::NoAtime,
            if volume.is_read_only() { MountOption::RO } else { MountOption::RW },
        ];
        let start = || {
            let for_requests = Arc::new(OnceLock::new());
            let fuse = Fuse::new(volume.clone(), for_requests.clone());
            let mut session = Session::new(fuse, &at.path, &config)?;
            for_requests.get_or_init(|| session.notifier());
            let (notifier, unmounter) = (session.notifier(), session.unmount_callable());
            let (end, ended) = mpsc::channel();
            std::thread::Builder::new().spawn(move || drop(end.send(session.run())))?;
            Ok(Self { volume: volume.clone(), notifier, unmounter, ended })
        };
        start().map_err(|error: io::Error| {
            drop(volume.finish());
            let failure = failed("cannot mount", &error);
            if error.kind() == io::ErrorKind::NotFound {
                failure.with_advice(INSTALL)
            } else {
                failure
            }
        })
    }

    /// Serves until someone unmounts it or it `should_stop`, and then commits every change. It fails if
    /// any was lost.
    pub fn serve(mut self, should_stop: impl Fn() -> bool) -> Result<()> {
        let mut tended = Instant::now();
        let meanwhile = || {
            if tended.elapsed() >= TICK {
                self.volume.tend();
                tended = Instant::now();
            }
            if should_stop() { Err(()) } else { Ok(()) }
        };
        if let Ok(ended) = wait_for(&self.ended, meanwhile) {
            self.volume.finish()?;
            return Ok(ended.ok_or_else(|| {
                io::Error::other("the threads that answer requests have died")
            })??);
        }
        // What has been written to a memory map is still with the kernel. This makes it hand that over.
        for id in self.volume.being_written() {
            drop(self.notifier.inval_inode(INodeNo(id), 0, 0));
        }
        // A mount that is in use is taken out of the tree all the same. Its users then get errors.
        let (finished, unmounted) = (self.volume.finish(), self.unmounter.unmount());
        finished.and(unmounted.map_err(|error| failed("cannot unmount", &error)))
    }
}
