//! An open file on the simulated disk.

use std::fs::TryLockError;
use std::io::{self, ErrorKind, Read};
use std::sync::{Arc, MutexGuard};
use std::time::SystemTime;

use super::Simulator;
use super::state::{Effect, Fault, SECTOR, State};
use crate::backend::{self, Caller, Reach};
use crate::status::{Kind, Status};

/// The number by which this system reports a sector that cannot be read.
const BAD_SECTOR: i32 = if cfg!(windows) { 23 } else { 5 };

pub(super) struct File {
    disk: Simulator,
    pub(super) inode: usize,
    number: u64,
}

impl File {
    pub(super) fn open(
        disk: &Simulator,
        state: &mut State,
        inode: usize,
    ) -> Box<dyn backend::File> {
        Box::new(Self { disk: disk.clone(), inode, number: state.tick() })
    }

    fn step(&self, effect: Effect) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.disk.state();
        state.step(effect).map(|()| state)
    }

    fn effect_of_size(&self, size: u64) -> Effect {
        let grows = size > self.disk.state().inodes[self.inode].bytes.len() as u64;
        if grows { Effect::Grows } else { Effect::Changes }
    }
}

impl Drop for File {
    fn drop(&mut self) {
        self.disk.state().locks.remove(&self.number);
    }
}

impl backend::File for File {
    fn status(&self) -> io::Result<Status> {
        Ok(self.step(Effect::Looks)?.status(self.inode))
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.status()?.len)
    }

    fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let mut state = self.step(Effect::Looks)?;
        state.counts.bytes_read += buffer.len();
        let inode = &state.inodes[self.inode];
        if inode.bad_byte.is_some_and(|bad| (offset..offset + buffer.len() as u64).contains(&bad)) {
            return Err(io::Error::from_raw_os_error(BAD_SECTOR));
        }
        inode.bytes.get(offset as usize..).unwrap_or_default().read_exact(buffer)
    }

    fn write_range(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let effect = self.effect_of_size(offset + bytes.len() as u64);
        let mut state = self.disk.state();
        // A process may die before a write as well as in the middle of it.
        if matches!(state.fault, Some((_, Fault::Kill))) {
            state.step(effect)?;
        }
        let result = state.step(effect);
        let written = &bytes[..if result.is_ok() { bytes.len() } else { bytes.len() / 2 }];
        let (range, now) = (offset as usize..offset as usize + written.len(), state.now());
        state.counts.writes += 1;
        state.counts.bytes_written += written.len();
        let inode = &mut state.inodes[self.inode];
        inode.bad_byte.take_if(|bad| range.contains(&(*bad as usize)));
        let all = Arc::make_mut(&mut inode.bytes);
        all.resize(all.len().max(range.end), 0);
        all[range.clone()].copy_from_slice(written);
        inode.note_write(range);
        inode.attributes.modified = now;
        result
    }

    fn write_next(&self, bytes: &[u8]) -> io::Result<usize> {
        self.write_range(self.size()?, bytes).map(|()| bytes.len())
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        let mut state = self.step(self.effect_of_size(size))?;
        let now = state.now();
        let inode = &mut state.inodes[self.inode];
        // The file system blanks the rest of the last sector, which is a write like any other.
        let last = inode.bytes.len().min(size as usize);
        inode.dropped.retain(|sector| sector * SECTOR < last);
        inode.note_write(last / SECTOR * SECTOR..last);
        Arc::make_mut(&mut inode.bytes).resize(size as usize, 0);
        inode.attributes.modified = now;
        Ok(())
    }

    fn set_times(&self, _: Option<SystemTime>, time: SystemTime) -> io::Result<()> {
        self.step(Effect::Changes)?.inodes[self.inode].attributes.modified = time;
        Ok(())
    }

    fn set_mode(&self, mode: u32) -> io::Result<()> {
        self.step(Effect::Changes)?.inodes[self.inode].attributes.mode = mode;
        Ok(())
    }

    fn sync(&self, reach: Reach, caller: Caller) -> io::Result<()> {
        let mut state = self.disk.state();
        if let Err(error) = state.step(Effect::Changes) {
            // A process that is killed leaves its writes for the next one's sync.
            if matches!(state.fault, Some((_, Fault::Error))) {
                state.inodes[self.inode].fail_sync();
            }
            return Err(error);
        }
        state.counts.syncs += 1;
        match reach {
            _ if state.watch.leaves_out(caller) => return Ok(()),
            Reach::Volume if state.is_plain => return Err(ErrorKind::Unsupported.into()),
            Reach::Volume => state.make_all_durable(),
            _ if state.inodes[self.inode].kind == Kind::Folder => {
                state.make_names_durable(self.inode)
            }
            _ => {}
        }
        state.inodes[self.inode].make_durable(reach != Reach::Data);
        Ok(())
    }

    fn can_sync_volume(&self) -> bool {
        !self.disk.state().is_plain
    }

    fn try_lock(&self, exclusive: bool) -> Result<(), TryLockError> {
        let mut state = self.step(Effect::Looks).map_err(TryLockError::Error)?;
        let is_in_the_way = |(&holder, &(inode, is_exclusive)): (&u64, &(usize, bool))| {
            holder != self.number && inode == self.inode && (exclusive || is_exclusive)
        };
        if state.locks.iter().any(is_in_the_way) {
            return Err(TryLockError::WouldBlock);
        }
        state.locks.insert(self.number, (self.inode, exclusive));
        Ok(())
    }

    fn unlock(&self) -> io::Result<()> {
        self.disk.state().locks.remove(&self.number);
        Ok(())
    }
}
