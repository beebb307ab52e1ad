//! The files and folders that the kernel knows by number, and where their backing files are.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};
use std::sync::{Arc, RwLock};
use std::time::{Instant, SystemTime};

use bestiary::Result;
use fuser::{FileAttr, FileType};
use rustix::io::Errno;

pub(crate) use crate::Id;
use crate::backing::HIDEOUT;
use crate::budget::Budget;
use crate::content::Content;
use crate::errors::{error_of, refuse};

pub(crate) const ROOT: Id = 1;

/// Where a node's backing file is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Home {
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
pub(crate) struct Shown {
    pub(crate) mode: u32,
    pub(crate) modified: SystemTime,
    pub(crate) backing_inode: u64,
    pub(crate) holds: usize,
}

pub(crate) struct Node {
    pub(crate) kind: FileType,
    pub(crate) home: Home,
    pub(crate) parent: Id,
    name: OsString,
    /// Those that have a node.
    children: BTreeMap<OsString, Id>,
    /// How often the kernel has been given this node, less how often it has forgotten it.
    lookups: u64,
    /// How often it is open, and how many of those are for writing.
    pub(crate) opens: usize,
    pub(crate) writers: usize,
    pub(crate) shown: Option<Shown>,
    /// Whether changes to it, or a new file in it, have been lost, and no `fsync` has said so yet.
    pub(crate) owes_an_error: bool,
    /// The size that the kernel has from our answers, and from its own writes.
    pub(crate) told_len: u64,
    /// The attributes last given out.
    pub(crate) last_attributes: Option<FileAttr>,
    /// The last error reported, so that one which repeats is told once.
    pub(crate) last_complaint: String,
    pub(crate) content: Arc<RwLock<Content>>,
}

impl Node {
    /// Whether it is an orphan that nothing can reach any more.
    pub(crate) fn is_abandoned(&self) -> bool {
        self.home == Home::Orphan && (self.lookups, self.opens) == (0, 0)
    }
}

pub(crate) struct Nodes {
    /// The folder or the file that is served.
    source: PathBuf,
    all: HashMap<Id, Node>,
    last_id: Id,
    /// The drafts, with the time of each one's creation.
    pub(crate) drafts: BTreeMap<Id, Instant>,
    pub(crate) budget: Budget,
}

impl Nodes {
    pub(crate) fn new(source: &Path, kind: FileType, home: Home, budget: Budget) -> Self {
        let (source, all, drafts) = (source.into(), HashMap::new(), BTreeMap::new());
        let mut nodes = Self { source, all, last_id: 0, drafts, budget };
        nodes.add(0, "".as_ref(), kind, home);
        nodes
    }

    /// Makes a node, which counts as looked up once.
    pub(crate) fn add(&mut self, parent: Id, name: &OsStr, kind: FileType, home: Home) -> Id {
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

    pub(crate) fn get(&mut self, id: Id) -> Result<&mut Node> {
        self.all.get_mut(&id).ok_or_else(|| error_of(Errno::STALE))
    }

    /// The node and the folders around it, from the inside out.
    pub(crate) fn lineage(&self, id: Id) -> impl Iterator<Item = (Id, &Node)> {
        let with_node = |id| self.all.get(&id).map(|node| (id, node));
        std::iter::successors(with_node(id), move |(_, node)| with_node(node.parent))
    }

    /// Its name from the top of the mount.
    pub(crate) fn shown_path(&self, id: Id) -> PathBuf {
        let names = Vec::from_iter(self.lineage(id).map(|(_, node)| &node.name));
        names.iter().rev().collect()
    }

    pub(crate) fn hidden_path(&self, id: Id) -> PathBuf {
        self.source.join(HIDEOUT).join(id.to_string())
    }

    /// Where the backing file is, or will be once it is no longer a draft.
    pub(crate) fn named_path(&self, id: Id) -> Result<PathBuf> {
        match self.lineage(id).last() {
            Some((ROOT, _)) => Ok(self.source.join(self.shown_path(id))),
            _ => refuse(Errno::STALE),
        }
    }

    /// Where the backing file is.
    pub(crate) fn path(&self, id: Id) -> Result<PathBuf> {
        match self.all.get(&id).map(|node| node.home) {
            Some(Home::Named) => self.named_path(id),
            Some(Home::Draft | Home::Orphan) => Ok(self.hidden_path(id)),
            Some(Home::Only | Home::Wrapper) => Ok(self.source.clone()),
            Some(Home::Gone) | None => refuse(Errno::STALE),
        }
    }

    /// The children that are not on the disk under their own names.
    pub(crate) fn unlisted_children(&self, id: Id) -> Vec<(OsString, Id)> {
        let children = self.all.get(&id).into_iter().flat_map(|node| &node.children);
        let unlisted = children.filter(|(_, child)| self.all[child].home != Home::Named);
        unlisted.map(|(name, &child)| (name.clone(), child)).collect()
    }

    /// The node of a name, if that exists. It must be [forgotten](Self::forget) again.
    pub(crate) fn look_up(&mut self, parent: Id, name: &OsStr) -> Result<Option<Id>> {
        let folder = self.get(parent)?;
        let (known, is_real) = (folder.children.get(name).copied(), folder.home == Home::Named);
        let kind = match known.map(|id| &self.all[&id]) {
            Some(node) if node.home != Home::Named => Some(node.kind),
            _ if !is_real => None,
            _ => match self.path(parent)?.join(name).symlink_metadata() {
                Err(error) if error.kind() == NotFound => None,
                found => FileType::from_std(found?.file_type()),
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

    pub(crate) fn forget(&mut self, id: Id, lookups: u64) {
        self.all.entry(id).and_modify(|node| node.lookups = node.lookups.saturating_sub(lookups));
        self.prune(id);
    }

    /// Drops a node that nothing needs any more, and then likewise the folders around it.
    pub(crate) fn prune(&mut self, mut id: Id) {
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
    pub(crate) fn detach(&mut self, id: Id, home: Home) {
        self.unlink(id);
        self.rehome(id, home);
    }

    /// For a node that is not a draft from now on.
    pub(crate) fn rehome(&mut self, id: Id, home: Home) {
        self.drafts.remove(&id);
        self.all.entry(id).and_modify(|node| node.home = home);
    }

    pub(crate) fn rename(&mut self, id: Id, parent: Id, name: &OsStr) {
        self.unlink(id);
        self.all.entry(id).and_modify(|node| (node.parent, node.name) = (parent, name.into()));
        self.all.entry(parent).and_modify(|parent| _ = parent.children.insert(name.into(), id));
    }

    /// The files that some program has open for writing.
    pub(crate) fn being_written(&self) -> Vec<Id> {
        self.all.iter().filter(|(_, node)| node.writers > 0).map(|(&id, _)| id).collect()
    }
}
