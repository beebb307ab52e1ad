//! What the backing files that are open cost in memory, descriptors and disk space.

use std::time::{Duration, Instant};

use lru::LruCache;

use super::Id;

/// The memory that open files may hold. Commits under way, and the allocator, need as much again.
const MEMORY: usize = 80 << 20;

#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    pub(super) memory: usize,
    /// The disk space that committing the file may take.
    pub(super) space: u64,
}

pub(super) struct Budget {
    /// Each file's cost, and when it was last used.
    open: LruCache<Id, (Cost, Instant)>,
    total: Cost,
    most_files: usize,
}

impl Budget {
    /// For a process that may have this many `descriptors`.
    pub(super) fn new(descriptors: u64) -> Self {
        // A file may have its folder, a log and a temporary file open beside it.
        let most_files = (descriptors.saturating_sub(32) / 4).clamp(1, 2048) as usize;
        Self { open: LruCache::unbounded(), total: Cost::default(), most_files }
    }

    /// Notes a use of a file, and what it costs now.
    pub(super) fn charge(&mut self, id: Id, cost: Cost) {
        self.release(id);
        self.total.memory += cost.memory;
        self.total.space += cost.space;
        self.open.put(id, (cost, Instant::now()));
    }

    pub(super) fn release(&mut self, id: Id) {
        if let Some((cost, _)) = self.open.pop(&id) {
            self.total.memory -= cost.memory;
            self.total.space -= cost.space;
        }
    }

    pub(super) fn has(&self, id: Id) -> bool {
        self.open.contains(&id)
    }

    pub(super) fn space(&self) -> u64 {
        self.total.space
    }

    /// Whether files that cannot be closed have taken all the memory that there is for them.
    pub(super) fn is_spent(&self) -> bool {
        self.total.memory > MEMORY + MEMORY / 2
    }

    /// The files to close to get back within the budget: those that have gone unused the longest.
    pub(super) fn surplus(&self) -> Vec<Id> {
        let (mut left, mut files, mut surplus) = (self.total.memory, self.open.len(), Vec::new());
        for (&id, (cost, _)) in self.open.iter().rev() {
            if left <= MEMORY && files <= self.most_files {
                break;
            }
            (left, files) = (left - cost.memory, files - 1);
            surplus.push(id);
        }
        surplus
    }

    pub(super) fn ids(&self) -> Vec<Id> {
        self.open.iter().rev().map(|(&id, _)| id).collect()
    }

    /// How long a file has gone unused. One that is not open has been idle for ever.
    pub(super) fn idle(&self, id: Id) -> Duration {
        self.open.peek(&id).map_or(Duration::MAX, |(_, used)| used.elapsed())
    }
}
