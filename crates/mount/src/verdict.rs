//! Telling whoever unmounts a mount how that has ended.
//!
//! A mount listens on a socket that is named after its mount point. Nothing is ever read from it: when the mount has
//! ended, it writes its verdict to each program that is waiting there. Such a socket has no permissions, so each side
//! checks who the other is.

use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::Path;
use std::time::Duration;

use bestiary_base::{Error, Result};
use rustix::fs::{Mode, OFlags};
use rustix::net::sockopt::socket_peercred;
use rustix::process::geteuid;
use sha2::{Digest, Sha256};

use crate::mountpoint::{detach, mounts_of};

fn address(mountpoint: &Path) -> io::Result<SocketAddr> {
    let namespace = std::fs::read_link("/proc/self/ns/mnt").unwrap_or_default();
    let hash = Sha256::new_with_prefix(namespace.as_os_str().as_encoded_bytes())
        .chain_update(mountpoint.as_os_str().as_encoded_bytes());
    SocketAddr::from_abstract_name(format!("bestiary-{}", hex::encode(hash.finalize())))
}

/// Whether the other side is our own user, or root.
fn is_trusted(stream: &UnixStream) -> bool {
    socket_peercred(stream).is_ok_and(|peer| peer.uid == geteuid() || peer.uid.is_root())
}

/// The programs that are waiting for a mount to end.
pub(crate) struct Audience(UnixListener);

impl Audience {
    /// It fails while an earlier mount of that place is still ending.
    pub(crate) fn gather(mountpoint: &Path) -> io::Result<Self> {
        let listener = UnixListener::bind_addr(&address(mountpoint)?)?;
        listener.set_nonblocking(true).map(|()| Self(listener))
    }

    pub(crate) fn tell(self, warnings: &[String], outcome: &Result<()>) {
        let last = outcome.as_ref().map_or_else(|error| format!("1{error}"), |()| "0".into());
        let words = Vec::from_iter(warnings.iter().chain([&last]).map(String::as_str)).join("\0");
        for mut stream in self.0.incoming().map_while(io::Result::ok).filter(is_trusted) {
            drop(
                stream
                    .set_write_timeout(Some(Duration::from_secs(5)))
                    .and_then(|()| stream.write_all(words.as_bytes())),
            );
        }
    }
}

/// Unmounts a mount, and waits until all of it is on the disk. `warn` hears its last warnings, and this fails if it has
/// lost any change. One that is in use stays as it is.
pub fn unmount(path: &Path, warn: impl Fn(&str)) -> Result<()> {
    // A mount that has died answers no request, and this way to its whole path makes none.
    let handle = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
        .map_err(io::Error::from)?;
    let path = std::fs::read_link(format!("/proc/self/fd/{}", handle.as_raw_fd()))?;
    drop(handle);
    let places = mounts_of(&path)?;
    if places == 0 {
        return Err(io::Error::other("no bestiary is mounted here").into());
    }
    let stream = UnixStream::connect_addr(&address(&path)?)
        .ok()
        .filter(|stream| geteuid().is_root() || is_trusted(stream));
    detach(&path)?;
    if places > 1 {
        warn("it is still mounted in another place, and ends only once that is unmounted too");
        return Ok(());
    }
    let mut words = Vec::new();
    drop(stream.map(|stream| stream.take(1 << 20).read_to_end(&mut words)));
    let words = String::from_utf8_lossy(&words);
    let (warnings, last) = words.rsplit_once('\0').unwrap_or(("", &words));
    warnings.split_terminator('\0').for_each(warn);
    match last.split_at_checked(1) {
        Some(("0", _)) => Ok(()),
        Some((_, failure)) => Err(io::Error::other(failure).into()),
        None => Err(Error::from(io::Error::other(
            "it is unmounted, but the mount had died, and files that were open then may have lost changes",
        ))),
    }
}
