//! The files and folders that the kernel knows by number, and their entries.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, RwLock};
use std::time::Instant;

use bestiary_base::{Error, Result};
use bestiary_disk::{Kind, name_from_bytes};
use rustix::io::Errno;

use super::Id;
use super::budget::Budget;
use super::content::Content;
use super::errors::{error_of, refuse};
use super::listed::Listed;
use crate::folder::{Directory, Fault, Folder, Item};
use crate::format::Manifest;

/// The top of the mount.
pub const ROOT: Id = 1;

/// How a node is tied to the disk.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Home {
    /// It has an entry in its directory.
    Listed,
    /// It is a new file, which gets one when it is handed over.
    New,
    /// It lost its name while a program had it open, or was about to open it.
    Orphan,
    Gone,
    /// It is the one file that is served.
    Only,
    /// It is the folder in which the one file is shown.
    Wrapper,
}

pub(super) struct Node {
    pub(super) kind: Kind,
    pub(super) home: Home,
    pub(super) parent: Id,
    pub(super) name: Box<[u8]>,
    /// The number that its entry has. That is the node's own too, unless another node had it first.
    pub(super) inode: u64,
    /// How often the kernel has been given this node, less how often it has forgotten it.
    lookups: u64,
    /// How often it is open, and how many of those are for writing.
    pub(super) opens: u32,
    pub(super) writers: u32,
    /// Whether changes to it, or a new file in it, have been lost, and no `fsync` has said so yet.
    pub(super) owes_an_error: bool,
    /// The size that the kernel has from our answers, and from its own writes.
    pub(super) told_len: u64,
    /// The last error reported, so that one which repeats is told once.
    pub(super) last_complaint: Box<str>,
    pub(super) content: Arc<RwLock<Content>>,
    /// The entry that its content's change is based on. It is noted here too, so that it can be had without that lock.
    pub(super) base: Option<Arc<Item>>,
    /// What a link said before it was replaced, for a program that has just found it.
    pub(super) last_target: Option<Box<Path>>,
    inside: Option<Box<Inside>>,
}

/// What only a directory's node has.
pub(super) struct Inside {
    pub(super) directory: Arc<Directory>,
    /// Those that have a node.
    pub(super) children: HashMap<Box<[u8]>, Id>,
    listed: Option<Listed>,
    /// How many requests are changing its store. It is not listed meanwhile, since that would show them half done.
    pub(super) changers: usize,
    /// Whether its entry, and the way to its store, are known to be durable.
    pub(super) is_durable: bool,
    /// Whether something has been moved out of it since its store was last synced.
    pub(super) has_departures: bool,
    /// The node whose entry has replaced another, of which the removal may not be durable yet.
    pub(super) last_winner: Option<Id>,
}

impl Node {
    /// Whether it is an orphan that nothing can reach any more.
    pub(super) fn is_abandoned(&self) -> bool {
        self.home == Home::Orphan && (self.lookups, self.opens) == (0, 0)
    }

    fn stands_for(&self, item: &Item) -> bool {
        let is_its_directory = |inside: &Inside| inside.directory.id == item.head.id;
        (self.kind, self.inode) == (item.kind(), item.head.inode())
            && self.inside.as_deref().is_none_or(is_its_directory)
    }

    /// Whether we are changing it, so that what the store says of it does not count.
    fn is_busy(&self) -> bool {
        matches!(self.home, Home::New | Home::Only)
            || !self.content.try_read().is_ok_and(|content| content.change.is_none())
    }
}

pub(super) struct Nodes {
    folder: Option<Arc<Folder>>,
    /// Only if the folder's version is pinned.
    manifest: Option<Arc<Manifest>>,
    all: HashMap<Id, Node>,
    /// Those with changes that have not been handed over.
    pub(super) changed: BTreeSet<Id>,
    pub(super) budget: Budget,
    /// How often files are open, in all.
    pub(super) opens: u64,
    /// When a program last closed a file, or listed or changed a directory.
    pub(super) last_use: Instant,
}

impl Nodes {
    pub(super) fn new(
        folder: Option<Arc<Folder>>,
        manifest: Option<Arc<Manifest>>,
        budget: Budget,
    ) -> Self {
        Self {
            folder,
            manifest,
            all: HashMap::new(),
            changed: BTreeSet::new(),
            budget,
            opens: 0,
            last_use: Instant::now(),
        }
    }

    /// Makes a node, which counts as looked up once. The first is the top.
    pub(super) fn add(
        &mut self,
        parent: Id,
        name: &[u8],
        (kind, inode): (Kind, u64),
        home: Home,
        directory: Option<Directory>,
    ) -> Id {
        let id = if self.all.is_empty() { ROOT } else { self.free_id(inode) };
        let inside = directory.map(|directory| Inside {
            directory: directory.into(),
            children: HashMap::new(),
            listed: None,
            changers: 0,
            is_durable: false,
            has_departures: false,
            last_winner: None,
        });
        let node = Node {
            kind,
            home,
            parent: 0,
            name: Box::default(),
            inode,
            lookups: 1,
            opens: 0,
            writers: 0,
            owes_an_error: false,
            told_len: 0,
            last_complaint: Box::default(),
            content: Arc::default(),
            base: None,
            last_target: None,
            inside: inside.map(Box::new),
        };
        self.all.insert(id, node);
        self.rename(id, parent, name);
        id
    }

    /// Makes the node of an entry.
    pub(super) fn add_entry(&mut self, parent: Id, item: &Item) -> Result<Id> {
        let outer = self.inside(parent)?.directory.clone();
        let inner = self
            .folder
            .as_ref()
            .filter(|_| item.kind() == Kind::Folder)
            .map(|folder| folder.inner(&outer, item));
        Ok(self.add(parent, &item.name, (item.kind(), item.head.inode()), Home::Listed, inner))
    }

    /// A file and its conflict copy have one inode number, so the second to be found gets the next.
    pub(super) fn free_id(&self, inode: u64) -> Id {
        let mut ids = (0..).map(|step| inode.wrapping_add(step));
        ids.find(|id| *id > ROOT && !self.all.contains_key(id)).expect("not every number is taken")
    }

    pub(super) fn get(&mut self, id: Id) -> Result<&mut Node> {
        self.all.get_mut(&id).ok_or_else(|| error_of(Errno::STALE))
    }

    pub(super) fn inside(&mut self, id: Id) -> Result<&mut Inside> {
        self.get(id)?.inside.as_deref_mut().ok_or_else(|| error_of(Errno::NOTDIR))
    }

    /// The node and the folders around it, from the inside out.
    pub(super) fn lineage(&self, id: Id) -> impl Iterator<Item = (Id, &Node)> {
        let with_node = |id| self.all.get(&id).map(|node| (id, node));
        std::iter::successors(with_node(id), move |(_, node)| with_node(node.parent))
    }

    /// Its name from the top of the mount.
    pub(super) fn shown_path(&self, id: Id) -> PathBuf {
        let names = Vec::from_iter(self.lineage(id).map(|(_, node)| name_from_bytes(&node.name)));
        names.iter().rev().collect()
    }

    /// What a directory holds, listed again if it may have changed. See [`Listed::is_stale`] for `missed`.
    pub(super) fn listed(&mut self, id: Id, missed: bool) -> Result<&mut Listed> {
        let (folder, manifest) =
            (self.folder.clone().ok_or_else(|| error_of(Errno::PERM))?, self.manifest.clone());
        let Inside { directory, listed, changers, .. } = self.inside(id)?;
        let is_stale = |listed: &Listed| {
            Ok::<_, Error>(*changers == 0 && listed.is_stale(&folder, directory, missed)?)
        };
        if listed.as_ref().map_or(Ok(true), is_stale)? {
            // The old one goes first, so that a large directory is not in memory twice.
            *listed = None;
            *listed = Some(Listed::read(&folder, directory, manifest.as_deref(), |listing| {
                Ok(listing.is_untidy())
            })?);
        }
        Ok(listed.as_mut().expect("it has just been read"))
    }

    pub(super) fn set_listed(&mut self, id: Id, listed: Listed) -> Result<()> {
        self.inside(id).map(|inside| inside.listed = Some(listed))
    }

    /// The directory that has a node's entry. The top has its own.
    pub(super) fn container(&mut self, id: Id) -> Result<Id> {
        match self.get(id)? {
            Node { home: Home::Listed | Home::New, parent, .. } => {
                Ok(if id == ROOT { ROOT } else { *parent })
            }
            _ => refuse(Errno::STALE),
        }
    }

    /// A node's entry, as last listed, and the directory that has it.
    pub(super) fn entry(&mut self, id: Id, missed: bool) -> Result<(Arc<Directory>, Arc<Item>)> {
        let container = self.container(id)?;
        if missed || self.inside(container)?.listed.is_none() {
            self.listed(container, missed)?;
        }
        let (node, inside) = (&self.all[&id], self.all[&container].inside.as_deref());
        let found = inside.and_then(|inside| {
            Some((inside.directory.clone(), inside.listed.as_ref()?.get(&node.name)?.clone()))
        });
        found.filter(|(_, item)| node.stands_for(item)).ok_or_else(|| error_of(Errno::STALE))
    }

    /// The node of a name, if that exists. It must be [forgotten](Self::forget) again.
    pub(super) fn look_up(&mut self, parent: Id, name: &[u8]) -> Result<Option<Id>> {
        let is_real = self.get(parent)?.home == Home::Listed;
        let item = if is_real && !name.is_empty() {
            self.listed(parent, false)?.get(name).cloned()
        } else {
            None
        };
        if let Some(id) = self.inside(parent)?.children.get(name).copied() {
            let node = self.get(id)?;
            if item.as_ref().is_some_and(|item| node.stands_for(item)) || node.is_busy() {
                node.lookups += 1;
                return Ok(Some(id));
            }
            // Another program has removed or moved its entry.
            self.detach(id, Home::Gone);
        }
        let Some(item) = item else { return Ok(None) };
        if matches!(item.fault, Some(Fault::Missing | Fault::PutBack)) {
            item.check()?;
        }
        self.adopt(parent, &item).map(Some)
    }

    /// Finds a node for an entry that has none under its name. It may have one under the name that it had before another
    /// computer moved it.
    fn adopt(&mut self, parent: Id, item: &Item) -> Result<Id> {
        let id = item.head.inode();
        if !self.all.get(&id).is_some_and(|node| {
            node.stands_for(item) && matches!(node.home, Home::Listed | Home::Gone)
        }) {
            return self.add_entry(parent, item);
        }
        let is_elsewhere =
            self.entry(id, true).is_ok() || self.lineage(parent).any(|(around, _)| around == id);
        match is_elsewhere || self.all[&id].is_busy() {
            // Emptying it under one name would empty it under the other.
            true if item.kind() == Kind::Folder => Err(Fault::Repeated.into()),
            true => self.add_entry(parent, item),
            false => {
                self.rename(id, parent, &item.name);
                let node = self.get(id)?;
                (node.home, node.lookups) = (Home::Listed, node.lookups + 1);
                Ok(id)
            }
        }
    }

    pub(super) fn forget(&mut self, id: Id, lookups: u64) {
        self.all.entry(id).and_modify(|node| node.lookups = node.lookups.saturating_sub(lookups));
        self.prune(id);
    }

    /// Drops a node that nothing needs any more, and then likewise the folders around it.
    pub(super) fn prune(&mut self, mut id: Id) {
        while let Some(node) = self.all.get(&id)
            && (node.lookups, node.opens) == (0, 0)
            && node
                .inside
                .as_ref()
                .is_none_or(|inside| inside.children.is_empty() && inside.changers == 0)
            && !(node.owes_an_error && node.home == Home::Listed)
            && matches!(node.home, Home::Listed | Home::Gone)
            && !(self.budget.has(id) || self.changed.contains(&id))
            && id != ROOT
        {
            let parent = self.unlink(id);
            self.all.remove(&id);
            id = parent;
        }
    }

    /// Takes a node out of its folder, and returns that.
    fn unlink(&mut self, id: Id) -> Id {
        let Some(node) = self.all.get_mut(&id) else { return 0 };
        let (parent, name) = (std::mem::take(&mut node.parent), node.name.clone());
        if let Ok(inside) = self.inside(parent)
            && inside.children.get(&name) == Some(&id)
        {
            inside.children.remove(&name);
        }
        parent
    }

    /// Takes a node's name away. It is then an orphan, or gone.
    pub(super) fn detach(&mut self, id: Id, home: Home) {
        self.unlink(id);
        self.changed.remove(&id);
        self.all.entry(id).and_modify(|node| node.home = home);
    }

    pub(super) fn rename(&mut self, id: Id, parent: Id, name: &[u8]) {
        self.unlink(id);
        self.all.entry(id).and_modify(|node| (node.parent, node.name) = (parent, name.into()));
        _ = self.inside(parent).map(|inside| inside.children.insert(name.into(), id));
    }

    /// The children of a directory that have no entry.
    pub(super) fn unlisted_children(&self, id: Id) -> impl Iterator<Item = (Id, &Node)> {
        let children = self
            .all
            .get(&id)
            .and_then(|node| node.inside.as_ref())
            .map(|inside| inside.children.values());
        children
            .into_iter()
            .flatten()
            .map(|child| (*child, &self.all[child]))
            .filter(|(_, node)| node.home != Home::Listed)
    }

    /// The stored names of the files that we are changing.
    pub(super) fn being_changed(&self) -> Vec<OsString> {
        let bases = self.changed.iter().filter_map(|id| self.all.get(id)?.base.as_ref());
        bases.map(|base| base.stored.clone()).collect()
    }

    /// The files that some program has open for writing.
    pub(super) fn being_written(&self) -> Vec<Id> {
        self.all.iter().filter(|(_, node)| node.writers > 0).map(|(&id, _)| id).collect()
    }

    pub(super) fn orphans(&self) -> Vec<Id> {
        self.all.iter().filter(|(_, node)| node.home == Home::Orphan).map(|(&id, _)| id).collect()
    }
}
