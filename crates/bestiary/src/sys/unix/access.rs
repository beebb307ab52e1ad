//! Owners, permissions, ACLs and extended attributes, carried from a file to one that stands for it.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use xattr::FileExt;

use super::is_unsupported;

/// The attributes in which Linux keeps an ACL: on a local disk, and on NFS.
const ACLS: [&str; 2] = ["system.posix_acl_access", "system.nfs4_acl"];

/// These vouch for a file's old contents, and the system itself drops or renews them at a write.
const OF_THE_CONTENTS: [&str; 3] = ["security.capability", "security.evm", "security.ima"];

fn is_among(name: &OsStr, names: &[&str]) -> bool {
    names.iter().any(|other| name == *other)
}

/// Whether `name` itself, even if it is a link, belongs to the owner of `file` or to this process's user.
pub(crate) fn belongs_to_owner_or_user(name: &Path, file: &Path) -> io::Result<bool> {
    let owner = name.symlink_metadata()?.uid();
    Ok(owner == rustix::process::geteuid().as_raw() || owner == file.metadata()?.uid())
}

fn attribute_names(listed: io::Result<xattr::XAttrs>) -> io::Result<Vec<OsString>> {
    match listed {
        Err(error) if is_unsupported(&error) || error.kind() == ErrorKind::Unsupported => {
            Ok(Vec::new())
        }
        listed => listed.map(Vec::from_iter),
    }
}

fn copy_attribute(file: &File, like: &Path, name: &OsStr) -> io::Result<()> {
    let copy = || match xattr::get(like, name)? {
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

/// Gives `file` the extended attributes of `like`, other than its ACL.
pub(crate) fn match_attributes(file: &File, like: &Path) -> io::Result<()> {
    let mut names = attribute_names(xattr::list(like))?;
    names.retain(|name| !is_among(name, &ACLS) && !is_among(name, &OF_THE_CONTENTS));
    names.iter().try_for_each(|name| copy_attribute(file, like, name))
}

/// Gives `file`, which is private so far, the permissions and the ACL of `like`, and its owner where
/// that is allowed. It fails rather than let in anyone whom `like` keeps out.
pub(crate) fn match_access(file: &File, like: &Path) -> io::Result<()> {
    let old = fs::metadata(like)?;
    drop(
        fchown(file, Some(old.uid()), Some(old.gid()))
            .or_else(|_| fchown(file, None, Some(old.gid()))),
    );
    let mut acls = attribute_names(xattr::list(like))?;
    acls.retain(|name| is_among(name, &ACLS));
    let has_posix_acl = acls.iter().any(|name| name == ACLS[0]);

    let mut mode = old.mode() & 0o777;
    if file.metadata()?.gid() != old.gid() {
        // The file could not be given its old group. That group's members now get the permissions
        // for others, and the new group gets the old one's, so neither may gain by it.
        if has_posix_acl || mode & 0o007 & !(mode >> 3) != 0 {
            let message = "its permissions cannot be kept, as you are not in its group";
            return Err(io::Error::new(ErrorKind::PermissionDenied, message));
        }
        mode &= 0o707 | mode << 3;
    }
    // A new file inherits its folder's default ACL, whose entries the permissions would switch on.
    if !has_posix_acl && attribute_names(file.list_xattr())?.iter().any(|name| name == ACLS[0]) {
        file.remove_xattr(ACLS[0])?;
    }
    acls.iter().try_for_each(|name| copy_attribute(file, like, name))?;
    if !acls.is_empty() && file.metadata()?.mode() & 0o777 == mode {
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

/// Fails if `file`, which is to replace `like`, could not be given its owner or its group, and they
/// would be unable to read it for that.
pub(crate) fn check_nobody_is_locked_out(file: &File, like: &Path) -> io::Result<()> {
    let (old, new) = (fs::metadata(like)?, file.metadata()?);
    let (group_reads, others_read) = (old.mode() & 0o040 != 0, old.mode() & 0o004 != 0);
    // The old owner is taken to be in any group that may read the file.
    let owner_reads = || {
        group_reads
            && xattr::get(like, ACLS[0])
                .ok()
                .flatten()
                .is_none_or(|acl| acl_admits(&acl, old.uid()))
    };
    // Root needs no permission.
    let whose = match () {
        () if others_read => return Ok(()),
        () if new.gid() != old.gid() && old.gid() != 0 && group_reads => "group",
        () if new.uid() != old.uid() && old.uid() != 0 && !owner_reads() => "owner",
        () => return Ok(()),
    };
    let message = format!(
        "its {whose} cannot be kept, and could then no longer read it; if that is meant, change its {whose} or its permissions first"
    );
    Err(io::Error::new(ErrorKind::PermissionDenied, message))
}

#[test]
fn a_file_is_not_replaced_by_one_that_its_owner_or_group_cannot_read() {
    let [old, new] = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
    if fchown(old.as_file(), Some(1234), None).is_err() {
        return eprintln!("SKIPPED: only root can give a file away");
    }
    let verdicts = || {
        [0o600, 0o660, 0o644].map(|mode| {
            old.as_file().set_permissions(Permissions::from_mode(mode)).unwrap();
            check_nobody_is_locked_out(new.as_file(), old.path()).is_ok()
        })
    };
    assert_eq!(verdicts(), [false, true, true]);
    fchown(old.as_file(), Some(0), Some(1234)).unwrap();
    assert_eq!(verdicts(), [true, false, true]);
}

#[test]
fn an_acl_admits_a_named_user_and_whoever_is_in_a_group() {
    let acl = |tag, permissions| [2, 0, 0, 0, tag, 0, permissions, 0, 7, 0, 0, 0];
    assert!(acl_admits(&acl(2, 6), 7) && acl_admits(&acl(8, 4), 9));
    assert!(!acl_admits(&acl(2, 6), 9) && !acl_admits(&acl(4, 0), 7));
}
