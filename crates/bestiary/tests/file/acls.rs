//! Linux's ACLs and extended attributes, when a file is replaced.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use bestiary::Editor;

use super::local::Stored;
use super::replacing::grow_header;
use super::*;

/// A POSIX ACL as Linux stores it, with `for_group` as the owning group's permissions. User 12345 can
/// read and write, and others cannot.
fn acl(for_group: u16) -> Vec<u8> {
    let entries: [(u16, u16, u32); 5] =
        [(1, 6, !0), (2, 6, 12345), (4, for_group, !0), (16, 6, !0), (32, 0, !0)];
    let entry = |(tag, permissions, id): (u16, u16, u32)| {
        [&tag.to_le_bytes()[..], &permissions.to_le_bytes(), &id.to_le_bytes()].concat()
    };
    [2u32.to_le_bytes().to_vec(), entries.map(entry).concat()].concat()
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "the ACLs are Linux's")]
fn a_replaced_file_keeps_its_acl_and_attributes_and_gains_none() {
    const ACL: &str = "system.posix_acl_access";
    let access = |path: &Path| {
        let attributes = [ACL, "user.note"].map(|name| xattr::get(path, name).unwrap());
        (fs::metadata(path).unwrap().permissions().mode(), attributes)
    };
    for has_acl in [true, false] {
        let file = Stored::new(b"x", &options());
        let (path, folder) = (&file.path, file.path.parent().unwrap());
        let set_up = xattr::set(folder, "system.posix_acl_default", &acl(6))
            .and_then(|()| xattr::set(path, "user.note", b"kept"));
        if set_up.is_err() {
            // Written past the harness's capture, so that every run shows it.
            return writeln!(std::io::stderr(), "ACLs: SKIPPED, as this file system has none")
                .unwrap();
        }
        fs::set_permissions(path, fs::Permissions::from_mode(0o660)).unwrap();
        if has_acl {
            xattr::set(path, ACL, &acl(0)).unwrap();
        }
        let before = access(path);
        grow_header(path).unwrap();
        assert_eq!(access(path), before);
        bestiary::reencrypt(path, &options(), true).unwrap();
        assert_eq!(access(path), before);

        let journal = folder.join("file.bst.bestiary-journal");
        let in_commit = options().progress(move |done, _| {
            assert!(done == 0 || access(&journal) == (before.0, [before.1[0].clone(), None]));
            Ok(())
        });
        let mut editor = Editor::open(path, &in_commit).unwrap();
        editor.set_len(9).and_then(|()| editor.commit()).unwrap();
    }
}
