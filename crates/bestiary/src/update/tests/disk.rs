//! A disk in memory that fails, tears writes and forgets what was not synced, on cue.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io::{self};
use std::ops::Range;
use std::panic::Location;
use std::path::Path;
use std::sync::{Arc, Mutex};

use bestiary_ciphers::phelix::PhelixRng;
use bestiary_ciphers::rand_core::{Rng, SeedableRng};

use crate::local::directory::{Directory, Fill, Origin, Sidecar};
use crate::store::{Appender, Store};
use crate::{Result, Source};

const SECTOR: usize = 4096;
/// How many seeds of a power cut have a fixed meaning.
pub const FIXED_CUTS: u64 = 12;

/// The places in the source from which this thread has synced, and one whose syncs do nothing.
#[derive(Default)]
pub struct Syncs {
    pub seen: BTreeSet<&'static Location<'static>>,
    pub left_out: Option<&'static Location<'static>>,
}

thread_local!(pub static SYNCS: RefCell<Syncs> = RefCell::default());

#[track_caller]
fn is_left_out() -> bool {
    let site = Location::caller();
    SYNCS.with_borrow_mut(|syncs| {
        syncs.seen.insert(site);
        syncs.left_out == Some(site)
    })
}

/// What has not been synced, in the parts whose fates a power cut decides apart.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Names,
    Header,
    /// The rest of the file, and its size.
    Records,
    Log,
    /// Any other file.
    Journal,
}

/// What happens at the chosen step. A write that is hit is cut short halfway.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// That step fails, and the next ones work.
    Error,
    /// From that step on, no file can grow.
    Full,
    /// That step and all later ones fail, as if the process had died.
    Kill,
}

#[derive(Clone, Default)]
struct Inode {
    durable: Vec<u8>,
    current: Vec<u8>,
    unsynced: Vec<Range<usize>>,
}

impl Inode {
    fn sync(&mut self) {
        let Self { durable, current, unsynced } = self;
        durable.resize(current.len(), 0);
        for bytes in unsynced.drain(..) {
            let bytes = bytes.start.min(current.len())..bytes.end.min(current.len());
            durable[bytes.clone()].copy_from_slice(&current[bytes]);
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Names {
    file: usize,
    journal: Option<usize>,
    log: Option<usize>,
}

impl Names {
    fn of(&mut self, sidecar: Sidecar) -> &mut Option<usize> {
        if sidecar == Sidecar::Log { &mut self.log } else { &mut self.journal }
    }
}

#[derive(Clone, Default)]
pub struct State {
    inodes: Vec<Inode>,
    names: Names,
    durable_names: Names,
    fault: Option<(usize, Fault)>,
    pub steps: usize,
    pub journals_set_aside: usize,
    pub logs_set_aside: usize,
    pub syncs: usize,
    pub writes: usize,
    /// A byte of the file that cannot be read until it is written again.
    pub bad_byte: Option<u64>,
    pub journal_is_unreadable: bool,
    pub free_space: Option<u64>,
    pub bytes_read: usize,
    pub bytes_written: usize,
}

impl State {
    fn step(&mut self, grows: bool) -> io::Result<()> {
        self.steps += 1;
        match self.fault {
            Some((at, Fault::Error)) if self.steps == at => Err(io::Error::other("injected")),
            Some((at, Fault::Full)) if self.steps >= at && grows => {
                Err(io::ErrorKind::StorageFull.into())
            }
            Some((at, Fault::Kill)) if self.steps >= at => Err(io::Error::other("killed")),
            _ => Ok(()),
        }
    }

    /// Whether an earlier step killed the process, so that this one does nothing at all.
    fn is_dead(&self) -> bool {
        matches!(self.fault, Some((at, Fault::Kill)) if self.steps > at)
    }
}

#[derive(Clone)]
pub struct Disk(Arc<Mutex<State>>);

impl Disk {
    pub fn holding(file: &[u8]) -> Self {
        let inode = Inode { durable: file.to_vec(), current: file.to_vec(), unsynced: Vec::new() };
        Self(Arc::new(State { inodes: vec![inode], ..State::default() }.into()))
    }

    pub fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// A copy for a new process, which meets `fault` at a step counted from 1.
    pub fn fork(&self, fault: Option<(usize, Fault)>) -> Self {
        Self(Arc::new(State { fault, steps: 0, ..self.state().clone() }.into()))
    }

    /// A copy after a power cut. Of what was not synced, seed 0 loses all, 1 keeps all, 2 turns all to
    /// noise, and 3 keeps only the names. Seeds 4 to 8 lose or spoil some parts and keep the
    /// rest. Seed 9 keeps only each file's last write. Seeds 10 and 11 lose only what is the log's, and
    /// only the names. The others decide sector by sector.
    pub fn after_power_cut(&self, seed: u64) -> Self {
        let (disk, mut rng) = (self.fork(None), PhelixRng::seed_from_u64(seed));
        // 0 is the old state, 1 the new, and 2 noise.
        let mut choose = |part: Part, ways: u64| match (seed, part) {
            (0..3, _) => seed % ways,
            (3, _) => 0,
            (4, Part::Header) | (5, Part::Records) | (6, Part::Journal) => 0,
            (7, Part::Header | Part::Records) | (8, Part::Records) => 2 % ways,
            (10, Part::Log) | (11, Part::Names) => 0,
            (4..FIXED_CUTS, _) => 1,
            _ => rng.next_u64() % ways,
        };
        let mut state = disk.state();
        let [old, new] = [if seed == 3 { state.names } else { state.durable_names }, state.names];
        state.names = Names {
            file: [old, new][choose(Part::Names, 2) as usize].file,
            journal: [old, new][choose(Part::Names, 2) as usize].journal,
            log: [old, new][choose(Part::Names, 2) as usize].log,
        };
        state.durable_names = state.names;
        let Names { file, log, .. } = state.names;
        for (inode, Inode { durable, current, unsynced }) in state.inodes.iter_mut().enumerate() {
            let part = |sector| match sector {
                _ if Some(inode) == log => Part::Log,
                _ if inode != file => Part::Journal,
                0 => Part::Header,
                _ => Part::Records,
            };
            let size = if seed == 2 {
                current.len()
            } else {
                [durable.len(), current.len()][choose(part(1), 2) as usize]
            };
            durable.resize(size, 0);
            if seed == 9 {
                unsynced.drain(..unsynced.len().saturating_sub(1));
                for bytes in unsynced.drain(..) {
                    durable[bytes.clone()].copy_from_slice(&current[bytes]);
                }
            }
            for sector in unsynced
                .drain(..)
                .flat_map(|bytes| bytes.start / SECTOR..bytes.end.div_ceil(SECTOR))
            {
                let bytes = size.min(sector * SECTOR)..size.min((sector + 1) * SECTOR);
                match (choose(part(sector), 3), current.get(bytes.clone())) {
                    (1, Some(new)) => durable[bytes].copy_from_slice(new),
                    (2, _) => durable[bytes].fill(0xa5),
                    _ => {}
                }
            }
            current.clone_from(durable);
        }
        drop(state);
        disk
    }

    pub fn file(&self) -> Arc<dyn Store> {
        Arc::new(Handle(self.clone(), self.state().names.file))
    }

    pub fn file_bytes(&self) -> Vec<u8> {
        let state = self.state();
        state.inodes[state.names.file].current.clone()
    }

    pub fn journal_bytes(&self) -> Option<Vec<u8>> {
        let state = self.state();
        state.names.journal.map(|inode| state.inodes[inode].current.clone())
    }

    pub fn log_bytes(&self) -> Option<Vec<u8>> {
        let state = self.state();
        state.names.log.map(|inode| state.inodes[inode].current.clone())
    }

    /// A disk with just these two files.
    pub fn with_journal(file: &[u8], journal: &[u8]) -> Self {
        Self::holding(file).beside(Sidecar::Journal, journal)
    }

    /// The same, with one more file.
    pub fn beside(self, sidecar: Sidecar, bytes: &[u8]) -> Self {
        self.create(sidecar).unwrap().write_range(0, bytes).unwrap();
        self.after_power_cut(1)
    }

    pub fn directory(&self) -> Arc<dyn Directory> {
        Arc::new(self.clone())
    }

    /// Makes this very disk meet `fault`, at a step counted from now.
    pub fn arm(&self, fault: Option<(usize, Fault)>) {
        let mut state = self.state();
        (state.fault, state.steps) = (fault, 0);
    }

    fn new_inode(&self) -> io::Result<Handle> {
        let mut state = self.state();
        state.step(true)?;
        state.inodes.push(Inode::default());
        Ok(Handle(self.clone(), state.inodes.len() - 1))
    }
}

struct Handle(Disk, usize);

impl Source for Handle {
    fn size(&self) -> io::Result<u64> {
        let mut state = self.0.state();
        state.step(false).map(|()| state.inodes[self.1].current.len() as u64)
    }

    fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let mut state = self.0.state();
        state.step(false)?;
        let bytes = offset..offset + buffer.len() as u64;
        if self.1 == state.names.file && state.bad_byte.is_some_and(|bad| bytes.contains(&bad)) {
            return Err(io::Error::from_raw_os_error(bestiary_testkit::BAD_SECTOR));
        }
        if Some(self.1) == state.names.journal && state.journal_is_unreadable {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        state.bytes_read += buffer.len();
        state.inodes[self.1].current.read_range(offset, buffer)
    }
}

impl Store for Handle {
    fn write_range(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let (mut state, start) = (self.0.state(), offset as usize);
        let grows = start + bytes.len() > state.inodes[self.1].current.len();
        let result = state.step(grows);
        if !state.is_dead() {
            let end = start + if result.is_ok() { bytes.len() } else { bytes.len() / 2 };
            state.writes += 1;
            state.bytes_written += end - start;
            state.bad_byte.take_if(|bad| (start..end).contains(&(*bad as usize)));
            let Inode { current, unsynced, .. } = &mut state.inodes[self.1];
            current.resize(current.len().max(end), 0);
            current[start..end].copy_from_slice(&bytes[..end - start]);
            unsynced.push(start..end);
        }
        result
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        let mut state = self.0.state();
        let grows = size as usize > state.inodes[self.1].current.len();
        state.step(grows)?;
        let Inode { current, unsynced, .. } = &mut state.inodes[self.1];
        // The file system blanks the rest of the last sector, which is a write like any other.
        let last = current.len().min(size as usize);
        unsynced.push(last / SECTOR * SECTOR..last);
        current.resize(size as usize, 0);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.0.state();
        state.step(false)?;
        state.syncs += 1;
        if !is_left_out() {
            state.inodes[self.1].sync();
        }
        Ok(())
    }
}

impl Directory for Disk {
    fn path(&self) -> &Path {
        Path::new("file")
    }

    fn origin(&self, sidecar: Sidecar) -> Origin {
        if self.holds(sidecar) { Origin::OwnerOrUser } else { Origin::Nobody }
    }

    fn open(&self, sidecar: Sidecar) -> io::Result<Option<Arc<dyn Store>>> {
        let mut state = self.state();
        state.step(false)?;
        Ok(state.names.of(sidecar).map(|inode| Arc::new(Handle(self.clone(), inode)) as _))
    }

    fn create(&self, sidecar: Sidecar) -> io::Result<Arc<dyn Store>> {
        let handle = self.new_inode()?;
        self.state().journal_is_unreadable = false;
        assert!(self.state().names.of(sidecar).replace(handle.1).is_none());
        Ok(Arc::new(handle))
    }

    fn holds(&self, sidecar: Sidecar) -> bool {
        self.state().names.of(sidecar).is_some()
    }

    fn remove(&self, sidecar: Sidecar) -> io::Result<()> {
        let mut state = self.state();
        state.step(false).map(|()| *state.names.of(sidecar) = None)
    }

    fn set_aside(&self, sidecar: Sidecar, _: &[u8; 16]) -> io::Result<()> {
        match sidecar {
            Sidecar::Journal => self.state().journals_set_aside += 1,
            Sidecar::Log => self.state().logs_set_aside += 1,
        }
        self.remove(sidecar)
    }

    fn check_name(&self) -> io::Result<()> {
        self.state().step(false)
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.state();
        state.step(false)?;
        state.syncs += 1;
        if !is_left_out() {
            state.durable_names = state.names;
        }
        Ok(())
    }

    fn defer_syncs(&self, _: bool) {
        unimplemented!("only real files defer their syncs")
    }

    fn check_owner(&self) -> io::Result<()> {
        Ok(())
    }

    fn free_space(&self) -> Option<u64> {
        self.state().free_space
    }

    fn links(&self) -> io::Result<u64> {
        Ok(1)
    }

    fn scratch(&self) -> io::Result<Arc<dyn Store>> {
        Ok(Arc::new(self.new_inode()?))
    }

    /// The steps of `AtomicFile`: create, fill, sync, rename, and sync the directory.
    fn replace(&self, _: Arc<dyn Store>, fill: Fill<'_>) -> Result<()> {
        let handle = self.new_inode()?;
        fill(&mut Appender(&handle, 0))?;
        handle.sync()?;
        self.state().step(false)?;
        self.state().names.file = handle.1;
        Ok(Directory::sync(self)?)
    }
}
