//! Keeping our own work from showing in modes and times.
//!
//! A file's mode and time are those of its backing file. But a commit comes later than the write, and
//! moves the times of the file and of its folder. It also needs permissions that a program with the file
//! open does not. So while we work, the true mode and time are kept in the node, and the owner has every
//! permission that we need. Both are put back afterwards.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use bestiary::{Result, sys};
use fuser::FileType;

use crate::backing::{self, NOW, UNCHANGED};
use crate::locked;
use crate::nodes::{Home, Id, Nodes, ROOT, Shown};

/// A hold on one node and the folders around its backing file. It must not be dropped while the nodes
/// are locked.
pub(crate) struct Hold {
    nodes: Arc<Mutex<Nodes>>,
    /// From the outside in.
    held: Vec<Id>,
}

/// The owner's permissions that our work needs.
fn needed(kind: FileType) -> u32 {
    if kind == FileType::Directory { 0o700 } else { 0o600 }
}

impl Hold {
    pub(crate) fn take(nodes: &Arc<Mutex<Nodes>>, id: Id) -> Result<Self> {
        let mut hold = Self { nodes: nodes.clone(), held: Vec::new() };
        let mut nodes = locked(nodes);
        let chain = match nodes.get(id)?.home {
            Home::Draft | Home::Orphan => vec![id, ROOT],
            Home::Only => vec![id],
            _ => nodes.lineage(id).map(|(id, _)| id).collect(),
        };
        for id in chain.into_iter().rev() {
            nodes.hold(id)?;
            hold.held.push(id);
        }
        Ok(hold)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut nodes = locked(&self.nodes);
        for &id in self.held.iter().rev() {
            // Only its owner may set a file's mode or time, and there is nobody to tell.
            drop(nodes.let_go(id));
            nodes.prune(id);
        }
    }
}

impl Nodes {
    fn hold(&mut self, id: Id) -> Result<()> {
        if let Some(shown) = &mut self.get(id)?.shown {
            shown.holds += 1;
            return Ok(());
        }
        let path = self.path(id)?;
        let (found, node) = (path.symlink_metadata()?, self.get(id)?);
        let (mode, modified) = (found.mode() & 0o7777, found.modified()?);
        node.shown = Some(Shown { mode, modified, backing_inode: found.ino(), holds: 1 });
        if mode | needed(node.kind) != mode {
            // If this fails, so does the work that needs it, with its own error.
            drop(backing::set_mode(&path, mode | needed(node.kind)));
        }
        Ok(())
    }

    fn let_go(&mut self, id: Id) -> Result<()> {
        let is_last = |shown: &mut Shown| {
            shown.holds -= 1;
            shown.holds == 0
        };
        let Some(shown) = self.get(id)?.shown.take_if(is_last) else { return Ok(()) };
        let path = self.path(id)?;
        let found = path.symlink_metadata()?;
        if found.ino() != shown.backing_inode {
            return Ok(());
        }
        if found.mode() & 0o7777 != shown.mode {
            backing::set_mode(&path, shown.mode)?;
        }
        if found.modified()? != shown.modified {
            sys::set_modified(&path, shown.modified)?;
        }
        Ok(())
    }

    pub(crate) fn set_mode(&mut self, id: Id, path: &Path, mode: u32) -> Result<()> {
        let node = self.get(id)?;
        let extra = if node.shown.is_some() { needed(node.kind) } else { 0 };
        backing::set_mode(path, mode | extra)?;
        node.shown.iter_mut().for_each(|shown| shown.mode = mode);
        Ok(())
    }

    /// Notes that a program has changed a file, or the names in a folder.
    pub(crate) fn touch(&mut self, id: Id) {
        if let Some(shown) = self.get(id).ok().and_then(|node| node.shown.as_mut()) {
            shown.modified = SystemTime::now();
        } else if let Ok(path) = self.path(id) {
            drop(backing::set_times(&path, UNCHANGED, NOW));
        }
    }
}
