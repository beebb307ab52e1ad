//! Encrypted folders, `sync` and `restore`, through the public interface alone.

mod careful;
mod crashes;
mod damage;
mod guards;
#[cfg(unix)]
mod links;
mod mirrors;
#[cfg(unix)]
mod modes;
mod new_keys;
mod opening;
mod samples;
mod tampering;
mod trips;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use bestiary::Change::{Created, Deleted, Mended, Updated};
use bestiary::{
    Change, ErrorKind, Folder, Key, Options, RestoreOptions, Result, Summary, SyncOptions,
    VersionId,
};
use bestiary_testkit::pattern;

// From docs/format.md, not from the code under test.
const HEADER: usize = 4096;
const DATA: usize = 65536;
const RECORD: usize = DATA + 37;

fn options() -> Options {
    Options::new().credential(Key::from_bytes(&[1; 32]).unwrap())
}

fn deleting() -> SyncOptions {
    SyncOptions::new().delete(true)
}

/// A temporary folder, in which `plain` is synced to `enc`, and that is restored to `out`.
struct Place(tempfile::TempDir);

/// Each name's bytes or link text, its permissions and its time.
type Picture = BTreeMap<PathBuf, (Option<Vec<u8>>, fs::Permissions, SystemTime)>;

impl Place {
    fn with(files: &[(&str, &[u8])]) -> Self {
        let place = Self(tempfile::tempdir().unwrap());
        fs::create_dir(place.path("plain")).unwrap();
        files.iter().for_each(|(name, bytes)| place.write(&format!("plain/{name}"), bytes));
        place
    }

    fn synced(files: &[(&str, &[u8])]) -> Self {
        let place = Self::with(files);
        changes(place.sync(&SyncOptions::new()));
        place
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn time(&self, name: &str) -> SystemTime {
        self.path(name).metadata().unwrap().modified().unwrap()
    }

    fn set_time(&self, name: &str, time: SystemTime) {
        fs::File::options().write(true).open(self.path(name)).unwrap().set_modified(time).unwrap();
    }

    /// Changes a byte and leaves the time alone, as rot does.
    fn flip(&self, name: &str, at: usize) {
        let (mut bytes, time) = (self.read(name), self.time(name));
        bytes[at] ^= 1;
        self.write(name, bytes);
        self.set_time(name, time);
    }

    fn open(&self) -> Folder {
        Folder::open(self.path("enc"), &options()).unwrap()
    }

    /// The name of the file that stores an entry of `enc`.
    fn stored(&self, path: &str) -> String {
        let mut all = self.open().list(".", true).unwrap().into_iter();
        format!(
            "enc/{}",
            shown(&all.find(|(found, _)| found == Path::new(path)).unwrap().1.unwrap().stored)
        )
    }

    /// The paths in `enc`, as its key shows them.
    fn listed(&self) -> String {
        Vec::from_iter(self.open().list(".", true).unwrap().iter().map(|(path, _)| shown(path)))
            .join(" ")
    }

    /// The paths that `verify` finds fault with.
    fn unsound(&self) -> Vec<String> {
        let findings = self.open().verify().unwrap();
        let bad =
            findings.iter().filter(|(_, found)| !found.as_ref().is_ok_and(|f| f.1.is_intact()));
        bad.map(|(name, _)| shown(name)).collect()
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).or_else(|_| fs::remove_dir_all(self.path(name))).unwrap();
    }

    /// Adds every file of one folder to another, as a sync client would, unless that has one of its name.
    fn merge(&self, from: impl AsRef<Path>, to: &str) {
        // On Windows, a path that starts at a root has yet to be given its drive.
        let from = from.as_ref();
        let from = if from.has_root() { std::path::absolute(from).unwrap() } else { from.into() };
        for (name, (bytes, _, time)) in self.picture(from.to_str().unwrap()) {
            let name = format!("{to}/{}", shown(&name));
            if let Some(bytes) = bytes.filter(|_| !self.path(&name).exists()) {
                self.write(&name, bytes);
                self.set_time(&name, time);
            }
        }
    }

    fn version(&self, name: &str) -> VersionId {
        bestiary::inspect(self.read(name)).unwrap().version.unwrap()
    }

    fn sync_with(&self, options: &Options, how: &SyncOptions) -> Result<Summary> {
        bestiary::sync(self.path("plain"), self.path("enc"), options, how)
    }

    fn sync(&self, how: &SyncOptions) -> Summary {
        self.sync_with(&options(), how).unwrap()
    }

    fn restore(&self, how: &RestoreOptions) -> Summary {
        bestiary::restore(self.path("enc"), self.path("out"), &options(), how).unwrap()
    }

    fn picture(&self, top: &str) -> Picture {
        let (top, mut picture) = (self.path(top), Picture::new());
        let mut unseen = vec![top.clone()];
        while let Some(path) = unseen.pop() {
            let found = path.symlink_metadata().unwrap();
            if found.is_dir() {
                unseen.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
            }
            let text = fs::read_link(&path).map(|text| text.into_os_string().into_encoded_bytes());
            let content = if found.is_file() { fs::read(&path) } else { text }.ok();
            // On Windows the lock is a name in the encrypted folder, which moves that one's time.
            let holds_lock = cfg!(windows) && path == self.path("enc");
            let time = if holds_lock { SystemTime::UNIX_EPOCH } else { found.modified().unwrap() };
            let state = (content, found.permissions(), time);
            picture.insert(path.strip_prefix(&top).unwrap().into(), state);
        }
        picture
    }

    fn names(&self, top: &str) -> String {
        Vec::from_iter(self.picture(top).keys().skip(1).map(|name| shown(name))).join(" ")
    }

    #[track_caller]
    fn assert_restores(&self) {
        changes(self.restore(&RestoreOptions::new()));
        assert_eq!(self.names("out"), self.names("plain"));
        assert!(self.picture("out") == self.picture("plain"));
    }
}

fn shown(path: &Path) -> String {
    path.to_string_lossy().replace('\\', "/")
}

/// The changes of a run in which nothing failed.
#[track_caller]
fn changes(summary: Summary) -> Vec<(String, Change)> {
    assert!(summary.failures.is_empty(), "{:?}", summary.failures);
    summary.changes.iter().map(|(name, change)| (shown(name), *change)).collect()
}

#[track_caller]
fn assert_changes(summary: Summary, expected: &[(&str, Change)]) {
    let expected = Vec::from_iter(expected.iter().map(|&(name, change)| (name.into(), change)));
    assert_eq!(changes(summary), expected);
}

/// Each failure is a path, and words from its message.
#[track_caller]
fn assert_failures(summary: &Summary, expected: &[(&str, &str)]) {
    let agree = summary.failures.iter().zip(expected).all(|((path, error), (name, words))| {
        shown(path) == *name && error.to_string().contains(words)
    });
    assert!(agree && summary.failures.len() == expected.len(), "{:?}", summary.failures);
}
