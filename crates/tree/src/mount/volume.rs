//! What is served, and what every request starts from.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, RwLock};
use std::time::{Duration, Instant};

use bestiary_base::{Diagnosis, Error, ErrorKind, Result, locked};
use bestiary_disk::{Dir, File, Kind, Place, names};
use bestiary_file::{Intent, Options, OptionsExt, Source, check_editable, open_reader};
use rustix::io::Errno;

use super::budget::Budget;
use super::content::Content;
use super::errors::{errno_of, refuse};
use super::hold::Hold;
use super::nodes::{Home, Id, Nodes, ROOT};
use crate::key::Folder;
use crate::stored::{Changer, lock_folder};

/// What a mount shows.
pub enum Served {
    /// An encrypted folder.
    Folder(Folder),
    /// One encrypted file, the name that the user calls it by, and what opens it.
    File(Place, OsString, Options),
    /// Another program's container, and the disk in it. It is never changed.
    Disk(Place, Box<dyn Source>),
}

/// Hears what went wrong with a file, since a program gets only a number, or has gone by then. The path
/// is from the top of the mount.
pub type Report = Box<dyn Fn(&Path, &Error) + Send + Sync>;

/// The file system itself.
pub struct Volume {
    /// Held exclusively to move or remove a name, so that any other holder can rely on a path.
    pub(super) tree: RwLock<()>,
    nodes: Arc<Mutex<Nodes>>,
    /// They wait for no lock, since the tree and a content are locked meanwhile.
    pub(super) options: Options,
    lock_timeout: Duration,
    /// The served folder, or the one that the served file is in.
    pub(super) top: Dir,
    /// The served folder's lock, if this mount may change it.
    pub(super) lock: Option<File>,
    pub(super) is_disk: bool,
    pub(super) is_read_only: AtomicBool,
    /// Whether any change has had to be given up.
    pub(super) has_lost_changes: AtomicBool,
    report: Report,
}

impl Volume {
    /// If `is_wrapped`, one file is shown inside a folder. Otherwise it is the top of the mount. The
    /// process may have so many `descriptors`.
    pub fn new(
        served: Served,
        is_wrapped: bool,
        is_read_only: bool,
        descriptors: u64,
        report: Report,
    ) -> Result<Self> {
        let (mut lock, is_disk, budget) =
            (None, matches!(served, Served::Disk(..)), Budget::new(descriptors));
        let (top, nodes, options) = match served {
            Served::Folder(Folder { dir, options, .. }) => {
                lock = (!is_read_only)
                    .then(|| lock_folder(&dir, Changer::Mount))
                    .transpose()?
                    .flatten();
                (dir.clone(), Nodes::new(dir.itself(), Kind::Folder, Home::Named, budget), options)
            }
            Served::File(place, name, options) => {
                // A wrong credential or version, or a stranger's file, is refused now.
                match is_read_only {
                    true => drop(open_reader(&place, Intent::Read, &options)?),
                    false => check_editable(&place, &options)?,
                }
                let name = Path::new(&name);
                let is_bst = name.extension().is_some_and(|extension| extension == "bst");
                let name =
                    if is_bst { name.file_stem() } else { name.file_name() }.filter(|_| is_wrapped);
                let content = Content::expecting(options.pin());
                (place.dir.clone(), one_file(place, name, content, budget)?, options.with_pin(None))
            }
            Served::Disk(place, disk) => {
                let name = is_wrapped.then_some("disk.img".as_ref());
                (
                    place.dir.clone(),
                    one_file(place, name, Content::of_disk(disk), budget)?,
                    Options::new(),
                )
            }
        };
        let volume = Self {
            tree: RwLock::default(),
            nodes: Arc::new(nodes.into()),
            lock_timeout: options.patience(),
            options: options.lock_timeout(Duration::ZERO),
            top,
            lock,
            is_disk,
            is_read_only: (is_read_only || is_disk).into(),
            has_lost_changes: false.into(),
            report,
        };
        if volume.lock.is_some() {
            let _hold = volume.hold(ROOT)?;
            volume.nodes().hideout = Some(make_hideout(&volume.top).map_err(|error| {
                Error::from(error).with_advice("a folder that cannot be changed needs --read-only")
            })?);
        }
        Ok(volume)
    }

    /// Whether every change is refused.
    pub fn is_read_only(&self) -> bool {
        self.is_read_only.load(Ordering::SeqCst)
    }

    pub(super) fn check_writable(&self) -> Result<()> {
        if self.is_read_only() { refuse(Errno::ROFS) } else { Ok(()) }
    }

    /// Tries a request again for as long as another program's lock is in its way, up to the timeout.
    pub fn patiently<T>(&self, mut request: impl FnMut(&Self) -> Result<T>) -> Result<T> {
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

    pub(super) fn nodes(&self) -> MutexGuard<'_, Nodes> {
        locked(&self.nodes)
    }

    pub(super) fn hold(&self, id: Id) -> Result<Hold> {
        Hold::take(&self.nodes, id)
    }

    pub(super) fn content(&self, id: Id) -> Result<Arc<RwLock<Content>>> {
        Ok(self.nodes().get(id)?.content.clone())
    }

    pub(super) fn home(&self, id: Id) -> Result<Home> {
        Ok(self.nodes().get(id)?.home)
    }

    pub(super) fn place(&self, id: Id) -> Result<Place> {
        self.nodes().place(id)
    }

    pub(super) fn dir(&self, id: Id) -> Result<Dir> {
        self.nodes().dir(id)
    }

    /// Reports an error, unless it is this file's last one again.
    pub(super) fn complain(&self, id: Id, error: &Error) {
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

/// Makes an empty hideout. It needs no `Run` to tell it from a leftover, as the folder's lock does that:
/// whatever is there now is from a mount that has died, and was never promised to anyone.
fn make_hideout(top: &Dir) -> io::Result<Dir> {
    let hideout = top.join(names::HIDEOUT);
    hideout.find()?.map_or(Ok(()), |_| hideout.remove_all())?;
    hideout.create_dir(0o700)?;
    hideout.open_dir()
}

/// The nodes for one file, in a folder if it has a `name`.
fn one_file(place: Place, name: Option<&OsStr>, content: Content, budget: Budget) -> Result<Nodes> {
    let (kind, home) =
        if name.is_some() { (Kind::Folder, Home::Wrapper) } else { (Kind::File, Home::Only) };
    let mut nodes = Nodes::new(place, kind, home, budget);
    let id = name.map_or(ROOT, |name| nodes.add(ROOT, name, Kind::File, Home::Only));
    nodes.get(id)?.content = Arc::new(content.into());
    Ok(nodes)
}
