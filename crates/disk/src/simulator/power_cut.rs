//! Deciding the fate of all that has not been synced.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::state::{Inode, Renaming, SECTOR, State, sectors};
use crate::names::{self, SideFile};

/// How many seeds of a power cut have a fixed meaning.
pub const FIXED_CUTS: u64 = 12;

/// What has not been synced, in the parts whose fates the fixed seeds decide apart.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    /// With modes and times.
    Names,
    /// The first sector of an ordinary file.
    Header,
    /// The rest of it, and its size.
    Records,
    Log,
    /// Also a temporary or a nameless file.
    Journal,
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Lost,
    Kept,
    Noise,
}

struct Dice {
    seed: u64,
    throws: u64,
}

impl Dice {
    fn fate(&mut self, part: Part) -> Fate {
        match (self.seed, part) {
            (3, Part::Names) => Fate::Kept,
            (0 | 3, _) | (4, Part::Header) | (5, Part::Records) | (6, Part::Journal) => Fate::Lost,
            (10, Part::Log) | (11, Part::Names) => Fate::Lost,
            (2, _) | (7, Part::Header | Part::Records) | (8, Part::Records) => Fate::Noise,
            (..FIXED_CUTS, _) => Fate::Kept,
            _ => {
                let mut hasher = DefaultHasher::new();
                self.throws += 1;
                (self.seed, self.throws).hash(&mut hasher);
                [Fate::Lost, Fate::Kept, Fate::Noise][(hasher.finish() % 3) as usize]
            }
        }
    }

    /// For what cannot be noise.
    fn keeps(&mut self, part: Part) -> bool {
        self.fate(part) == Fate::Kept
    }
}

pub(super) fn cut(state: &mut State, seed: u64) {
    let (mut dice, mut lost) = (Dice { seed, throws: 0 }, Vec::<Renaming>::new());
    for renaming in std::mem::take(&mut state.renamings) {
        if dice.keeps(Part::Names) && !lost.iter().any(|earlier| earlier.meets(&renaming)) {
            renaming.make_durable(&mut state.inodes);
        } else {
            lost.push(renaming);
        }
    }
    let vanishes = Vec::from_iter(
        state.inodes.iter().map(|inode| !inode.is_recorded && !dice.keeps(Part::Journal)),
    );
    for inode in &mut state.inodes {
        inode.durable_names.retain(|_, child| !vanishes[*child]);
        (inode.names, inode.links) = (inode.durable_names.clone(), 0);
    }
    state.inodes[0].links = 1;

    for (path, inode) in state.walk() {
        let name = path.file_name().unwrap_or_default();
        let part = match SideFile::named(name) {
            Some(SideFile::Log) => Part::Log,
            None if !names::is_temporary(name) => Part::Records,
            _ => Part::Journal,
        };
        state.inodes[inode].links += 1;
        tear(&mut state.inodes[inode], part, &mut dice);
    }
}

fn tear(inode: &mut Inode, part: Part, dice: &mut Dice) {
    if !dice.keeps(Part::Names) {
        inode.attributes = inode.durable_attributes;
    }
    if !inode.unsynced.is_empty() {
        let (new, mut bytes) = (&inode.bytes, inode.durable_bytes.to_vec());
        let size = if dice.seed == 2 || dice.keeps(part) { new.len() } else { bytes.len() };
        bytes.resize(size, 0);
        if dice.seed == 9 {
            let last = inode.unsynced.drain(..).next_back().unwrap_or_default();
            let last = last.start.min(size)..last.end.min(size);
            bytes[last.clone()].copy_from_slice(&new[last]);
        }
        for sector in inode.unsynced.iter().flat_map(sectors) {
            let range = size.min(sector * SECTOR)..size.min((sector + 1) * SECTOR);
            let part = if (part, sector) == (Part::Records, 0) { Part::Header } else { part };
            match (dice.fate(part), new.get(range.clone())) {
                (Fate::Kept, Some(new)) => bytes[range].copy_from_slice(new),
                (Fate::Noise, _) => bytes[range].fill(0xa5),
                _ => {}
            }
        }
        inode.bytes = Arc::new(bytes);
    }
    inode.dropped.clear();
    inode.make_durable(true);
}
