//! A disk in memory that fails, tears writes and forgets what was not synced, on cue.
//!
//! It promises no more than `docs/storage.md` assumes of a real one. It has no users, and so checks no
//! permissions.

mod dir;
mod file;
mod power_cut;
mod state;
mod syncs;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use bestiary_base::locked;

pub use self::power_cut::FIXED_CUTS;
pub use self::state::{Counts, Fault};
use self::state::{ROOT, State};
pub use self::syncs::check_every_sync_is_needed;
use crate::dir::Dir;
use crate::status::Kind;

/// A disk, and the one process that is using it. Clones are the same disk.
#[derive(Clone)]
pub struct Simulator(Arc<Mutex<State>>);

impl Default for Simulator {
    fn default() -> Self {
        Self(Arc::new(State::new().into()))
    }
}

impl Simulator {
    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.0)
    }

    /// A disk that, like a USB stick, has neither nameless files nor a sync of the whole volume.
    pub fn plain() -> Self {
        let disk = Self::default();
        disk.state().is_plain = true;
        disk
    }

    /// Its top folder.
    pub fn root(&self) -> Dir {
        Dir::new(Box::new(dir::Dir(self.clone(), ROOT)), PathBuf::new())
    }

    /// Adds a file, or replaces its bytes, durably. Any folders on the way are made.
    pub fn with(self, path: impl AsRef<Path>, bytes: &[u8]) -> Self {
        self.state().put(path.as_ref(), Kind::File, bytes);
        self
    }

    /// The same for a block device.
    pub fn with_device(self, path: impl AsRef<Path>) -> Self {
        self.state().put(path.as_ref(), Kind::Disk, &[]);
        self
    }

    /// The bytes of a file, or the text of a link.
    pub fn read(&self, path: impl AsRef<Path>) -> Option<Vec<u8>> {
        let state = self.state();
        state.at(path.as_ref()).map(|inode| state.inodes[inode].bytes.to_vec())
    }

    /// The paths of all that is on it, in order.
    pub fn paths(&self) -> Vec<PathBuf> {
        self.state().walk().into_iter().map(|(path, _)| path).collect()
    }

    /// The work that it has done.
    pub fn counts(&self) -> Counts {
        self.state().counts
    }

    /// Has it say that so many bytes are free.
    pub fn set_free_space(&self, bytes: u64) {
        self.state().free_space = Some(bytes);
    }

    /// Keeps one byte of a file from being read until it is written again.
    pub fn spoil_byte(&self, path: impl AsRef<Path>, offset: u64) {
        let mut state = self.state();
        let inode = state.at(path.as_ref()).expect("the file exists");
        state.inodes[inode].bad_byte = Some(offset);
    }

    /// Keeps a file from being opened, as another user's permissions would.
    pub fn deny(&self, path: impl AsRef<Path>) {
        let mut state = self.state();
        let inode = state.at(path.as_ref()).expect("the file exists");
        state.inodes[inode].is_denied = true;
    }

    /// A copy for a new process, which meets `fault` at a step counted from 1.
    pub fn fork(&self, fault: Option<(usize, Fault)>) -> Self {
        let mut state = self.state().clone();
        state.locks.clear();
        let disk = Self(Arc::new(state.into()));
        disk.arm(fault);
        disk
    }

    /// Makes this very disk meet `fault`, at a step counted from now.
    pub fn arm(&self, fault: Option<(usize, Fault)>) {
        let mut state = self.state();
        (state.fault, state.steps) = (fault, 0);
    }

    /// Whether the step of its fault has come.
    pub fn has_met_fault(&self) -> bool {
        let state = self.state();
        state.fault.is_some_and(|(at, _)| state.steps >= at)
    }

    /// Runs `work` on one fork after another, with `fault` at each step in turn. Gives the step, the fork
    /// and the result. In the last, the work has ended before that step.
    pub fn at_each_step<T>(
        &self,
        fault: Fault,
        work: impl Fn(&Self) -> T,
    ) -> impl Iterator<Item = (usize, Self, T)> {
        let mut is_over = false;
        (1..).map_while(move |step| {
            let disk = (!is_over).then(|| self.fork(Some((step, fault))))?;
            let result = work(&disk);
            is_over = !disk.has_met_fault();
            Some((step, disk, result))
        })
    }

    /// The disk as the next process may find it: as it is, and then after each of `cuts` power cuts.
    pub fn aftermaths(&self, cuts: u64) -> impl Iterator<Item = Self> {
        let steps = self.state().steps as u64;
        let cut =
            move |seed| self.after_power_cut(seed + if seed < FIXED_CUTS { 0 } else { steps });
        [self.fork(None)].into_iter().chain((0..cuts).map(cut))
    }

    /// A copy after a power cut. Of what was not synced, seed 0 loses all, 1 keeps all, 2 turns all to
    /// noise, and 3 keeps only the names. Seeds 4 to 8 lose or spoil some parts and keep the rest. Seed 9
    /// keeps only each file's last write. Seeds 10 and 11 lose only what is a log's, and only the names.
    /// The others decide sector by sector, and name by name.
    pub fn after_power_cut(&self, seed: u64) -> Self {
        let disk = self.fork(None);
        power_cut::cut(&mut disk.state(), seed);
        disk
    }
}
