//! Keeping our own work from showing in modes and times.
//!
//! A file's mode and time are those of its backing file. But a commit comes later than the write, and
//! moves the times of the file and of its folder. It also needs permissions that a program with the file
//! open does not. So while we work, the true mode and time are kept in the node, and the owner has every
//! permission that we need. Both are put back afterwards.
//!
//! The `Loan` of a `sync` would not do. That has one user, while here programs look at the mode and change it
//! meanwhile, and any number of requests may share a hold.

use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use bestiary_base::{Result, locked};
use bestiary_disk::{Kind, Place, Time};

use super::nodes::{Home, Id, Nodes, ROOT, Shown};
use crate::loan::{LIST_AND_CHANGE, READ_AND_WRITE};

/// A hold on one node and the folders around its backing file. It must not be dropped while the nodes
/// are locked.
pub(super) struct Hold {
    nodes: Arc<Mutex<Nodes>>,
    /// From the outside in.
    held: Vec<Id>,
}

/// The owner's permissions that our work needs.
fn needed(kind: Kind) -> u32 {
    if kind == Kind::Folder { LIST_AND_CHANGE } else { READ_AND_WRITE }
}

impl Hold {
    pub(super) fn take(nodes: &Arc<Mutex<Nodes>>, id: Id) -> Result<Self> {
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
        let place = self.place(id)?;
        let (found, node) = (place.status()?, self.get(id)?);
        let (mode, modified) = (found.mode, found.modified);
        node.shown = Some(Shown { mode, modified, backing: found.id, holds: 1 });
        if mode | needed(node.kind) != mode {
            // If this fails, so does the work that needs it, with its own error.
            drop(place.set_mode(mode | needed(node.kind)));
        }
        Ok(())
    }

    fn let_go(&mut self, id: Id) -> Result<()> {
        let is_last = |shown: &mut Shown| {
            shown.holds -= 1;
            shown.holds == 0
        };
        let Some(shown) = self.get(id)?.shown.take_if(is_last) else { return Ok(()) };
        let place = self.place(id)?;
        let found = place.status()?;
        if found.id != shown.backing {
            return Ok(());
        }
        if found.mode != shown.mode {
            place.set_mode(shown.mode)?;
        }
        if found.modified != shown.modified {
            place.set_modified(shown.modified)?;
        }
        Ok(())
    }

    pub(super) fn set_mode(&mut self, id: Id, place: &Place, mode: u32) -> Result<()> {
        let node = self.get(id)?;
        let extra = if node.shown.is_some() { needed(node.kind) } else { 0 };
        place.set_mode(mode | extra)?;
        node.shown.iter_mut().for_each(|shown| shown.mode = mode);
        Ok(())
    }

    /// Notes that a program has changed a file, or the names in a folder.
    pub(super) fn touch(&mut self, id: Id) {
        if let Some(shown) = self.get(id).ok().and_then(|node| node.shown.as_mut()) {
            shown.modified = SystemTime::now();
        } else if let Ok(place) = self.place(id) {
            drop(place.set_times(None, Some(Time::Now)));
        }
    }
}
