//! The kernel's requests, passed on to the volume.
//!
//! A request that is left out here gets `ENOSYS`. The kernel then does the work itself, as for locks, or
//! gives the program the proper error, as for extended attributes.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, SystemTime};

use bestiary_base::buffer::Buffer;
use bestiary_base::{ErrorKind, Result, locked};
use bestiary_disk::{Kind, Space, Status};
use bestiary_tree::mount::{Creator, Id, Listing, NewAttributes, Opening, Volume};
use fuser::{
    BsdFileFlags, Errno, FileHandle, Filesystem, FopenFlags, Generation, INodeNo, InitFlags,
    KernelConfig, LockOwner, Notifier, OpenFlags, Owner, RenameFlags, ReplyAttr, ReplyCreate,
    ReplyData, ReplyDirectory, ReplyDirectoryPlus, ReplyEmpty, ReplyEntry, ReplyLseek, ReplyOpen,
    ReplyStatfs, ReplyWrite, Request, TimeOrNow, WriteFlags,
};
use rustix::fs::OFlags;

use crate::convert::{attributes, errno, file_type, kind_of_mode, time, unknown};

/// How long the kernel may trust an answer, and so miss a change that is made behind the mount.
const TTL: Duration = Duration::from_secs(1);
/// The largest write that the kernel sends in one piece.
const LARGEST_WRITE: u32 = 1 << 20;
/// The offset at which dropping a file from the kernel's cache spares its content.
const ATTRIBUTES_ONLY: i64 = -1;

pub(crate) struct Fuse {
    volume: Arc<Volume>,
    /// What each open folder held when it was last read from its start.
    listings: Mutex<HashMap<u64, Arc<Listing>>>,
    last_listing: AtomicU64,
    /// It is set before the first request comes.
    notifier: Arc<OnceLock<Notifier>>,
}

impl Fuse {
    pub(crate) fn new(volume: Arc<Volume>, notifier: Arc<OnceLock<Notifier>>) -> Self {
        Self { volume, listings: Mutex::default(), last_listing: 0.into(), notifier }
    }

    /// Answers from a thread of its own. Several programs may wait for one file, and must not take all of ours.
    fn aside(&self, answer: impl FnOnce(&Volume) + Send + 'static) {
        let volume = self.volume.clone();
        drop(std::thread::Builder::new().spawn(move || answer(&volume)));
    }

    /// What an open folder held when it was last read from its start, which an `offset` of zero does now.
    fn listing(&self, id: INodeNo, handle: FileHandle, offset: u64) -> Result<Arc<Listing>> {
        if let Some(known) = locked(&self.listings).get(&handle.0).filter(|_| offset > 0) {
            return Ok(known.clone());
        }
        let listing = Arc::new(self.volume.list(id.0)?);
        locked(&self.listings).insert(handle.0, listing.clone());
        Ok(listing)
    }
}

fn done(reply: ReplyEmpty, result: Result<()>) {
    match result {
        Ok(()) => reply.ok(),
        Err(error) => reply.error(errno(error)),
    }
}

fn entry(reply: ReplyEntry, result: Result<(Id, Status)>) {
    match result {
        // The numbers are random, and so none is used twice.
        Ok((id, status)) => reply.entry(&TTL, &attributes(id, status), Generation(0)),
        Err(error) => reply.error(errno(error)),
    }
}

fn described(reply: ReplyAttr, id: INodeNo, ttl: Duration, result: Result<Status>) {
    match result {
        Ok(status) => reply.attr(&ttl, &attributes(id.0, status)),
        Err(error) => reply.error(errno(error)),
    }
}

/// A file's handle only says whether it was opened for writing.
fn handle_for(flags: i32) -> FileHandle {
    FileHandle(
        OFlags::from_bits_retain(flags as u32).intersects(OFlags::WRONLY | OFlags::RDWR).into(),
    )
}

fn creator(owner: Owner) -> Creator {
    (owner.uid, owner.gid)
}

/// Only a writer's `close` has anything to hand over, so a reader's is spared the trip.
fn flags_for(handle: FileHandle) -> FopenFlags {
    if is_to_write(handle) { FopenFlags::empty() } else { FopenFlags::FOPEN_NOFLUSH }
}

fn is_to_write(handle: FileHandle) -> bool {
    handle.0 != 0
}

impl Filesystem for Fuse {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> io::Result<()> {
        _ = config.set_max_write(LARGEST_WRITE);
        // A listing then brings the attributes too, which spares a trip for each name.
        _ = config
            .add_capabilities(InitFlags::FUSE_DO_READDIRPLUS | InitFlags::FUSE_READDIRPLUS_AUTO);
        if self.volume.is_read_only() {
            // A new time then means a change behind the mount, so the kernel should drop its cache.
            _ = config.add_capabilities(InitFlags::FUSE_AUTO_INVAL_DATA);
        }
        Ok(())
    }

    fn lookup(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        if self.volume.is_name_busy(parent.0, name) {
            let name = name.to_owned();
            return self.aside(move |volume| entry(reply, volume.look_up(parent.0, &name)));
        }
        entry(reply, self.volume.look_up(parent.0, name));
    }

    fn forget(&self, _: &Request, id: INodeNo, lookups: u64) {
        self.volume.forget(id.0, lookups);
    }

    fn getattr(&self, _: &Request, id: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        if self.volume.is_busy(id.0) {
            return self.aside(move |volume| described(reply, id, TTL, volume.attributes(id.0)));
        }
        described(reply, id, TTL, self.volume.attributes(id.0));
    }

    fn setattr(
        &self,
        _: &Request,
        id: INodeNo,
        mode: Option<u32>,
        user: Option<u32>,
        group: Option<u32>,
        len: Option<u64>,
        accessed: Option<TimeOrNow>,
        modified: Option<TimeOrNow>,
        _: Option<SystemTime>,
        _: Option<FileHandle>,
        _: Option<SystemTime>,
        _: Option<SystemTime>,
        _: Option<SystemTime>,
        _: Option<BsdFileFlags>,
        _: bool,
        reply: ReplyAttr,
    ) {
        let new = NewAttributes {
            len,
            mode,
            user,
            group,
            accessed: accessed.map(time),
            modified: modified.map(time),
        };
        // Only once a new length is in the store is it known how much of that is a hole.
        let ttl = if len.is_some() { Duration::ZERO } else { TTL };
        let set = move |volume: &Volume| volume.set_attributes(id.0, new);
        match set(&self.volume) {
            Err(error) if error.kind() == ErrorKind::Locked => {
                self.aside(move |volume| described(reply, id, ttl, volume.patiently(set)));
            }
            result => described(reply, id, ttl, result),
        }
    }

    fn readlink(&self, _: &Request, id: INodeNo, reply: ReplyData) {
        match self.volume.read_link(id.0) {
            Ok(target) => reply.data(target.as_os_str().as_bytes()),
            Err(error) => reply.error(errno(error)),
        }
    }

    fn mknod(
        &self,
        _: &Request,
        parent: INodeNo,
        name: &OsStr,
        mode: u32,
        _: u32,
        _: u32,
        owner: Owner,
        reply: ReplyEntry,
    ) {
        entry(reply, self.volume.make(parent.0, name, kind_of_mode(mode), mode, creator(owner)));
    }

    fn mkdir(
        &self,
        _: &Request,
        parent: INodeNo,
        name: &OsStr,
        mode: u32,
        _: u32,
        owner: Owner,
        reply: ReplyEntry,
    ) {
        entry(reply, self.volume.make(parent.0, name, Kind::Folder, mode, creator(owner)));
    }

    fn symlink(
        &self,
        _: &Request,
        parent: INodeNo,
        name: &OsStr,
        target: &Path,
        owner: Owner,
        reply: ReplyEntry,
    ) {
        entry(reply, self.volume.make_link(parent.0, name, target, creator(owner)));
    }

    /// A file with two names would have two journals.
    fn link(&self, _: &Request, _: INodeNo, _: INodeNo, _: &OsStr, reply: ReplyEntry) {
        reply.error(Errno::EPERM);
    }

    fn unlink(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        done(reply, self.volume.patiently(|volume| volume.remove(parent.0, name)));
    }

    fn rmdir(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        done(reply, self.volume.patiently(|volume| volume.remove(parent.0, name)));
    }

    fn rename(
        &self,
        _: &Request,
        parent: INodeNo,
        name: &OsStr,
        new_parent: INodeNo,
        new_name: &OsStr,
        flags: RenameFlags,
        _: Option<Owner>,
        reply: ReplyEmpty,
    ) {
        if !RenameFlags::RENAME_NOREPLACE.contains(flags) {
            return reply.error(Errno::EINVAL);
        }
        done(
            reply,
            self.volume.patiently(|volume| {
                volume.rename((parent.0, name), (new_parent.0, new_name), flags.is_empty())
            }),
        );
    }

    fn create(
        &self,
        _: &Request,
        parent: INodeNo,
        name: &OsStr,
        mode: u32,
        _: u32,
        flags: i32,
        _: bool,
        owner: Owner,
        reply: ReplyCreate,
    ) {
        let handle = handle_for(flags);
        match self.volume.create(parent.0, name, mode, creator(owner), Some(is_to_write(handle))) {
            Ok((id, made)) => {
                reply.created(&TTL, &attributes(id, made), Generation(0), handle, flags_for(handle))
            }
            Err(error) => reply.error(errno(error)),
        }
    }

    fn open(&self, _: &Request, id: INodeNo, flags: OpenFlags, _: bool, reply: ReplyOpen) {
        let (handle, notifier) = (handle_for(flags.0), self.notifier.clone());
        // This spares the trip for a read, and the one for the attributes that the kernel makes after any read.
        let cache = self.notifier.clone();
        let offer =
            move |bytes: &[u8]| cache.get().is_some_and(|cache| cache.store(id, 0, bytes).is_ok());
        let open = move |volume: &Volume| volume.open(id.0, is_to_write(handle), &offer);
        let answer = move |result| match result {
            Ok(Opening::Cached) => {
                reply.opened(handle, flags_for(handle) | FopenFlags::FOPEN_KEEP_CACHE)
            }
            Ok(opening) => {
                if let Some(notifier) = notifier.get().filter(|_| opening != Opening::Done) {
                    drop(notifier.inval_inode(id, ATTRIBUTES_ONLY, 0));
                }
                match opening {
                    // At this error the kernel looks the name up anew, and tries once more.
                    Opening::Again => reply.error(Errno::ESTALE),
                    _ => reply.opened(handle, flags_for(handle)),
                }
            }
            Err(error) => reply.error(errno(error)),
        };
        match open(&self.volume) {
            Err(error) if error.kind() == ErrorKind::Locked => {
                self.aside(move |volume| answer(volume.patiently(open)));
            }
            result => answer(result),
        }
    }

    fn flush(&self, _: &Request, id: INodeNo, handle: FileHandle, _: LockOwner, reply: ReplyEmpty) {
        let flush = |volume: &Volume| volume.flush(id.0);
        done(reply, if is_to_write(handle) { self.volume.patiently(flush) } else { Ok(()) });
    }

    fn release(
        &self,
        _: &Request,
        id: INodeNo,
        handle: FileHandle,
        _: OpenFlags,
        _: Option<LockOwner>,
        _: bool,
        reply: ReplyEmpty,
    ) {
        done(reply, self.volume.release(id.0, is_to_write(handle)));
    }

    fn read(
        &self,
        _: &Request,
        id: INodeNo,
        _: FileHandle,
        offset: u64,
        len: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        thread_local!(static BUFFER: RefCell<Buffer> = RefCell::default());
        BUFFER.with_borrow_mut(|buffer| {
            buffer.resize(len as usize);
            match self.volume.patiently(|volume| volume.read(id.0, offset, buffer)) {
                Ok(read) => reply.data(&buffer[..read]),
                Err(error) => reply.error(errno(error)),
            }
        });
    }

    fn write(
        &self,
        _: &Request,
        id: INodeNo,
        _: FileHandle,
        offset: u64,
        bytes: &[u8],
        _: WriteFlags,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyWrite,
    ) {
        let len = bytes.len() as u32;
        let answer = move |result| match result {
            Ok(()) => reply.written(len),
            Err(error) => reply.error(errno(error)),
        };
        match self.volume.write(id.0, offset, bytes) {
            Err(error) if error.kind() == ErrorKind::Locked => {
                let bytes = Buffer::from(bytes);
                let write = move |volume: &Volume| volume.write(id.0, offset, &bytes);
                self.aside(move |volume| answer(volume.patiently(write)));
            }
            result => answer(result),
        }
    }

    /// No hole can be punched, so all that can be asked for is a greater length.
    fn fallocate(
        &self,
        _: &Request,
        id: INodeNo,
        _: FileHandle,
        offset: u64,
        len: u64,
        mode: i32,
        reply: ReplyEmpty,
    ) {
        if mode != 0 {
            return reply.error(Errno::EOPNOTSUPP);
        }
        done(
            reply,
            self.volume.patiently(|volume| volume.extend(id.0, offset.saturating_add(len))),
        );
    }

    fn fsync(&self, _: &Request, id: INodeNo, _: FileHandle, _: bool, reply: ReplyEmpty) {
        done(reply, self.volume.sync(id.0));
    }

    fn opendir(&self, _: &Request, _: INodeNo, _: OpenFlags, reply: ReplyOpen) {
        let handle = FileHandle(self.last_listing.fetch_add(1, Ordering::Relaxed));
        reply.opened(handle, FopenFlags::empty());
    }

    fn readdir(
        &self,
        _: &Request,
        id: INodeNo,
        handle: FileHandle,
        offset: u64,
        mut reply: ReplyDirectory,
    ) {
        let listing = match self.listing(id, handle, offset) {
            Ok(listing) => listing,
            Err(error) => return reply.error(errno(error)),
        };
        for (place, (name, kind, inode)) in listing.iter().enumerate().skip(offset as usize) {
            let is_full = reply.add(INodeNo(*inode), place as u64 + 1, file_type(*kind), name);
            if is_full {
                break;
            }
        }
        reply.ok();
    }

    fn readdirplus(
        &self,
        _: &Request,
        id: INodeNo,
        handle: FileHandle,
        offset: u64,
        mut reply: ReplyDirectoryPlus,
    ) {
        let listing = match self.listing(id, handle, offset) {
            Ok(listing) => listing,
            Err(error) => return reply.error(errno(error)),
        };
        for (place, (name, kind, inode)) in listing.iter().enumerate().skip(offset as usize) {
            // The kernel counts each as a look-up, but for `.` and `..`.
            let found = match (place >= 2).then(|| self.volume.look_up(id.0, name).map_err(errno)) {
                Some(Err(Errno::ENOENT)) => continue,
                found => found.and_then(Result::ok),
            };
            let (ttl, shown) = found
                .map_or((Duration::ZERO, unknown(*inode, *kind)), |(id, status)| {
                    (TTL, attributes(id, status))
                });
            let is_full = reply.add(shown.ino, place as u64 + 1, name, &ttl, &shown, Generation(0));
            if is_full {
                found.inspect(|(id, _)| self.volume.forget(*id, 1));
                break;
            }
        }
        reply.ok();
    }

    fn lseek(
        &self,
        _: &Request,
        id: INodeNo,
        _: FileHandle,
        offset: i64,
        whence: i32,
        reply: ReplyLseek,
    ) {
        const SEEK_DATA: i32 = 3;
        let found =
            self.volume.patiently(|volume| volume.seek(id.0, offset as u64, whence == SEEK_DATA));
        match found {
            Ok(offset) => reply.offset(offset as i64),
            Err(error) => reply.error(errno(error)),
        }
    }

    fn releasedir(
        &self,
        _: &Request,
        _: INodeNo,
        handle: FileHandle,
        _: OpenFlags,
        reply: ReplyEmpty,
    ) {
        locked(&self.listings).remove(&handle.0);
        reply.ok();
    }

    fn fsyncdir(&self, _: &Request, id: INodeNo, _: FileHandle, _: bool, reply: ReplyEmpty) {
        done(reply, self.volume.sync_folder(id.0));
    }

    fn statfs(&self, _: &Request, _: INodeNo, reply: ReplyStatfs) {
        let Space { total, free, block, files, free_files, longest_name } = self.volume.space();
        let (block, free) = (block.max(1), free / block.max(1));
        reply.statfs(
            total / block,
            free,
            free,
            files,
            free_files,
            block as u32,
            longest_name as u32,
            block as u32,
        );
    }
}
