//! Access control lists: one for the user alone, or one copied from another file.

use std::ffi::c_void;
use std::fs::File;
use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::Path;
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{
    ERROR_INSUFFICIENT_BUFFER, GENERIC_READ, GENERIC_WRITE, INVALID_HANDLE_VALUE,
};
use windows_sys::Win32::Security::Authorization::{SE_FILE_OBJECT, SetSecurityInfo};
use windows_sys::Win32::Security::{
    ACL_REVISION, AddAccessAllowedAce, DACL_SECURITY_INFORMATION, EqualSid, GetFileSecurityW,
    GetSecurityDescriptorControl, GetSecurityDescriptorDacl, GetSecurityDescriptorOwner,
    GetTokenInformation, InitializeAcl, InitializeSecurityDescriptor, OBJECT_SECURITY_INFORMATION,
    OWNER_SECURITY_INFORMATION, PROTECTED_DACL_SECURITY_INFORMATION, SE_DACL_PROTECTED,
    SECURITY_ATTRIBUTES, SECURITY_DESCRIPTOR, SetSecurityDescriptorControl,
    SetSecurityDescriptorDacl, TOKEN_INFORMATION_CLASS, TOKEN_OWNER, TOKEN_QUERY, TOKEN_USER,
    TokenOwner, TokenUser, UNPROTECTED_DACL_SECURITY_INFORMATION,
};
use windows_sys::Win32::Storage::FileSystem::{
    CREATE_NEW, CreateFileW, FILE_ALL_ACCESS, FILE_ATTRIBUTE_NORMAL, FILE_FLAG_OPEN_REPARSE_POINT,
    FILE_SHARE_DELETE, FILE_SHARE_READ, FILE_SHARE_WRITE, WRITE_DAC,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

use super::call::{checked, is_among, is_unsupported, wide};

/// Calls `ask` with a buffer and its size, until that is as large as it says it needs. The words keep
/// what it writes there aligned.
fn fetched(ask: impl Fn(*mut c_void, u32, &mut u32) -> i32) -> io::Result<Vec<u64>> {
    let mut needed: u32 = 256;
    loop {
        let mut buffer = vec![0u64; needed.div_ceil(8) as usize];
        match checked(ask(buffer.as_mut_ptr().cast(), needed, &mut needed)) {
            Err(error) if is_among(&error, &[ERROR_INSUFFICIENT_BUFFER]) => {}
            result => return result.map(|()| buffer),
        }
    }
}

/// A `TOKEN_USER` or a `TOKEN_OWNER` for this process, and after it the identifier that it points to.
fn token_information(class: TOKEN_INFORMATION_CLASS) -> io::Result<Vec<u64>> {
    let mut token = null_mut();
    // SAFETY: `token` can be written. On success it is a new handle, which nothing else owns.
    let token = unsafe {
        checked(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        OwnedHandle::from_raw_handle(token)
    };
    // SAFETY: the token is open, and `fetched` gives a buffer of `size` bytes.
    fetched(|buffer, size, needed| unsafe {
        GetTokenInformation(token.as_raw_handle(), class, buffer, size, needed)
    })
}

/// Creates a file to read and write. A `private` one is for this user alone, from its first moment.
pub(super) fn create_new(path: &Path, private: bool) -> io::Result<File> {
    if !private {
        // SAFETY: null attributes are allowed.
        return unsafe { create_with(path, null()) };
    }
    // An ACL's header, one entry and the longest identifier take 84 bytes.
    let (user, mut acl, mut descriptor) =
        (token_information(TokenUser)?, [0u32; 32], SECURITY_DESCRIPTOR::default());
    let (size, acl, descriptor) =
        (size_of_val(&acl) as u32, acl.as_mut_ptr().cast(), (&raw mut descriptor).cast());
    // SAFETY: `user` starts with an aligned `TOKEN_USER`, `acl` has `size` aligned bytes, and
    // `descriptor` is a whole one. All three stay where they are until the file has been created.
    unsafe {
        let identifier = (*user.as_ptr().cast::<TOKEN_USER>()).User.Sid;
        checked(InitializeAcl(acl, size, ACL_REVISION))?;
        checked(AddAccessAllowedAce(acl, ACL_REVISION, FILE_ALL_ACCESS, identifier))?;
        checked(InitializeSecurityDescriptor(descriptor, 1))?;
        checked(SetSecurityDescriptorDacl(descriptor, 1, acl, 0))?;
        // Without this, the folder's entries would be added to ours.
        checked(SetSecurityDescriptorControl(descriptor, SE_DACL_PROTECTED, SE_DACL_PROTECTED))?;
        let length = size_of::<SECURITY_ATTRIBUTES>() as u32;
        create_with(
            path,
            &SECURITY_ATTRIBUTES {
                nLength: length,
                lpSecurityDescriptor: descriptor,
                bInheritHandle: 0,
            },
        )
    }
}

/// # Safety
///
/// `attributes` is null, or valid with all that it points to.
unsafe fn create_with(path: &Path, attributes: *const SECURITY_ATTRIBUTES) -> io::Result<File> {
    let (name, sharing) = (wide(path)?, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE);
    // A symbolic link under this name makes it fail, and is not followed.
    let flags = FILE_ATTRIBUTE_NORMAL | FILE_FLAG_OPEN_REPARSE_POINT;
    // SAFETY: `name` ends in a zero, and the caller vouches for `attributes`. A valid result is a new
    // handle, which nothing else owns.
    let create = |rights| unsafe {
        match CreateFileW(name.as_ptr(), rights, sharing, attributes, CREATE_NEW, flags, null_mut())
        {
            INVALID_HANDLE_VALUE => Err(io::Error::last_os_error()),
            handle => Ok(File::from_raw_handle(handle)),
        }
    };
    // Only `match_access` needs the right to change the ACL, and a network share may withhold it.
    match create(GENERIC_READ | GENERIC_WRITE | WRITE_DAC) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            create(GENERIC_READ | GENERIC_WRITE)
        }
        created => created,
    }
}

/// One part of a file's security descriptor.
fn security_of(path: &Path, part: OBJECT_SECURITY_INFORMATION) -> io::Result<Vec<u64>> {
    let name = wide(path)?;
    // SAFETY: `name` ends in a zero, and `fetched` gives a buffer of `size` bytes.
    fetched(|buffer, size, needed| unsafe {
        GetFileSecurityW(name.as_ptr(), part, buffer, size, needed)
    })
}

fn access_of(path: &Path) -> io::Result<Vec<u64>> {
    security_of(path, DACL_SECURITY_INFORMATION)
}

/// Whether `name` belongs to the owner of `file` or to this process's user. What an administrator
/// creates belongs to their whole group, so that counts as the user too.
pub(super) fn belongs_to_owner_or_user(name: &Path, file: &Path) -> io::Result<bool> {
    name.symlink_metadata()?;
    let mut theirs = match security_of(name, OWNER_SECURITY_INFORMATION) {
        // FAT has no owners.
        Err(error) if is_unsupported(&error) => return Ok(true),
        descriptor => descriptor?,
    };
    let mut file_s = security_of(file, OWNER_SECURITY_INFORMATION)?;
    let (user, group) = (token_information(TokenUser)?, token_information(TokenOwner)?);
    let (mut found, mut owner, mut defaulted) = (null_mut(), null_mut(), 0);
    // SAFETY: the system itself has just written all four buffers, each aligned and of the type that it
    // is read as. Every identifier that is not null points into one of them, and they outlive the block.
    unsafe {
        checked(GetSecurityDescriptorOwner(
            theirs.as_mut_ptr().cast(),
            &mut found,
            &mut defaulted,
        ))?;
        checked(GetSecurityDescriptorOwner(
            file_s.as_mut_ptr().cast(),
            &mut owner,
            &mut defaulted,
        ))?;
        let user = (*user.as_ptr().cast::<TOKEN_USER>()).User.Sid;
        let group = (*group.as_ptr().cast::<TOKEN_OWNER>()).Owner;
        let is_found = |other: *mut c_void| {
            if found.is_null() || other.is_null() {
                found == other
            } else {
                EqualSid(found, other) != 0
            }
        };
        Ok([owner, user, group].into_iter().any(is_found))
    }
}

/// Gives `file`, which came from [`create_new`], the access control list of `like`.
pub(super) fn match_access(file: &File, like: &Path) -> io::Result<()> {
    let copy = || {
        let mut descriptor = access_of(like)?;
        let (descriptor, mut acl) = (descriptor.as_mut_ptr().cast(), null_mut());
        let (mut present, mut defaulted, mut control, mut revision) = (0, 0, 0, 0);
        // SAFETY: the handle is open, and the system itself has just written the descriptor. `acl` is
        // null or points into that, which outlives these calls.
        let code = unsafe {
            checked(GetSecurityDescriptorDacl(descriptor, &mut present, &mut acl, &mut defaulted))?;
            checked(GetSecurityDescriptorControl(descriptor, &mut control, &mut revision))?;
            let inherits = control & SE_DACL_PROTECTED == 0;
            let what = DACL_SECURITY_INFORMATION
                | if inherits {
                    UNPROTECTED_DACL_SECURITY_INFORMATION
                } else {
                    PROTECTED_DACL_SECURITY_INFORMATION
                };
            SetSecurityInfo(
                file.as_raw_handle(),
                SE_FILE_OBJECT,
                what,
                null_mut(),
                null_mut(),
                acl,
                null(),
            )
        };
        if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code.cast_signed())) }
    };
    // FAT has no such lists.
    copy().or_else(|error| if is_unsupported(&error) { Ok(()) } else { Err(error) })
}

#[test]
fn a_private_file_shuts_out_everyone_else_until_it_is_given_another_s_access() {
    // The well-known identifier S-1-1-0.
    const EVERYONE: [u8; 12] = [1, 1, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0];
    let names_everyone = |path: &Path| {
        let bytes = Vec::from_iter(access_of(path).unwrap().into_iter().flat_map(u64::to_le_bytes));
        bytes.windows(12).any(|window| window == EVERYONE)
    };
    let folder = tempfile::tempdir().unwrap();
    let [private, plain] = ["private", "plain"].map(|name| folder.path().join(name));
    let (file, _) = (create_new(&private, true).unwrap(), create_new(&plain, false).unwrap());
    assert!(!names_everyone(&private));
    assert_eq!(create_new(&private, true).unwrap_err().kind(), io::ErrorKind::AlreadyExists);
    match_access(&file, &plain).unwrap();
    assert_eq!(names_everyone(&private), names_everyone(&plain));
}
