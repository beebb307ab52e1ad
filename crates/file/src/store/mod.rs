//! A file on a disk: locking it, changing it in place, and recovering it after a crash.
//!
//! `docs/storage.md` argues each step. These always hold, whatever a crash or an error interrupts:
//!
//! 1. A header that is sound and has no id is all that there is to know. Any side file is stale.
//! 2. A record is overwritten only while the header has the id of a durable journal that holds its old bytes.
//! 3. A commit has happened once its journal's mark is durable, and not before. Nothing undoes it then.
//! 4. While a log has a frame, the header has its id. No frame follows one that may not be durable.
//! 5. The header is rewritten only while the file has a root that its side file names. So a torn header never
//!    parts the two.
//! 6. Whatever recovery acts on, it syncs first. It can be cut short and run again.
//! 7. A side file that some file may still need is renamed, and never removed.
//!
//! An [`Editor`](crate::Editor) is a `Writer` and the changes that are `Pending` on it. The writer is in one
//! of five states:
//!
//! ```text
//!            logging::start             transact
//!     Clean ───────────────▶ Logging ─────────────▶ CheckpointDue ◀─── opening finds a log
//!      │ ▲                                             │ ▲
//!      │ │ done, or undone                    transact │ │ undone
//!      │ └────────────────── MidCommit ◀───────────────┘ │
//!      └────────────────────▶    └───────────────────────┘
//!             transact
//! ```
//!
//! An error in a commit or a sync then leads to `Failed`, and `Writer::resume` from there to `Clean` or
//! `CheckpointDue`. If a commit can be neither undone nor finished, the writer stays in `MidCommit`.

pub(crate) mod creating;
pub(crate) mod editor;
pub(crate) mod leftovers;
pub(crate) mod locked;
pub(crate) mod locking;
mod logging;
pub(crate) mod opening;
mod pending;
pub(crate) mod recovery;
pub(crate) mod rekey;
mod sectors;
mod surprises;
#[cfg(test)]
mod tests;
mod transaction;
mod writer;
