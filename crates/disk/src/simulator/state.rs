//! What the simulated disk holds now, and what of that is durable.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::syncs::Watch;
use crate::status::{Kind, Status};

pub(super) const ROOT: usize = 0;
pub(super) const SECTOR: usize = 4096;

/// What happens at the chosen step. A write that is hit is cut short halfway.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// That step fails, and the next ones work. Every call is a step.
    Error,
    /// From that step on, nothing can grow. Only the calls that take room are steps.
    Full,
    /// That step and all later calls fail, as if the process had died. Only the calls that change the disk
    /// are steps, since dying at any other leaves the same.
    Kill,
}

/// What a call does to the disk.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Effect {
    Looks,
    Changes,
    Grows,
}

/// The work that a simulator has done.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs)]
pub struct Counts {
    pub syncs: usize,
    pub writes: usize,
    pub bytes_read: usize,
    pub bytes_written: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Attributes {
    pub(super) mode: u32,
    pub(super) modified: SystemTime,
}

pub(super) type Names = BTreeMap<OsString, usize>;

/// A file, a link or a folder. Bytes are shared between forks until one changes them.
#[derive(Clone)]
pub(super) struct Inode {
    pub(super) kind: Kind,
    pub(super) links: u64,
    pub(super) bytes: Arc<Vec<u8>>,
    pub(super) durable_bytes: Arc<Vec<u8>>,
    pub(super) unsynced: Vec<Range<usize>>,
    /// The sectors that a failed sync has dropped. No other sync covers them until they are written again.
    pub(super) dropped: BTreeSet<usize>,
    pub(super) names: Names,
    pub(super) durable_names: Names,
    pub(super) attributes: Attributes,
    pub(super) durable_attributes: Attributes,
    /// Not if it was made without a name, and has had no sync that counts since.
    pub(super) is_recorded: bool,
    pub(super) bad_byte: Option<u64>,
    pub(super) is_denied: bool,
}

/// The sectors that some bytes touch.
pub(super) fn sectors(bytes: &Range<usize>) -> Range<usize> {
    bytes.start / SECTOR..bytes.end.div_ceil(SECTOR)
}

impl Inode {
    pub(super) fn note_write(&mut self, bytes: Range<usize>) {
        self.dropped.retain(|sector| !sectors(&bytes).contains(sector));
        self.unsynced.push(bytes);
    }

    pub(super) fn fail_sync(&mut self) {
        let there = sectors(&(0..self.bytes.len()));
        self.dropped.extend(self.unsynced.iter().flat_map(sectors).filter(|it| there.contains(it)));
    }

    pub(super) fn make_durable(&mut self, with_attributes: bool) {
        let old = std::mem::replace(&mut self.durable_bytes, self.bytes.clone());
        let dropped = self.dropped.iter().map(|sector| sector * SECTOR);
        self.unsynced = dropped.map(|at| at..self.bytes.len().min(at + SECTOR)).collect();
        for at in self.unsynced.iter().cloned().flatten() {
            Arc::make_mut(&mut self.durable_bytes)[at] = old.get(at).copied().unwrap_or(0);
        }
        if with_attributes {
            self.durable_attributes = self.attributes;
            self.is_recorded |= self.links > 0;
        }
    }
}

/// A name in a folder, and what it is to lead to.
pub(super) type Assignment = (usize, OsString, Option<usize>);

/// One call's changes to names. After a power cut all of them have happened, or none.
#[derive(Clone)]
pub(super) struct Renaming(pub(super) Vec<Assignment>);

impl Renaming {
    /// Whether the two are about a name that they share, and so reach the disk in order.
    pub(super) fn meets(&self, other: &Self) -> bool {
        self.0.iter().any(|a| other.0.iter().any(|b| (a.0, &a.1) == (b.0, &b.1)))
    }

    pub(super) fn make_durable(&self, inodes: &mut [Inode]) {
        for (dir, name, inode) in &self.0 {
            let names = &mut inodes[*dir].durable_names;
            match inode {
                Some(inode) => names.insert(name.clone(), *inode),
                None => names.remove(name),
            };
        }
    }
}

#[derive(Clone)]
pub(super) struct State {
    pub(super) inodes: Vec<Inode>,
    /// Those that are not durable yet, in order.
    pub(super) renamings: Vec<Renaming>,
    /// The inode, and whether the lock is exclusive, by the number of the handle that has it.
    pub(super) locks: BTreeMap<u64, (usize, bool)>,
    /// It numbers handles, and is the time in nanoseconds.
    clock: u64,
    pub(super) fault: Option<(usize, Fault)>,
    pub(super) steps: usize,
    pub(super) counts: Counts,
    pub(super) free_space: Option<u64>,
    pub(super) is_plain: bool,
    pub(super) watch: Watch,
}

impl State {
    pub(super) fn new() -> Self {
        let mut state = Self {
            inodes: Vec::new(),
            renamings: Vec::new(),
            locks: BTreeMap::new(),
            clock: 0,
            fault: None,
            steps: 0,
            counts: Counts::default(),
            free_space: None,
            is_plain: false,
            watch: Watch::of_this_thread(),
        };
        state.new_inode(Kind::Folder, 0o755);
        state.inodes[ROOT].links = 1;
        state
    }

    /// Comes before every call.
    pub(super) fn step(&mut self, effect: Effect) -> io::Result<()> {
        let Some((at, fault)) = self.fault else { return Ok(()) };
        let least = match fault {
            Fault::Error => Effect::Looks,
            Fault::Kill => Effect::Changes,
            Fault::Full => Effect::Grows,
        };
        self.steps += usize::from(effect >= least);
        match fault {
            Fault::Error if self.steps == at => Err(io::Error::other("injected")),
            Fault::Full if self.steps >= at && effect == Effect::Grows => {
                Err(ErrorKind::StorageFull.into())
            }
            Fault::Kill if self.steps >= at => Err(io::Error::other("killed")),
            _ => Ok(()),
        }
    }

    pub(super) fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    pub(super) fn now(&mut self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30) + Duration::from_micros(self.tick())
    }

    pub(super) fn new_inode(&mut self, kind: Kind, mode: u32) -> usize {
        let attributes = Attributes { mode, modified: self.now() };
        self.inodes.push(Inode {
            kind,
            links: 0,
            bytes: Arc::default(),
            durable_bytes: Arc::default(),
            unsynced: Vec::new(),
            dropped: BTreeSet::new(),
            names: Names::new(),
            durable_names: Names::new(),
            attributes,
            durable_attributes: attributes,
            is_recorded: true,
            bad_byte: None,
            is_denied: false,
        });
        self.inodes.len() - 1
    }

    pub(super) fn look_up(&self, dir: usize, name: &OsStr) -> io::Result<usize> {
        let is_parent = |inode: &Inode| inode.names.values().any(|&child| child == dir);
        match name.as_encoded_bytes() {
            b"" => Ok(dir),
            b".." => Ok(self.inodes.iter().position(is_parent).unwrap_or(dir)),
            _ => {
                self.inodes[dir].names.get(name).copied().ok_or_else(|| ErrorKind::NotFound.into())
            }
        }
    }

    pub(super) fn at(&self, path: &Path) -> Option<usize> {
        path.iter().try_fold(ROOT, |dir, name| self.look_up(dir, name)).ok()
    }

    pub(super) fn status(&self, inode: usize) -> Status {
        let Inode { kind, links, ref bytes, attributes: Attributes { mode, modified }, .. } =
            self.inodes[inode];
        let (len, id) = (bytes.len() as u64, Some((0, inode as u64)));
        let (accessed, changed) = (modified, modified);
        Status {
            kind,
            len,
            allocated: len,
            links,
            mode,
            owner: (0, 0),
            accessed,
            modified,
            changed,
            id,
        }
    }

    /// Changes some names in one step.
    pub(super) fn assign(&mut self, assignments: Vec<Assignment>) {
        for (dir, name, inode) in &assignments {
            self.inodes[*dir].attributes.modified = self.now();
            let names = &mut self.inodes[*dir].names;
            let old = match inode {
                Some(inode) => names.insert(name.clone(), *inode),
                None => names.remove(name),
            };
            inode.iter().for_each(|&new| self.inodes[new].links += 1);
            old.iter().for_each(|&old| self.inodes[old].links -= 1);
        }
        self.renamings.push(Renaming(assignments));
    }

    /// Makes the changes to a folder's names durable, with the earlier ones that they depend on.
    pub(super) fn make_names_durable(&mut self, dir: usize) {
        let (mut due, mut waiting) = (Vec::<Renaming>::new(), Vec::new());
        while let Some(renaming) = self.renamings.pop() {
            let is_due = renaming.0.iter().any(|(changed, ..)| *changed == dir)
                || due.iter().any(|later| later.meets(&renaming));
            if is_due { &mut due } else { &mut waiting }.push(renaming);
        }
        due.iter().rev().for_each(|renaming| renaming.make_durable(&mut self.inodes));
        self.renamings.extend(waiting.into_iter().rev());
        // A link cannot be opened, and goes to the disk with its folder.
        for child in Vec::from_iter(self.inodes[dir].names.values().copied()) {
            if self.inodes[child].kind == Kind::Link {
                self.inodes[child].make_durable(true);
            }
        }
    }

    pub(super) fn make_all_durable(&mut self) {
        std::mem::take(&mut self.renamings)
            .iter()
            .for_each(|renaming| renaming.make_durable(&mut self.inodes));
        for inode in &mut self.inodes {
            inode.make_durable(true);
            inode.is_recorded = true;
        }
    }

    pub(super) fn put(&mut self, path: &Path, kind: Kind, bytes: &[u8]) {
        let mut at = ROOT;
        for (depth, name) in (1..).zip(path) {
            at = self.look_up(at, name).unwrap_or_else(|_| {
                let kind = if depth == path.iter().count() { kind } else { Kind::Folder };
                let new = self.new_inode(kind, if kind == Kind::Folder { 0o755 } else { 0o644 });
                self.assign(vec![(at, name.into(), Some(new))]);
                self.make_names_durable(at);
                new
            });
        }
        (self.inodes[at].bytes, self.inodes[at].attributes.modified) =
            (bytes.to_vec().into(), self.now());
        self.inodes[at].make_durable(true);
    }

    /// Every path, in order, and what it leads to.
    pub(super) fn walk(&self) -> Vec<(PathBuf, usize)> {
        let (mut unseen, mut all) = (vec![(PathBuf::new(), ROOT)], Vec::new());
        while let Some((path, inode)) = unseen.pop() {
            unseen.extend(
                self.inodes[inode]
                    .names
                    .iter()
                    .rev()
                    .map(|(name, &child)| (path.join(name), child)),
            );
            all.push((path, inode));
        }
        all.split_off(1)
    }
}
