//! Owners, permissions, ACLs and extended attributes, carried from a file to one that stands for it.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::PathBuf;

use xattr::FileExt;

use super::status::{is_unsupported, status_of};
use crate::backend::Heir;
use crate::status::Status;

/// The attributes in which Linux keeps an ACL: on a local disk, and on NFS.
const ACLS: [&str; 2] = ["system.posix_acl_access", "system.nfs4_acl"];

/// These vouch for a file's old contents, and the system itself drops or renews them at a write.
const OF_THE_CONTENTS: [&str; 3] = ["security.capability", "security.evm", "security.ima"];

fn is_among(name: &OsStr, names: &[&str]) -> bool {
    names.iter().any(|other| name == *other)
}

fn attribute_names(listed: io::Result<xattr::XAttrs>) -> io::Result<Vec<OsString>> {
    match listed {
        Err(error) if is_unsupported(&error) || error.kind() == ErrorKind::Unsupported => {
            Ok(Vec::new())
        }
        listed => listed.map(Vec::from_iter),
    }
}

/// The file that another is to stand for.
pub(super) struct Original {
    status: Status,
    /// The file, or if it may not be opened, any name by which its ACL can be read all the same.
    source: Result<File, Option<PathBuf>>,
}

impl Original {
    pub(super) fn new(status: Status, source: Result<File, Option<PathBuf>>) -> Self {
        Self { status, source }
    }

    pub(super) fn bequeath(&self, file: &File, heir: Heir) -> io::Result<()> {
        let names = match &self.source {
            Ok(open) => attribute_names(open.list_xattr())?,
            Err(Some(name)) => attribute_names(xattr::list(name))?,
            Err(None) if heir == Heir::PrivateReplacement => Vec::new(),
            // On Linux the group's permissions may be the mask of an ACL, and say more than the group has.
            Err(None) if cfg!(target_os = "linux") && self.status.mode & 0o070 != 0 => {
                return Err(io::Error::new(ErrorKind::PermissionDenied, "its ACL cannot be read"));
            }
            Err(None) => Vec::new(),
        };
        let (acls, mut others): (Vec<_>, _) =
            names.into_iter().partition(|name| is_among(name, &ACLS));
        others.retain(|name| heir != Heir::SideFile && !is_among(name, &OF_THE_CONTENTS));
        others.iter().try_for_each(|name| self.copy_attribute(file, name))?;
        match heir {
            Heir::PrivateReplacement => Ok(()),
            Heir::SideFile => self.copy_access(file, &acls),
            Heir::Replacement => {
                self.copy_access(file, &acls).and_then(|()| self.check_nobody_is_locked_out(file))
            }
        }
    }

    fn attribute(&self, name: &OsStr) -> io::Result<Option<Vec<u8>>> {
        match &self.source {
            Ok(open) => open.get_xattr(name),
            Err(path) => path.as_ref().map_or(Ok(None), |path| xattr::get(path, name)),
        }
    }

    fn copy_attribute(&self, file: &File, name: &OsStr) -> io::Result<()> {
        let copy = || match self.attribute(name)? {
            // A security label is often right already, and may not be ours to set.
            Some(value) if file.get_xattr(name)?.as_ref() != Some(&value) => {
                file.set_xattr(name, &value)
            }
            _ => Ok(()),
        };
        copy().map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("its extended attribute {name:?} cannot be kept: {error}; to do without, remove the old file first"),
            )
        })
    }

    /// Gives `file` the permissions and the `acls`, and the owner where that is allowed.
    fn copy_access(&self, file: &File, acls: &[OsString]) -> io::Result<()> {
        let (user, group) = self.status.owner;
        drop(fchown(file, Some(user), Some(group)).or_else(|_| fchown(file, None, Some(group))));
        let has_posix_acl = acls.iter().any(|name| name == ACLS[0]);

        let mut mode = self.status.mode & 0o777;
        if status_of(file)?.owner.1 != group {
            // The file could not be given its old group. That group's members now get the permissions
            // for others, and the new group gets the old one's, so neither may gain by it.
            if has_posix_acl || mode & 0o007 & !(mode >> 3) != 0 {
                let message = "its permissions cannot be kept, as you are not in its group";
                return Err(io::Error::new(ErrorKind::PermissionDenied, message));
            }
            mode &= 0o707 | mode << 3;
        }
        // A new file inherits its folder's default ACL, whose entries the permissions would switch on.
        if !has_posix_acl && attribute_names(file.list_xattr())?.iter().any(|name| name == ACLS[0])
        {
            file.remove_xattr(ACLS[0])?;
        }
        acls.iter().try_for_each(|name| self.copy_attribute(file, name))?;
        if !acls.is_empty() && status_of(file)?.mode & 0o777 == mode {
            // The ACL has set the permissions. On NFS, setting them again would rewrite it.
            return Ok(());
        }
        match file.set_permissions(Permissions::from_mode(mode)) {
            // FAT has no permissions to set.
            Err(error) if is_unsupported(&error) || error.kind() == ErrorKind::PermissionDenied => {
                Ok(())
            }
            result => result,
        }
    }

    /// Fails if `file` could not be given the owner or the group, and they would be unable to read it for that.
    fn check_nobody_is_locked_out(&self, file: &File) -> io::Result<()> {
        let (Status { mode, owner: (user, group), .. }, new) =
            (self.status, status_of(file)?.owner);
        let (group_reads, others_read) = (mode & 0o040 != 0, mode & 0o004 != 0);
        // The old owner is taken to be in any group that may read the file.
        let acl = || self.attribute(ACLS[0].as_ref()).ok().flatten();
        let owner_reads = || group_reads && acl().is_none_or(|acl| acl_admits(&acl, user));
        // Root needs no permission.
        let whose = match () {
            () if others_read => return Ok(()),
            () if new.1 != group && group != 0 && group_reads => "group",
            () if new.0 != user && user != 0 && !owner_reads() => "owner",
            () => return Ok(()),
        };
        let message = format!(
            "its {whose} cannot be kept, and could then no longer read it; if that is meant, change its {whose} or its permissions first"
        );
        Err(io::Error::new(ErrorKind::PermissionDenied, message))
    }
}

/// Whether a Linux ACL lets this user, or any group, read. After its version, each entry is a tag,
/// permissions and an id.
fn acl_admits(acl: &[u8], user: u32) -> bool {
    const USER: u8 = 2;
    const GROUPS: [u8; 2] = [4, 8];
    acl.get(4..).unwrap_or_default().as_chunks::<8>().0.iter().any(
        |[tag, _, permissions, _, id @ ..]| {
            permissions & 4 != 0
                && (GROUPS.contains(tag) || (*tag == USER && *id == user.to_le_bytes()))
        },
    )
}

#[test]
fn a_file_is_not_replaced_by_one_that_its_owner_or_group_cannot_read() {
    let new = tempfile::tempfile().unwrap();
    let ours = status_of(&new).unwrap();
    let verdicts = |owner| {
        [0o600, 0o660, 0o644].map(|mode| {
            Original::new(Status { mode, owner, ..ours }, Err(None))
                .check_nobody_is_locked_out(&new)
                .is_ok()
        })
    };
    assert_eq!(verdicts((ours.owner.0 + 1, ours.owner.1)), [false, true, true]);
    assert_eq!(verdicts((ours.owner.0, ours.owner.1 + 1)), [true, false, true]);
}

#[test]
fn an_acl_admits_a_named_user_and_whoever_is_in_a_group() {
    let acl = |tag, permissions| [2, 0, 0, 0, tag, 0, permissions, 0, 7, 0, 0, 0];
    assert!(acl_admits(&acl(2, 6), 7) && acl_admits(&acl(8, 4), 9));
    assert!(!acl_admits(&acl(2, 6), 9) && !acl_admits(&acl(4, 0), 7));
}
