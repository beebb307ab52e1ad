//! Finding names by their paths from the top of a tree, through no link.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use bestiary_base::locked;
use bestiary_disk::{Dir, Place};

/// A folder with all that is in it, or a single file. Clones are the same tree.
#[derive(Clone)]
pub(crate) struct Tree(Arc<Handles>);

struct Handles {
    top: Place,
    /// The top is opened when it is first needed, since it may have to be made first.
    opened: OnceLock<Dir>,
    /// The folder last asked for. Work goes through a tree folder by folder, so this is nearly always the next.
    last: Mutex<Option<(PathBuf, Dir)>>,
}

impl Tree {
    pub(crate) fn new(top: Place) -> Self {
        Self(Handles { top, opened: OnceLock::new(), last: Mutex::default() }.into())
    }

    /// Opens a folder. The empty path is the top.
    pub(crate) fn dir(&self, path: &Path) -> io::Result<Dir> {
        let Handles { top, opened, last } = &*self.0;
        let top = match opened.get() {
            Some(top) => top,
            None => top.open_dir().map(|top| opened.get_or_init(|| top))?,
        };
        if let Some((_, dir)) = locked(last).as_ref().filter(|(known, _)| known == path) {
            return Ok(dir.clone());
        }
        top.descend(path).inspect(|dir| *locked(last) = Some((path.into(), dir.clone())))
    }

    /// The place of a name, which need not exist. The empty path is the top.
    pub(crate) fn at(&self, path: &Path) -> io::Result<Place> {
        match path.parent().zip(path.file_name()) {
            Some((folder, name)) => Ok(self.dir(folder)?.join(name)),
            None => Ok(self.top()),
        }
    }

    /// Closes the folder last asked for.
    pub(crate) fn let_go(&self) {
        *locked(&self.0.last) = None;
    }

    pub(crate) fn top(&self) -> Place {
        self.0.opened.get().map_or_else(|| self.0.top.clone(), Dir::itself)
    }
}
