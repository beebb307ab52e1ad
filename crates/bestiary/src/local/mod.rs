//! A file by its name: locking it, and recovering it or reading it through its journal.

pub(crate) mod directory;
pub(crate) mod opening;
pub(crate) mod recovery;
pub(crate) mod site;
mod view;
