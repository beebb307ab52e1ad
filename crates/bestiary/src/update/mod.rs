//! Changing a file in place, and opening one whose last change may have been cut short.

pub(crate) mod commit;
pub(crate) mod editor;
pub(crate) mod journal;
pub(crate) mod neighbours;
pub(crate) mod opening;
pub(crate) mod rekey;
mod sectors;
mod staging;
pub(crate) mod storage;
#[cfg(test)]
mod tests;
