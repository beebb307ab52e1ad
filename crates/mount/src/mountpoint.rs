//! The place where a mount is made.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use bestiary_base::{Cause, Diagnosis, Error, ErrorKind, Result};
use bestiary_disk::names;
use rustix::io::Errno;

pub(crate) const INSTALL: &str = "install the package fuse3, as with `sudo apt install fuse3`; in a container, \
                       pass /dev/fuse in too";

/// A place where a mount can be made.
pub struct Mountpoint {
    pub(crate) path: PathBuf,
    pub(crate) is_folder: bool,
    /// What is to be mounted there.
    pub(crate) source: PathBuf,
}

impl Mountpoint {
    /// Checks all that needs no credential. One file or disk can be mounted on a folder or on a file. That must be
    /// empty, unless the mount `may_cover` what is in it.
    pub fn new(path: &Path, source: &Path, may_cover: bool) -> Result<Self> {
        let found = path.metadata().map_err(|error| match Errno::from_io_error(&error) {
            Some(Errno::NOTCONN) => Error::from(error)
                .with_advice("an earlier mount there has died, and `bestiary unmount` removes it"),
            _ => error.into(),
        })?;
        let (path, is_folder) = (path.canonicalize()?, found.is_dir());
        if !is_folder && (source.is_dir() || !found.is_file()) {
            return Err(Error::invalid("this is not a folder"));
        }
        // The mount would have to ask itself for its own backing files.
        let source = source.canonicalize()?;
        if source.starts_with(&path) || path.starts_with(&source) {
            return Err(Error::invalid("the source and the mount point lie one inside the other"));
        }
        if !may_cover {
            let is_litter = |entry: io::Result<std::fs::DirEntry>| {
                entry.is_ok_and(|entry| names::is_litter(&entry.file_name()))
            };
            let refusal = match is_folder {
                _ if is_ours(&path)? => Some("something is mounted here already"),
                true if path.read_dir()?.all(is_litter) => None,
                false if found.len() == 0 => None,
                _ => Some(
                    "the mount point is not empty: what is in it is not encrypted, and the mount would hide it",
                ),
            };
            refusal.map_or(Ok(()), |why| {
                Err(Error::new(ErrorKind::WouldLose, why).caused_by(Cause::NeedsForce))
            })?;
        }
        File::options().read(true).write(true).open("/dev/fuse").map_err(|error| {
            failed("FUSE is not available, as /dev/fuse does not open", &error).with_advice(INSTALL)
        })?;
        Ok(Self { path, is_folder, source })
    }
}

/// Whether the topmost mount at a path without links is a bestiary's.
pub(crate) fn is_ours(path: &Path) -> io::Result<bool> {
    let escape = |&byte: &u8| {
        if b" \t\n\\".contains(&byte) { format!("\\{byte:03o}").into_bytes() } else { vec![byte] }
    };
    let (listed, all) = (
        Vec::from_iter(path.as_os_str().as_encoded_bytes().iter().flat_map(escape)),
        std::fs::read("/proc/self/mounts")?,
    );
    let mut mounts = all
        .split(|&byte| byte == b'\n')
        .map(|line| Vec::from_iter(line.split(|&byte| byte == b' ')));
    Ok(mounts
        .rfind(|fields| fields.get(1) == Some(&&listed[..]))
        .is_some_and(|fields| fields.get(2) == Some(&&b"fuse.bestiary"[..])))
}

pub(crate) fn failed(what: &str, error: &io::Error) -> Error {
    io::Error::new(error.kind(), format!("{what}: {}", error.to_string().trim_end())).into()
}
