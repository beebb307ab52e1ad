//! Changing a file in place.
//!
//! An [`Editor`](crate::Editor) is a `Committed` file and the changes that are `Pending` on it. A
//! `Transaction` writes the second into the first. A sync moves them only as far as the file's log.

pub(crate) mod committed;
pub(crate) mod editor;
mod logging;
pub(crate) mod opening;
mod patches;
mod pending;
pub(crate) mod rekey;
mod sectors;
mod staging;
#[cfg(test)]
mod tests;
mod transaction;
mod written;
