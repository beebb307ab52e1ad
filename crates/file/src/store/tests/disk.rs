//! The simulator, with one encrypted file on it.

use bestiary_disk::Place;
use bestiary_disk::names::SideFile;
pub use bestiary_disk::simulator::{FIXED_CUTS, Fault, Simulator as Disk};

pub const FILE: &str = "file";
pub const JOURNAL: &str = "file.bestiary-journal";
pub const LOG: &str = "file.bestiary-log";

pub trait OneFile {
    fn holding(file: &[u8]) -> Self;
    fn with_journal(file: &[u8], journal: &[u8]) -> Self;
    fn place(&self) -> Place;
    fn file_bytes(&self) -> Vec<u8>;
    fn journal_bytes(&self) -> Option<Vec<u8>>;
    fn log_bytes(&self) -> Option<Vec<u8>>;
    /// How many side files of this kind have been renamed after their ids.
    fn set_aside(&self, side: SideFile) -> usize;
}

impl OneFile for Disk {
    fn holding(file: &[u8]) -> Self {
        Self::default().with(FILE, file)
    }

    fn with_journal(file: &[u8], journal: &[u8]) -> Self {
        Self::holding(file).with(JOURNAL, journal)
    }

    fn place(&self) -> Place {
        self.root().join(FILE)
    }

    fn file_bytes(&self) -> Vec<u8> {
        self.read(FILE).unwrap()
    }

    fn journal_bytes(&self) -> Option<Vec<u8>> {
        self.read(JOURNAL)
    }

    fn log_bytes(&self) -> Option<Vec<u8>> {
        self.read(LOG)
    }

    fn set_aside(&self, side: SideFile) -> usize {
        let names = self.paths().into_iter().map(|path| path.into_os_string());
        names
            .filter(|name| SideFile::named(name) == Some(side) && *name != side.of(FILE.as_ref()))
            .count()
    }
}
