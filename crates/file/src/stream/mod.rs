//! Whole files, from front to back, over anything that reads or writes.

pub(crate) mod decrypt;
pub(crate) mod encrypt;

/// The records in a job of the `Read` and `Write` adaptors: enough to be worth a thread.
const BACKGROUND_BATCH: usize = 16;
