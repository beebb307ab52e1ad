//! A tree of encrypted files under one folder key.

mod key;
mod names;

pub use self::key::Folder;
