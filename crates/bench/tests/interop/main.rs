//! Bestiary against other implementations and real tools, in both directions.
//!
//! Besides this crate's libraries, these tests need `gpg`, `qemu-img`, `cryptsetup`, `mcrypt`, `age`,
//! `age-keygen`, `bash`, `python3` and `xxd`. A missing tool is a failure.

mod age;
mod botan;
mod case;
mod gpg;
mod libgcrypt;
mod luks;
mod mcrypt;
mod shell;
