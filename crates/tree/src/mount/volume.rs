//! What is served, and what every request starts from.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, RwLock};
use std::time::{Duration, Instant};

use bestiary_base::{Error, ErrorKind, Result, locked};
use bestiary_disk::{Dir, File, Kind, Place};
use bestiary_file::{Intent, Options, OptionsExt, Source, check_editable, open_reader};
use rustix::io::Errno;

use super::Id;
use super::budget::Budget;
use super::content::{Content, State};
use super::errors::{errno_of, error_of, refuse};
use super::nodes::{Home, Nodes, ROOT};
use crate::folder::{Directory, Folder, Seal};
use crate::format::TOP;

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

pub(super) enum Backing {
    /// With its lock, if this mount may change it.
    Folder(Arc<Folder>, #[expect(dead_code, reason = "it is only held")] Option<File>),
    /// With whether the user has asked for one version, so that only our own changes may follow it.
    File(Place, bool),
    Disk(Place),
}

/// The file system itself.
pub struct Volume {
    nodes: Mutex<Nodes>,
    pub(super) backing: Backing,
    /// They wait for no lock, since a content is locked meanwhile.
    pub(super) options: Options,
    lock_timeout: Duration,
    /// The served folder, or the one that the served file is in.
    pub(super) top: Dir,
    pub(super) is_read_only: AtomicBool,
    /// Whether the folder is known to be durably unsealed.
    pub(super) has_begun: Mutex<bool>,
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
        let budget = Budget::new(descriptors);
        let (top, backing, nodes, options) = match served {
            Served::Folder(mut folder) => {
                let lock = if is_read_only { None } else { lock_for_changes(&folder)? };
                let manifest = match folder.pin.map(|_| folder.read_seal()).transpose()? {
                    Some(Seal::Sealed(manifest)) => Some(manifest),
                    _ => None,
                };
                let options = folder.options.clone();
                folder.options = options.clone().lock_timeout(Duration::ZERO);
                let folder = Arc::new(folder);
                let mut nodes = Nodes::new(Some(folder.clone()), manifest, budget);
                nodes.add(0, b"", (Kind::Folder, 0), Home::Listed, Some(folder.top()));
                (folder.dir.clone(), Backing::Folder(folder, lock), nodes, options)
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
                let content =
                    Content { last_version: options.pin().map(Box::new), ..Content::default() };
                let nodes = one_file(name, content, budget)?;
                (
                    place.dir.clone(),
                    Backing::File(place, options.pin().is_some()),
                    nodes,
                    options.with_pin(None),
                )
            }
            Served::Disk(place, disk) => {
                let content = Content { state: State::Disk(disk), ..Content::default() };
                let nodes = one_file(is_wrapped.then_some("disk.img".as_ref()), content, budget)?;
                (place.dir.clone(), Backing::Disk(place), nodes, Options::new())
            }
        };
        Ok(Self {
            nodes: nodes.into(),
            is_read_only: (is_read_only || matches!(backing, Backing::Disk(_))).into(),
            backing,
            lock_timeout: options.patience(),
            options: options.lock_timeout(Duration::ZERO),
            top,
            has_begun: false.into(),
            has_lost_changes: false.into(),
            report,
        })
    }

    /// Whether every change is refused.
    pub fn is_read_only(&self) -> bool {
        self.is_read_only.load(Ordering::SeqCst)
    }

    pub(super) fn check_writable(&self) -> Result<()> {
        if self.is_read_only() { refuse(Errno::ROFS) } else { Ok(()) }
    }

    /// Fails for a single file, beside which nothing can be made.
    pub(super) fn folder(&self) -> Result<&Folder> {
        if let Backing::Folder(folder, _) = &self.backing {
            Ok(folder)
        } else {
            Err(error_of(Errno::PERM))
        }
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

    pub(super) fn content(&self, id: Id) -> Result<Arc<RwLock<Content>>> {
        Ok(self.nodes().get(id)?.content.clone())
    }

    /// Whether a request for this node would have to wait for another.
    pub fn is_busy(&self, id: Id) -> bool {
        self.content(id).is_ok_and(|file| file.try_read().is_err())
    }

    /// The same for a name.
    pub fn is_name_busy(&self, parent: Id, name: &OsStr) -> bool {
        let mut nodes = self.nodes();
        let id = nodes
            .inside(parent)
            .ok()
            .and_then(|inside| inside.children.get(name.as_encoded_bytes()).copied());
        drop(nodes);
        id.is_some_and(|id| self.is_busy(id))
    }

    pub(super) fn home(&self, id: Id) -> Result<Home> {
        Ok(self.nodes().get(id)?.home)
    }

    /// Reports an error, unless it is this file's last one again.
    pub(super) fn complain(&self, id: Id, error: &Error) {
        // A lock is waited for, and the kernel looks a name up again if its node has gone.
        if error.kind() == ErrorKind::Locked
            || (error.as_io().is_some() && errno_of(error) == Errno::STALE)
        {
            return;
        }
        let (mut nodes, words) = (self.nodes(), error.to_string().into_boxed_str());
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

fn lock_for_changes(folder: &Folder) -> Result<Option<File>> {
    folder.check_whole()?;
    if folder.pin.is_some() {
        return Err(Error::invalid(
            "a folder whose version is pinned is mounted with --read-only, since any change ends that version",
        ));
    }
    folder.lock(&folder.options)
}

/// The nodes for one file, in a folder if it has a `name`.
fn one_file(name: Option<&OsStr>, content: Content, budget: Budget) -> Result<Nodes> {
    let mut nodes = Nodes::new(None, None, budget);
    if name.is_some() {
        let nowhere = Directory { id: TOP, path: "".into(), is_conflict_copy: false };
        nodes.add(0, b"", (Kind::Folder, 0), Home::Wrapper, Some(nowhere));
    }
    let parent = name.map_or(0, |_| ROOT);
    let id = nodes.add(
        parent,
        name.unwrap_or_default().as_encoded_bytes(),
        (Kind::File, 0),
        Home::Only,
        None,
    );
    nodes.get(id)?.content = Arc::new(content.into());
    Ok(nodes)
}
