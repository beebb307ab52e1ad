//! Encrypted folders, through the public interface alone.

mod opening;

use std::fs;

use bestiary::{ErrorKind, Key, Options};

fn options() -> Options {
    Options::new().credential(Key::from_bytes(&[1; 32]).unwrap())
}
