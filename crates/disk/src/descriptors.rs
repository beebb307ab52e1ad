//! Sharing out the descriptors that the process may have, in work on many files.

use crate::os::spare_descriptors;

/// The most that one job holds open: two files, their folders, a journal and a scratch file.
const OF_A_JOB: usize = 6;

/// The threads get half of the descriptors, the waiting drafts a quarter, and the changed folders a quarter.
#[derive(Clone, Copy)]
pub struct Descriptors {
    /// How many files may be worked on at once.
    pub jobs: usize,
    /// How many one queue of drafts may hold. A second fills while the first is synced.
    pub queue: usize,
    pub(crate) folders: usize,
}

impl Descriptors {
    /// Under the process's present limit.
    pub fn shares() -> Self {
        let spare = spare_descriptors();
        Self {
            jobs: (spare / 2 / OF_A_JOB).max(1),
            // More cost more, in the growth of the kernel's table, than they save in syncs.
            queue: (spare / 8).min(256),
            folders: (spare / 4).min(32),
        }
    }
}
