//! The place where a mount is made.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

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
                _ if mounts_of(&path)? > 0 => Some("something is mounted here already"),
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

/// If the topmost mount at a path without links is a bestiary's, in how many places that is mounted. Otherwise 0.
pub(crate) fn mounts_of(path: &Path) -> io::Result<usize> {
    const DEVICE: usize = 2;
    const PLACE: usize = 4;
    let escape = |&byte: &u8| {
        if b" \t\n\\".contains(&byte) { format!("\\{byte:03o}").into_bytes() } else { vec![byte] }
    };
    let listed = Vec::from_iter(path.as_os_str().as_encoded_bytes().iter().flat_map(escape));
    let all = std::fs::read("/proc/self/mountinfo")?;
    let lines = all.split(|&byte| byte == b'\n');
    let mounts = Vec::from_iter(lines.map(|line| Vec::from_iter(line.split(|&byte| byte == b' '))));
    let ours = mounts
        .iter()
        .rfind(|fields| fields.get(PLACE) == Some(&&listed[..]))
        .filter(|fields| fields.windows(2).any(|pair| pair == [&b"-"[..], b"fuse.bestiary"]));
    Ok(ours.map_or(0, |ours| {
        mounts.iter().filter(|other| other.get(DEVICE) == ours.get(DEVICE)).count()
    }))
}

/// Unmounts whatever is at a path, unless it is in use.
pub(crate) fn detach(path: &Path) -> Result<()> {
    let done = Command::new("fusermount3").args(["-u", "--"]).arg(path).output();
    let done =
        done.map_err(|error| failed("cannot run fusermount3", &error).with_advice(INSTALL))?;
    if done.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&done.stderr);
    Err(failed(
        "it is still mounted",
        &io::Error::other(said.rsplit(": ").next().unwrap_or_default()),
    ))
}

pub(crate) fn failed(what: &str, error: &io::Error) -> Error {
    io::Error::new(error.kind(), format!("{what}: {}", error.to_string().trim_end())).into()
}
