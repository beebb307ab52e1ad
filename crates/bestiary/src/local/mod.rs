//! A file by its name: locking it, and recovering it or reading it through its journal and its log.

pub(crate) mod directory;
pub(crate) mod examine;
pub(crate) mod opening;
pub(crate) mod recovery;
pub(crate) mod replay;
pub(crate) mod scene;
pub(crate) mod site;
pub(crate) mod view;
