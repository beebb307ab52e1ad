//! Changing a file in place.
//!
//! An [`Editor`](crate::Editor) is a `Committed` file and the changes that are `Pending` on it. A
//! `Transaction` writes the second into the first.

mod committed;
pub(crate) mod editor;
mod pending;
pub(crate) mod rekey;
mod sectors;
mod staging;
#[cfg(test)]
mod tests;
mod transaction;
