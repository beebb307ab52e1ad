//! Mounting, serving and unmounting.

use std::io;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bestiary_base::threads::wait_for;
use bestiary_base::{Diagnosis, Result};
use bestiary_tree::mount::{Report, Served, Volume};
use fuser::{Config, INodeNo, MountOption, Notifier, Session, SessionACL, SessionUnmounter};
use rustix::process::{self, DumpableBehavior, Resource, Rlimit};

use crate::fuse::Fuse;
use crate::mountpoint::{INSTALL, Mountpoint, detach, failed, mounts_of};
use crate::verdict::Audience;

/// Enough that one file's wait for the disk does not hold up the others.
const THREADS: usize = 4;
const TICK: Duration = Duration::from_millis(250);

/// How a mount behaves.
#[derive(Clone, Copy)]
pub struct Settings {
    /// Whether every change is refused.
    pub read_only: bool,
    /// Whether other users may enter it, as far as its modes let them.
    pub allow_other: bool,
    /// Whether no file in it may be run.
    pub no_exec: bool,
    /// It ends by itself once it has been unused for this long.
    pub idle: Option<Duration>,
}

/// A mount that is answering requests.
pub struct Mount {
    volume: Arc<Volume>,
    path: PathBuf,
    idle: Option<Duration>,
    audience: Option<Audience>,
    notifier: Notifier,
    unmounter: SessionUnmounter,
    /// Gives the outcome of the threads that answer requests, once there are no more.
    ended: Receiver<io::Result<()>>,
}

impl Mount {
    /// Mounts `served`. It also raises the process's limit on open files, and stops
    /// it from dumping core, which would put plaintext on the disk.
    pub fn start(
        served: Served,
        at: &Mountpoint,
        settings: Settings,
        report: Report,
    ) -> Result<Self> {
        process::set_dumpable_behavior(DumpableBehavior::NotDumpable).map_err(io::Error::from)?;
        let limit = process::getrlimit(Resource::Nofile);
        _ = process::setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
        let descriptors = process::getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let volume =
            Arc::new(Volume::new(served, at.is_folder, settings.read_only, descriptors, report)?);

        // `mount -a` goes by this name. It is one of a list of options, in which some characters have a meaning.
        let source = at.source.to_str().filter(|path| !path.contains([',', '\\', '"']));
        let mut config = Config::default();
        config.acl = if settings.allow_other { SessionACL::All } else { SessionACL::Owner };
        config.n_threads = Some(THREADS);
        config.mount_options = vec![
            MountOption::FSName(source.unwrap_or("bestiary").into()),
            // As root, `MountOption::Subtype` does not reach the kernel.
            MountOption::CUSTOM("subtype=bestiary".into()),
            MountOption::DefaultPermissions,
            MountOption::NoDev,
            MountOption::NoSuid,
            MountOption::NoAtime,
            if settings.no_exec { MountOption::NoExec } else { MountOption::Exec },
            if volume.is_read_only() { MountOption::RO } else { MountOption::RW },
        ];
        let start = || {
            let audience = Audience::gather(&at.path).ok();
            let for_requests = Arc::new(OnceLock::new());
            let fuse = Fuse::new(volume.clone(), for_requests.clone());
            let mut session = Session::new(fuse, &at.path, &config)?;
            for_requests.get_or_init(|| session.notifier());
            let (notifier, unmounter) = (session.notifier(), session.unmount_callable());
            let (end, ended) = mpsc::channel();
            std::thread::Builder::new().spawn(move || drop(end.send(session.run())))?;
            Ok(Self {
                volume: volume.clone(),
                path: at.path.clone(),
                idle: settings.idle,
                audience,
                notifier,
                unmounter,
                ended,
            })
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

    /// Serves until someone unmounts it or it `should_stop`, and then makes every change durable. It fails if
    /// any was lost. Whoever has [unmounted](crate::unmount) it hears that too, with the `warnings` so far.
    pub fn serve(
        mut self,
        should_stop: impl Fn() -> bool,
        warnings: impl FnOnce() -> Vec<String>,
    ) -> Result<()> {
        let outcome = self.run(should_stop);
        if let Some(audience) = self.audience {
            audience.tell(&warnings(), &outcome);
        }
        outcome
    }

    fn run(&mut self, should_stop: impl Fn() -> bool) -> Result<()> {
        let (mut tended, mut tried) = (Instant::now(), Instant::now());
        let meanwhile = || {
            if tended.elapsed() >= TICK {
                self.volume.tend();
                tended = Instant::now();
            }
            self.audience = self.audience.take().or_else(|| Audience::gather(&self.path).ok());
            // Only the kernel knows whether it is some program's working directory, and then refuses this.
            if let Some(idle) = self.idle
                && self.volume.idle().min(tried.elapsed()) > idle.max(TICK)
            {
                tried = Instant::now();
                if mounts_of(&self.path).is_ok_and(|places| places > 0) {
                    drop(detach(&self.path));
                }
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
