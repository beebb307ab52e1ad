//! A folder's handle, and the names in it.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use crate::backend::{self, Access, Heir, Link, Reach, Time};
use crate::file::File;
use crate::names::{self, SideFile};
use crate::os;
use crate::status::{Kind, Space, Status};

/// A folder, which stays this one whatever happens to its name. Clones share one handle.
#[derive(Clone)]
pub struct Dir {
    handle: Arc<Handle>,
    skips_syncs: bool,
}

struct Handle {
    dir: Box<dyn backend::Dir>,
    /// Where it was when it was opened. This is only for messages.
    path: PathBuf,
    identity: OnceLock<Option<(u64, u64)>>,
}

impl Dir {
    /// Opens a folder that a user has named, through any links in that name.
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self::new(Box::new(os::Dir::open(path).map_err(noting_url(path))?), path.into()))
    }

    pub(crate) fn new(dir: Box<dyn backend::Dir>, path: PathBuf) -> Self {
        Self { handle: Handle { dir, path, identity: OnceLock::new() }.into(), skips_syncs: false }
    }

    fn backend(&self) -> &dyn backend::Dir {
        &*self.handle.dir
    }

    fn inner(&self, dir: Box<dyn backend::Dir>, path: &Path) -> Self {
        Self { skips_syncs: self.skips_syncs, ..Self::new(dir, self.handle.path.join(path)) }
    }

    fn file(&self, file: Box<dyn backend::File>) -> File {
        File::new(file, self.skips_syncs)
    }

    /// The same folder, for files of which nothing has been promised. No sync through this handle does
    /// anything, so a power cut may leave them damaged.
    pub fn without_syncs(&self) -> Self {
        Self { skips_syncs: true, ..self.clone() }
    }

    /// Whether the two are clones of one handle.
    pub fn is_same_handle(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.handle, &other.handle)
    }

    /// One name in it, which need not exist.
    pub fn join(&self, name: impl AsRef<OsStr>) -> Place {
        Place { dir: self.clone(), name: name.as_ref().into() }
    }

    /// The folder as a place, for its status, mode and times.
    pub fn itself(&self) -> Place {
        self.join("")
    }

    /// Opens the folder at a relative path of plain names.
    pub fn descend(&self, path: &Path) -> io::Result<Self> {
        match path.iter().nth(1).and_then(|_| self.backend().descend(path)) {
            Some(dir) => Ok(self.inner(dir, path)),
            None => path.iter().try_fold(self.clone(), |dir, name| dir.join(name).open_dir()),
        }
    }

    /// The name at a relative path of plain names. The empty path is the folder itself.
    pub fn at(&self, path: &Path) -> io::Result<Place> {
        let dir = self.descend(path.parent().unwrap_or(path))?;
        Ok(dir.join(path.file_name().unwrap_or_default()))
    }

    /// The folder that it is in. That of the root is the root.
    pub fn parent(&self) -> io::Result<Self> {
        self.join("..").open_dir()
    }

    /// The first thing that `look` finds in this folder or one around it, from the inside out. Guards rest on
    /// the answer, so a failure on the way is an error.
    pub fn search_upwards<T>(
        &self,
        look: impl Fn(&Self) -> io::Result<Option<T>>,
    ) -> io::Result<Option<T>> {
        let mut dir = self.clone();
        loop {
            if let Some(found) = look(&dir)? {
                return Ok(Some(found));
            }
            dir = match dir.parent() {
                Ok(parent) if parent.status()?.is_another_file(&dir.status()?) => parent,
                Ok(_root) => return Ok(None),
                Err(error) if error.kind() != ErrorKind::PermissionDenied => return Err(error),
                // Outside Linux, a folder that we may only pass through cannot be opened. It is another user's.
                Err(_) if dir.can_enter() => return Ok(None),
                Err(error) => {
                    let message = format!("a folder around it cannot be entered: {error}");
                    return Err(io::Error::new(error.kind(), message));
                }
            };
        }
    }

    /// What the disk says of it.
    pub fn status(&self) -> io::Result<Status> {
        self.backend().status("".as_ref())
    }

    /// The `id` of its status, which is asked for only once.
    pub(crate) fn identity(&self) -> io::Result<Option<(u64, u64)>> {
        match self.handle.identity.get() {
            Some(&known) => Ok(known),
            None => self.status().map(|found| *self.handle.identity.get_or_init(|| found.id)),
        }
    }

    /// Whether names can be looked up in it.
    pub fn can_enter(&self) -> bool {
        !self.join(".").status().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
    }

    /// Its names, in order.
    pub fn list(&self) -> io::Result<Vec<(OsString, Kind)>> {
        let mut entries = self.backend().list()?;
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(entries)
    }

    /// The room on its file system, if that says.
    pub fn space(&self) -> Option<Space> {
        self.backend().space().ok().filter(|space| space.total > 0)
    }

    /// A private file in it that never has a name, and vanishes when it is closed.
    pub fn create_scratch(&self) -> io::Result<File> {
        match self.create_nameless(true) {
            Some(file) => Ok(file),
            None => {
                Ok(self
                    .file(self.backend().create_scratch(&names::of_run(getrandom::u64()?, None))?))
            }
        }
    }

    /// A file that has no name until [`Place::give_to`]. Only some file systems can make one.
    pub(crate) fn create_nameless(&self, private: bool) -> Option<File> {
        self.backend().create_nameless(private).map(|file| self.file(file))
    }

    /// Makes the names that were given and removed in it survive a power cut. A folder may be writable
    /// without being readable, and then this can do nothing.
    #[track_caller]
    pub fn sync_names(&self) -> io::Result<()> {
        let synced = match self.itself().open(Access::Sync) {
            Ok(opened) => opened.sync(Reach::All),
            Err(error) => Err(error),
        };
        synced.or_else(|error| {
            if error.kind() == ErrorKind::PermissionDenied { Ok(()) } else { Err(error) }
        })
    }

    /// A handle for [`File::sync_volume`], if its file system has such a call.
    pub fn open_volume(&self) -> Option<File> {
        self.itself().open(Access::Read).ok().filter(|file| file.backend().can_sync_volume())
    }
}

/// A name in a folder. If it is a symbolic link, everything here is about the link itself.
#[derive(Clone)]
pub struct Place {
    /// The folder.
    pub dir: Dir,
    /// The name, which is empty for the folder itself.
    pub name: OsString,
}

impl Place {
    /// Finds what a user has named, through any links in that name. It need not exist, unless it is
    /// [spelled as a folder](names_folder), but the folder that it is in must.
    pub fn resolve(path: &Path) -> io::Result<Self> {
        const MOST_LINKS: usize = 40;
        let (mut now, mut is_folder) = (os::spelled_out(path), names_folder(path));
        for _ in 0..MOST_LINKS {
            let Some((folder, name)) = now.parent().zip(now.file_name()) else {
                return Ok(Dir::open(&now)?.itself());
            };
            let opened = os::Dir::open(&Path::new(".").join(folder)).map_err(noting_url(path))?;
            let place = Dir::new(Box::new(opened), folder.into()).join(name);
            let Ok(link) = place.read_link() else {
                let is_right = !is_folder || place.status()?.kind == Kind::Folder;
                return if is_right { Ok(place) } else { Err(ErrorKind::NotADirectory.into()) };
            };
            is_folder |= names_folder(&link.text);
            // The system may forbid following it, as Linux does for another user's link in `/tmp`.
            match os::status_at(&now, true) {
                Err(error) if error.kind() == ErrorKind::PermissionDenied => return Err(error),
                _ => now = folder.join(link.text),
            }
        }
        Err(io::Error::other("too many levels of symbolic links"))
    }

    /// The same for a folder that may be missing, however it is spelled.
    pub fn resolve_folder(path: &Path) -> io::Result<Self> {
        Self::resolve(path.components().as_path())
    }

    /// The same for something that is to be created if it is missing. A link that leads nowhere is refused,
    /// since it may be to a disk that is not mounted.
    pub fn resolve_target(path: &Path) -> io::Result<Self> {
        let place = Self::resolve(path)?;
        if path.is_symlink() { place.status().map(|_| place) } else { Ok(place) }
    }

    /// Its name for a message. A folder on the way may have been renamed since.
    pub fn path(&self) -> PathBuf {
        self.dir.handle.path.join(&self.name).components().collect()
    }

    /// Where the journal or the log of this file would be.
    pub fn side_file(&self, side: SideFile) -> Self {
        self.dir.join(side.of(&self.name))
    }

    /// What the disk says of it.
    pub fn status(&self) -> io::Result<Status> {
        self.dir.backend().status(&self.name)
    }

    /// The same, or nothing if the name is free, or too long for anything to have it.
    pub fn find(&self) -> io::Result<Option<Status>> {
        match self.status() {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidFilename) =>
            {
                Ok(None)
            }
            found => found.map(Some),
        }
    }

    /// Whether it is, or lies in, the folder that has this status. Names would not tell, where case is ignored.
    pub fn is_within(&self, outer: &Status) -> io::Result<bool> {
        let is_outer = |dir: &Dir| Ok(dir.status()?.is_same_file(outer).then_some(()));
        Ok(self.find()?.is_some_and(|found| found.is_same_file(outer))
            || self.dir.search_upwards(is_outer)?.is_some())
    }

    /// Whether it belongs to this process's user, or to the owner of `other` in the same folder.
    pub fn belongs_to_owner_or_user(&self, other: &OsStr) -> io::Result<bool> {
        self.dir.backend().belongs_to_owner_or_user(&self.name, other)
    }

    /// What it says, if it is a link.
    pub fn read_link(&self) -> io::Result<Link> {
        self.dir.backend().read_link(&self.name)
    }

    /// Opens it, without waiting for the other end of a FIFO.
    pub fn open(&self, access: Access) -> io::Result<File> {
        self.dir.backend().open(&self.name, access).map(|file| self.dir.file(file))
    }

    /// Opens it as a folder.
    pub fn open_dir(&self) -> io::Result<Dir> {
        if self.name.is_empty() {
            return Ok(self.dir.clone());
        }
        Ok(self.dir.inner(self.dir.backend().open_dir(&self.name)?, self.name.as_ref()))
    }

    /// Creates a file here, if the name is free. A `private` one is for its owner alone.
    pub fn create(&self, private: bool) -> io::Result<File> {
        self.dir.backend().create(&self.name, private).map(|file| self.dir.file(file))
    }

    /// Creates a folder here. The umask applies.
    pub fn create_dir(&self, mode: u32) -> io::Result<()> {
        self.dir.backend().create_dir(&self.name, mode)
    }

    /// Creates a symbolic link here.
    pub fn create_link(&self, link: &Link) -> io::Result<()> {
        self.dir.backend().create_link(&self.name, link)
    }

    /// Gives this name, which must be free, to a nameless file.
    pub(crate) fn give_to(&self, file: &File) -> io::Result<()> {
        self.dir.backend().give_name(file.backend(), &self.name)
    }

    /// Renames it in one step. Unless it may `replace` what is there, that fails with `AlreadyExists`.
    pub fn rename(&self, to: &Self, replace: bool) -> io::Result<()> {
        self.dir.backend().rename(&self.name, to.dir.backend(), &to.name, replace)
    }

    /// Removes anything but a folder.
    pub fn remove(&self) -> io::Result<()> {
        self.dir.backend().remove(&self.name)
    }

    /// Removes an empty folder.
    pub fn remove_dir(&self) -> io::Result<()> {
        self.dir.backend().remove_dir(&self.name)
    }

    /// Removes it, with all that is in it.
    pub fn remove_all(&self) -> io::Result<()> {
        if self.status()?.kind != Kind::Folder {
            return self.remove();
        }
        let dir = self.open_dir()?;
        dir.list()?.iter().try_for_each(|(name, _)| dir.join(name).remove_all())?;
        drop(dir);
        self.remove_dir()
    }

    /// Sets its permissions, where its file system has any. A link has none, and is left alone.
    pub fn set_mode(&self, mode: u32) -> io::Result<()> {
        self.dir.backend().set_mode(&self.name, mode)
    }

    /// Sets those of its times that are given.
    pub fn set_times(&self, accessed: Option<Time>, modified: Option<Time>) -> io::Result<()> {
        self.dir.backend().set_times(&self.name, accessed, modified)
    }

    /// Sets the time of its last change.
    pub fn set_modified(&self, time: SystemTime) -> io::Result<()> {
        self.set_times(None, Some(Time::At(time)))
    }

    /// Sets its user, its group or both.
    pub fn set_owner(&self, user: Option<u32>, group: Option<u32>) -> io::Result<()> {
        self.dir.backend().set_owner(&self.name, user, group)
    }

    /// Passes on what `heir` says to a file that is private so far. It fails rather than let in anyone whom
    /// this one keeps out.
    pub fn bequeath(&self, to: &File, heir: Heir) -> io::Result<()> {
        self.dir.backend().bequeath(&self.name, to.backend(), heir)
    }

    /// On Windows, takes this free name so that nobody can create, open or remove it until the result is
    /// dropped. That stands in for the lock of a file that must be closed before it can be replaced. Other
    /// systems can replace an open file, and return nothing.
    pub fn hold(&self) -> io::Result<Option<File>> {
        Ok(self.dir.backend().hold_name(&self.name)?.map(|file| self.dir.file(file)))
    }

    /// Whether anyone [holds](Self::hold) it.
    pub fn is_held(&self) -> bool {
        self.dir.backend().is_held(&self.name)
    }
}

/// Whether a path ends in `/` or `/.`, which say that it is a folder's. Rust's own methods pass over both.
pub fn names_folder(path: &Path) -> bool {
    let text = path.to_string_lossy();
    text.strip_suffix('.').unwrap_or(&text).ends_with(std::path::is_separator)
}

/// Says so if a file was not found because its name is a URL.
pub fn noting_url(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| {
        let text = path.to_string_lossy();
        let is_url = text.split_once("://").is_some_and(|(scheme, _)| !scheme.contains('/'));
        if !is_url || !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidFilename) {
            return error;
        }
        io::Error::new(
            ErrorKind::NotFound,
            "this is a URL, and only a local file can be named here",
        )
    }
}
