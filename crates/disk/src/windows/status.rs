//! What the system says of a file.

use std::fs::File;
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::{Component, Path, Prefix};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use windows_sys::Win32::Storage::FileSystem::{
    FILE_BASIC_INFO, FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT, FileBasicInfo,
    GetFileInformationByHandleEx,
};

use super::call::{checked, is_unsupported};
use crate::status::{Kind, Status};

pub(super) fn kind_of(file_type: std::fs::FileType) -> Kind {
    match file_type {
        kind if kind.is_symlink() => Kind::Link,
        kind if kind.is_dir() => Kind::Folder,
        _ => Kind::File,
    }
}

/// When the file or its attributes last changed. FAT does not keep that.
fn change_time(file: &File) -> Option<SystemTime> {
    /// The system counts tenths of a microsecond from 1601.
    const TICKS_TO_1970: i64 = 116_444_736_000_000_000;
    let mut found = FILE_BASIC_INFO::default();
    let (buffer, len) = ((&raw mut found).cast(), size_of::<FILE_BASIC_INFO>() as u32);
    // SAFETY: the handle is open, and the buffer has the type and the size that this class asks for.
    checked(unsafe {
        GetFileInformationByHandleEx(file.as_raw_handle(), FileBasicInfo, buffer, len)
    })
    .ok()?;
    let ticks = u64::try_from(found.ChangeTime.checked_sub(TICKS_TO_1970)?).ok()?;
    UNIX_EPOCH.checked_add(Duration::from_nanos(ticks.checked_mul(100)?))
}

pub(crate) fn status_of(file: &File) -> io::Result<Status> {
    match winapi_util::file::typ(file)? {
        kind if kind.is_char() => return Ok(Status::of_kind(Kind::Device)),
        kind if !kind.is_disk() => return Ok(Status::of_kind(Kind::Pipe)),
        _ => {}
    }
    let found = match winapi_util::file::information(file) {
        Err(error) if is_unsupported(&error) => return Ok(Status::of_kind(Kind::Disk)),
        found => found?,
    };
    let metadata = file.metadata()?;
    let kind = kind_of(metadata.file_type());
    Ok(Status {
        kind,
        len: found.file_size(),
        allocated: found.file_size(),
        links: found.number_of_links(),
        // The read-only flag means nothing on a folder.
        mode: if kind == Kind::File && metadata.permissions().readonly() { 0o555 } else { 0o777 },
        owner: (0, 0),
        accessed: metadata.accessed()?,
        modified: metadata.modified()?,
        changed: change_time(file).map_or_else(|| metadata.modified(), Ok)?,
        id: Some((found.volume_serial_number(), found.file_index())),
    })
}

pub(crate) fn status_at(path: &Path, follows_link: bool) -> io::Result<Status> {
    // Opening a pipe would use up its one connection, and a console cannot be opened without rights.
    if let Some(Component::Prefix(prefix)) = std::path::absolute(path)?.components().next()
        && let Prefix::DeviceNS(device) = prefix.kind()
    {
        match &*device.to_string_lossy().to_uppercase() {
            "PIPE" => return Ok(Status::of_kind(Kind::Pipe)),
            "CON" | "CONIN$" | "CONOUT$" => return Ok(Status::of_kind(Kind::Device)),
            _ => {}
        }
    }
    // Only a handle tells a file's identity. One without access rights conflicts with no other.
    let flags =
        FILE_FLAG_BACKUP_SEMANTICS | if follows_link { 0 } else { FILE_FLAG_OPEN_REPARSE_POINT };
    status_of(&File::options().access_mode(0).custom_flags(flags).open(path)?)
}
