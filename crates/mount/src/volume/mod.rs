//! The file system itself, in terms of nodes and bytes.
//!
//! Locks are taken in this order: the tree, one file's content, the nodes. A `pub(crate)` method takes
//! the tree's lock, and the others expect it to be held.

mod access;
mod attributes;
mod drafts;
mod files;
mod names;
mod upkeep;

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, RwLock};
use std::time::{Duration, Instant};

use bestiary::{Error, ErrorKind, Folder, Options, Reader, Result, Source};
use fuser::FileType;
use rustix::io::Errno;

pub(crate) use self::attributes::NewAttributes;
pub(crate) use self::files::Opening;
pub(crate) use self::names::Listing;
use crate::backing;
use crate::budget::Budget;
use crate::content::Content;
use crate::errors::{errno_of, refuse};
use crate::hold::Hold;
use crate::locked;
use crate::nodes::{Home, Id, Nodes, ROOT};

/// What a mount shows.
pub enum Served {
    /// An encrypted folder.
    Folder(Folder),
    /// One encrypted file, and what opens it.
    File(PathBuf, Options),
    /// Another program's container, and the disk in it. It is never changed.
    Disk(PathBuf, Box<dyn Source>),
}

/// Hears what went wrong with a file, since a program gets only a number, or has gone by then. The path
/// is from the top of the mount.
pub type Report = Box<dyn Fn(&Path, &Error) + Send + Sync>;

pub(crate) struct Volume {
    /// Held exclusively to move or remove a name, so that any other holder can rely on a path.
    tree: RwLock<()>,
    nodes: Arc<Mutex<Nodes>>,
    /// They wait for no lock, since the tree and a content are locked meanwhile.
    options: Options,
    lock_timeout: Duration,
    /// The folder in which there is disk space to be had.
    base: PathBuf,
    /// The served folder, open and locked, if this mount may change it.
    claim: Option<File>,
    is_disk: bool,
    is_read_only: AtomicBool,
    /// Whether any change has had to be given up.
    has_lost_changes: AtomicBool,
    report: Report,
}

impl Volume {
    /// If `is_wrapped`, one file is shown inside a folder. Otherwise it is the top of the mount.
    pub(crate) fn new(
        served: Served,
        is_wrapped: bool,
        is_read_only: bool,
        budget: Budget,
        report: Report,
    ) -> Result<Self> {
        let (mut claim, is_disk) = (None, matches!(served, Served::Disk(..)));
        let (nodes, base, mut options) = match served {
            Served::Folder(folder) => {
                claim = (!is_read_only).then(|| backing::claim(folder.path())).transpose()?;
                let nodes = Nodes::new(folder.path(), FileType::Directory, Home::Named, budget);
                (nodes, folder.path().into(), folder.options().clone())
            }
            Served::File(path, mut options) => {
                // A wrong credential or version, or a stranger's file, is refused now.
                match is_read_only {
                    true => drop(Reader::open(&path, &options)?),
                    false => bestiary::check_trust(&path, &options)?,
                }
                let is_bst = path.extension().is_some_and(|extension| extension == "bst");
                let name = if is_bst { path.file_stem() } else { path.file_name() };
                let name = name.filter(|_| is_wrapped);
                let content = Content::expecting(options.take_expected_version());
                let (nodes, base) = one_file(&path, name, content, budget)?;
                (nodes, base, options)
            }
            Served::Disk(path, disk) => {
                let name = is_wrapped.then_some("disk.img".as_ref());
                let (nodes, base) = one_file(&path, name, Content::of_disk(disk), budget)?;
                (nodes, base, Options::new())
            }
        };
        let volume = Self {
            tree: RwLock::default(),
            nodes: Arc::new(nodes.into()),
            lock_timeout: options.take_lock_timeout(),
            options,
            base,
            claim,
            is_disk,
            is_read_only: (is_read_only || is_disk).into(),
            has_lost_changes: false.into(),
            report,
        };
        if volume.claim.is_some() {
            let _hold = volume.hold(ROOT)?;
            backing::make_hideout(&volume.base).map_err(|error| {
                Error::from(error).with_advice("a folder that cannot be changed needs --read-only")
            })?;
        }
        Ok(volume)
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.is_read_only.load(Ordering::SeqCst)
    }

    fn check_writable(&self) -> Result<()> {
        if self.is_read_only() { refuse(Errno::ROFS) } else { Ok(()) }
    }

    /// Tries a request again for as long as another program's lock is in its way, up to the timeout.
    pub(crate) fn patiently<T>(&self, mut request: impl FnMut(&Self) -> Result<T>) -> Result<T> {
        let start = Instant::now();
        loop {
            match request(self) {
                Err(error)
                    if error.kind() == ErrorKind::Locked && start.elapsed() < self.lock_timeout =>
                {
                    std::thread::sleep(Duration::from_millis(10));
                }
                result => return result,
            }
        }
    }

    fn nodes(&self) -> MutexGuard<'_, Nodes> {
        locked(&self.nodes)
    }

    fn hold(&self, id: Id) -> Result<Hold> {
        Hold::take(&self.nodes, id)
    }

    fn content(&self, id: Id) -> Result<Arc<RwLock<Content>>> {
        Ok(self.nodes().get(id)?.content.clone())
    }

    fn home(&self, id: Id) -> Result<Home> {
        Ok(self.nodes().get(id)?.home)
    }

    fn path(&self, id: Id) -> Result<PathBuf> {
        self.nodes().path(id)
    }

    /// Reports an error, unless it is this file's last one again.
    fn complain(&self, id: Id, error: &Error) {
        // A lock is waited for, and the kernel looks a name up again if its node has gone.
        if error.kind() == ErrorKind::Locked
            || (error.as_io().is_some() && errno_of(error) == Errno::STALE)
        {
            return;
        }
        let (mut nodes, words) = (self.nodes(), error.to_string());
        let path = nodes.shown_path(id);
        let is_news = nodes.get(id).is_ok_and(|node| {
            node.home != Home::Gone
                && std::mem::replace(&mut node.last_complaint, words.clone()) != words
        });
        drop(nodes);
        if is_news {
            (self.report)(&path, error);
        }
    }
}

/// The nodes for one file, in a folder if it has a `name`, and the folder that it is really in.
fn one_file(
    path: &Path,
    name: Option<&OsStr>,
    content: Content,
    budget: Budget,
) -> Result<(Nodes, PathBuf)> {
    let path = path.canonicalize()?;
    let (kind, home) = match name {
        Some(_) => (FileType::Directory, Home::Wrapper),
        None => (FileType::RegularFile, Home::Only),
    };
    let mut nodes = Nodes::new(&path, kind, home, budget);
    let id = name.map_or(ROOT, |name| nodes.add(ROOT, name, FileType::RegularFile, Home::Only));
    nodes.get(id)?.content = Arc::new(content.into());
    Ok((nodes, path.parent().unwrap_or(&path).into()))
}
