//! The files and folders that the kernel knows by number, and where their backing files are.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::{Arc, RwLock};
use std::time::{Instant, SystemTime};

use bestiary_base::Result;
use bestiary_disk::{Dir, Kind, Place, Status};
use rustix::io::Errno;

pub(super) use super::Id;
use super::budget::Budget;
use super::content::Content;
use super::errors::{errno_of, error_of, refuse};

/// The top of the mount.
pub const ROOT: Id = 1;

/// Where a node's backing file is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Home {
    /// Under the node's own name.
    Named,
    /// In the hideout, because it is new. It is written without waiting for the disk, and takes its name
    /// once it is durable. So a power cut never leaves a name on a damaged file.
    Draft,
    /// In the hideout, because it lost its name while a program had it open, or was about to open it.
    Orphan,
    Gone,
    /// It is the one file that is served.
    Only,
    /// It has none, since it is the folder in which the one file is shown.
    Wrapper,
}

/// What is shown of a node while our own work disturbs its backing file. See `hold`.
pub(super) struct Shown {
    pub(super) mode: u32,
    pub(super) modified: SystemTime,
    pub(super) backing: Option<(u64, u64)>,
    pub(super) holds: usize,
}

pub(super) struct Node {
    pub(super) kind: Kind,
    pub(super) home: Home,
    pub(super) parent: Id,
    name: OsString,
    /// Those that have a node.
    children: BTreeMap<OsString, Id>,
    /// How often the kernel has been given this node, less how often it has forgotten it.
    lookups: u64,
    /// How often it is open, and how many of those are for writing.
    pub(super) opens: usize,
    pub(super) writers: usize,
    pub(super) shown: Option<Shown>,
    /// Whether changes to it, or a new file in it, have been lost, and no `fsync` has said so yet.
    pub(super) owes_an_error: bool,
    /// The size that the kernel has from our answers, and from its own writes.
    pub(super) told_len: u64,
    /// The attributes last given out.
    pub(super) last_attributes: Option<Status>,
    /// The last error reported, so that one which repeats is told once.
    pub(super) last_complaint: String,
    pub(super) content: Arc<RwLock<Content>>,
}

impl Node {
    /// Whether it is an orphan that nothing can reach any more.
    pub(super) fn is_abandoned(&self) -> bool {
        self.home == Home::Orphan && (self.lookups, self.opens) == (0, 0)
    }
}

pub(super) struct Nodes {
    /// The folder or the file that is served.
    source: Place,
    /// Only a folder that may be changed has one.
    pub(super) hideout: Option<Dir>,
    all: HashMap<Id, Node>,
    last_id: Id,
    /// The drafts, with the time of each one's creation.
    pub(super) drafts: BTreeMap<Id, Instant>,
    pub(super) budget: Budget,
}

impl Nodes {
    pub(super) fn new(source: Place, kind: Kind, home: Home, budget: Budget) -> Self {
        let (all, drafts) = (HashMap::new(), BTreeMap::new());
        let mut nodes = Self { source, hideout: None, all, last_id: 0, drafts, budget };
        nodes.add(0, "".as_ref(), kind, home);
        nodes
    }

    /// Makes a node, which counts as looked up once.
    pub(super) fn add(&mut self, parent: Id, name: &OsStr, kind: Kind, home: Home) -> Id {
        self.last_id += 1;
        let node = Node {
            kind,
            home,
            parent,
            name: name.into(),
            children: BTreeMap::new(),
            lookups: 1,
            opens: 0,
            writers: 0,
            shown: None,
            owes_an_error: false,
            told_len: 0,
            last_attributes: None,
            last_complaint: String::new(),
            content: Arc::default(),
        };
        let id = self.last_id;
        self.all.insert(id, node);
        self.all.entry(parent).and_modify(|parent| _ = parent.children.insert(name.into(), id));
        if home == Home::Draft {
            self.drafts.insert(id, Instant::now());
        }
        id
    }

    pub(super) fn get(&mut self, id: Id) -> Result<&mut Node> {
        self.all.get_mut(&id).ok_or_else(|| error_of(Errno::STALE))
    }

    /// The node and the folders around it, from the inside out.
    pub(super) fn lineage(&self, id: Id) -> impl Iterator<Item = (Id, &Node)> {
        let with_node = |id| self.all.get(&id).map(|node| (id, node));
        std::iter::successors(with_node(id), move |(_, node)| with_node(node.parent))
    }

    /// Its name from the top of the mount.
    pub(super) fn shown_path(&self, id: Id) -> PathBuf {
        let names = Vec::from_iter(self.lineage(id).map(|(_, node)| &node.name));
        names.iter().rev().collect()
    }

    pub(super) fn hidden_place(&self, id: Id) -> Result<Place> {
        Ok(self.hideout.as_ref().ok_or_else(|| error_of(Errno::ROFS))?.join(id.to_string()))
    }

    fn attached_path(&self, id: Id) -> Result<PathBuf> {
        if let Some((ROOT, _)) = self.lineage(id).last() {
            Ok(self.shown_path(id))
        } else {
            refuse(Errno::STALE)
        }
    }

    /// Where the backing file is, or will be once it is no longer a draft.
    pub(super) fn named_place(&self, id: Id) -> Result<Place> {
        Ok(self.source.dir.at(&self.attached_path(id)?)?)
    }

    /// Opens a folder's backing folder.
    pub(super) fn dir(&self, id: Id) -> Result<Dir> {
        Ok(self.source.dir.descend(&self.attached_path(id)?)?)
    }

    /// Where the backing file is.
    pub(super) fn place(&self, id: Id) -> Result<Place> {
        match self.all.get(&id).map(|node| node.home) {
            Some(Home::Named) => self.named_place(id),
            Some(Home::Draft | Home::Orphan) => self.hidden_place(id),
            Some(Home::Only | Home::Wrapper) => Ok(self.source.clone()),
            Some(Home::Gone) | None => refuse(Errno::STALE),
        }
    }

    /// The children that are not on the disk under their own names.
    pub(super) fn unlisted_children(&self, id: Id) -> Vec<(OsString, Id)> {
        let children = self.all.get(&id).into_iter().flat_map(|node| &node.children);
        let unlisted = children.filter(|(_, child)| self.all[child].home != Home::Named);
        unlisted.map(|(name, &child)| (name.clone(), child)).collect()
    }

    /// The node of a name, if that exists. It must be [forgotten](Self::forget) again.
    pub(super) fn look_up(&mut self, parent: Id, name: &OsStr) -> Result<Option<Id>> {
        let folder = self.get(parent)?;
        let (known, is_real) = (folder.children.get(name).copied(), folder.home == Home::Named);
        let kind = match known.map(|id| &self.all[&id]) {
            Some(node) if node.home != Home::Named => Some(node.kind),
            _ if !is_real => None,
            _ => match self.dir(parent).and_then(|dir| Ok(dir.join(name).status()?)) {
                Err(error) if errno_of(&error) == Errno::NOENT => None,
                found => Some(found?.kind),
            },
        };
        if let Some(id) = known {
            let node = self.get(id)?;
            if kind == Some(node.kind) {
                node.lookups += 1;
                return Ok(Some(id));
            }
            // Another program has removed the backing file.
            self.detach(id, Home::Gone);
        }
        Ok(kind.map(|kind| self.add(parent, name, kind, Home::Named)))
    }

    pub(super) fn forget(&mut self, id: Id, lookups: u64) {
        self.all.entry(id).and_modify(|node| node.lookups = node.lookups.saturating_sub(lookups));
        self.prune(id);
    }

    /// Drops a node that nothing needs any more, and then likewise the folders around it.
    pub(super) fn prune(&mut self, mut id: Id) {
        while let Some(node) = self.all.get(&id)
            && (node.lookups, node.opens) == (0, 0)
            && node.children.is_empty()
            && node.shown.is_none()
            && !(node.owes_an_error && node.home == Home::Named)
            && matches!(node.home, Home::Named | Home::Gone)
            && !self.budget.has(id)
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
        self.all.entry(parent).and_modify(|parent| _ = parent.children.remove(&name));
        parent
    }

    /// Takes a node's name away. It is then an orphan, or gone.
    pub(super) fn detach(&mut self, id: Id, home: Home) {
        self.unlink(id);
        self.rehome(id, home);
    }

    /// For a node that is not a draft from now on.
    pub(super) fn rehome(&mut self, id: Id, home: Home) {
        self.drafts.remove(&id);
        self.all.entry(id).and_modify(|node| node.home = home);
    }

    pub(super) fn rename(&mut self, id: Id, parent: Id, name: &OsStr) {
        self.unlink(id);
        self.all.entry(id).and_modify(|node| (node.parent, node.name) = (parent, name.into()));
        self.all.entry(parent).and_modify(|parent| _ = parent.children.insert(name.into(), id));
    }

    /// The files that some program has open for writing.
    pub(super) fn being_written(&self) -> Vec<Id> {
        self.all.iter().filter(|(_, node)| node.writers > 0).map(|(&id, _)| id).collect()
    }
}
