//! Random requests to a mount, beside a model of what a folder should do.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use bestiary_disk::{Kind, time};

use super::mounting::{OWNER, close, empty_vault, find, mount};
use super::*;
use crate::mount::{Id, NewAttributes, ROOT, Volume};

/// Either side of a record, of a file that is replaced whole, and of one that stays in memory.
const LENGTHS: [usize; 8] = [0, 1, 100, 65_536, 65_537, 200_000, 300_000, 1_100_000];
const NAMES: [&str; 4] = ["a", "b", "C", LONG];

struct Dice(u64, u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        let mut hasher = DefaultHasher::new();
        self.1 += 1;
        (self.0, self.1).hash(&mut hasher);
        (hasher.finish() % bound as u64) as usize
    }

    fn one_of<T>(&mut self, all: impl IntoIterator<Item = T>) -> Option<T> {
        let mut all = Vec::from_iter(all);
        (!all.is_empty()).then(|| all.swap_remove(self.below(all.len())))
    }

    /// Short ones are the likelier.
    fn len(&mut self) -> usize {
        let most = self.below(LENGTHS.len());
        LENGTHS[self.below(most + 1)]
    }
}

struct Node {
    kind: Kind,
    mode: u32,
    bytes: Vec<u8>,
    /// Since it was last synced, if it ever was: each content that it has had.
    since_sync: Vec<Vec<u8>>,
}

struct Model {
    disk: Simulator,
    volume: Volume,
    dice: Dice,
    /// The inode numbers, which must stay the same from one mount to the next.
    paths: BTreeMap<PathBuf, Id>,
    nodes: HashMap<Id, Node>,
    /// The files that are open for writing, some of which have no name any more.
    open: Vec<Id>,
    /// What a copier has found under each stored name, size and second.
    copied: HashMap<(PathBuf, usize, i64), Vec<u8>>,
}

impl Model {
    fn path_of(&mut self, is_wanted: impl Fn(Kind) -> bool) -> Option<PathBuf> {
        self.dice
            .one_of(self.paths.iter().filter(|(_, id)| is_wanted(self.nodes[id].kind)))
            .map(|(path, _)| path.clone())
    }

    /// A path in a directory that exists.
    fn any_path(&mut self) -> PathBuf {
        let directory =
            self.path_of(|kind| kind == Kind::Folder).filter(|_| self.dice.below(2) == 0);
        directory.unwrap_or_default().join(self.dice.one_of(NAMES).unwrap())
    }

    fn split<'a>(&self, path: &'a Path) -> (Id, &'a std::ffi::OsStr) {
        (find(&self.volume, path.parent().unwrap()).unwrap(), path.file_name().unwrap())
    }

    fn is_occupied(&self, directory: &Path) -> bool {
        self.paths.keys().any(|path| path.parent() == Some(directory))
    }

    fn make(&mut self) {
        let (path, kind) = (
            self.any_path(),
            self.dice.one_of([Kind::File, Kind::File, Kind::Folder, Kind::Link]).unwrap(),
        );
        let (parent, name) = self.split(&path);
        let (made, bytes) = match kind {
            Kind::File => (self.volume.create(parent, name, 0o777, OWNER, Some(true)), Vec::new()),
            Kind::Link => (self.volume.make_link(parent, name, "to".as_ref(), OWNER), b"to".into()),
            _ => (self.volume.make(parent, name, kind, 0o777, OWNER), Vec::new()),
        };
        assert_eq!(made.is_ok(), !self.paths.contains_key(&path), "{made:?}");
        if let Ok((id, _)) = made {
            self.paths.insert(path, id);
            assert!(
                self.nodes
                    .insert(id, Node { kind, mode: 0o777, bytes, since_sync: Vec::new() })
                    .is_none()
            );
            self.open.extend((kind == Kind::File).then_some(id));
        }
    }

    fn remove(&mut self) -> Option<()> {
        let path = self.path_of(|_| true)?;
        let (parent, name) = self.split(&path);
        let removed = self.volume.remove(parent, name);
        assert_eq!(removed.is_ok(), !self.is_occupied(&path), "{removed:?}");
        removed.ok().and_then(|()| self.paths.remove(&path)).map(drop)
    }

    fn rename(&mut self) -> Option<()> {
        let (from, to) = (self.path_of(|_| true)?, self.any_path());
        let is_folder = |path| self.paths.get(path).map(|id| self.nodes[id].kind == Kind::Folder);
        // The kernel refuses these itself.
        if to.starts_with(&from)
            || from.starts_with(&to)
            || is_folder(&to).is_some_and(|to| Some(to) != is_folder(&from))
        {
            return None;
        }
        let renamed = self.volume.rename(self.split(&from), self.split(&to), true);
        assert_eq!(renamed.is_ok(), !self.is_occupied(&to), "{renamed:?}");
        renamed.ok()?;
        let moved = Vec::from_iter(self.paths.extract_if(.., |path, _| path.starts_with(&from)));
        self.paths.extend(
            moved.into_iter().map(|(path, id)| {
                (to.iter().chain(path.strip_prefix(&from).unwrap()).collect(), id)
            }),
        );
        Some(())
    }

    fn change_content(&mut self) -> Option<()> {
        let id = *self.dice.one_of(&self.open)?;
        let (node, len) = (self.nodes.get_mut(&id)?, self.dice.len());
        if self.dice.below(4) == 0 {
            self.volume
                .set_attributes(
                    id,
                    NewAttributes { len: Some(len as u64), ..NewAttributes::default() },
                )
                .unwrap();
            node.bytes.resize(len, 0);
        } else {
            let at = if self.dice.below(2) == 0 { node.bytes.len() } else { self.dice.len() };
            let bytes = vec![self.dice.below(255) as u8 + 1; len.max(1)];
            self.volume.write(id, at as u64, &bytes).unwrap();
            node.bytes.resize(node.bytes.len().max(at + bytes.len()), 0);
            node.bytes[at..][..bytes.len()].copy_from_slice(&bytes);
        }
        if !node.since_sync.is_empty() {
            node.since_sync.push(node.bytes.clone());
        }
        Some(())
    }

    fn step(&mut self) -> Option<()> {
        match self.dice.below(16) {
            0..3 => self.make(),
            3 => self.remove()?,
            4 | 5 => self.rename()?,
            6..10 => self.change_content()?,
            10 => {
                let path = self.path_of(|kind| kind == Kind::File)?;
                let id = find(&self.volume, path).unwrap();
                assert!(
                    self.volume.open(id, true, |_| false).unwrap() == crate::mount::Opening::Done
                );
                self.open.push(id);
            }
            11 | 12 => {
                let at = self.dice.one_of(0..self.open.len())?;
                close(&self.volume, self.open.swap_remove(at)).unwrap();
            }
            13 => {
                let id = *self.dice.one_of(&self.open)?;
                self.volume.sync(id).unwrap();
                self.nodes.entry(id).and_modify(|node| node.since_sync = vec![node.bytes.clone()]);
            }
            14 => {
                let (path, mode) =
                    (self.path_of(|kind| kind != Kind::Link)?, self.dice.below(0o2000) as u32);
                let id = find(&self.volume, path).unwrap();
                let modified = time::join(self.dice.below(1 << 30) as i64, 0)
                    .map(bestiary_disk::Time::At)
                    .filter(|_| mode % 2 == 0);
                self.volume
                    .set_attributes(
                        id,
                        NewAttributes { mode: Some(mode), modified, ..NewAttributes::default() },
                    )
                    .unwrap();
                self.nodes.get_mut(&id)?.mode = mode;
            }
            _ => {
                self.open.drain(..).for_each(|id| close(&self.volume, id).unwrap());
                // The mount dies, and has had no chance to do any more.
                self.disk = self.disk.fork(None);
                self.volume = mount(&self.disk).unwrap();
            }
        }
        Some(())
    }

    fn check_through_the_mount(&self) {
        for (path, &id) in self.paths.iter().chain([(&PathBuf::new(), &ROOT)]) {
            assert_eq!(find(&self.volume, path).unwrap(), id, "{path:?}");
            if self.nodes.get(&id).is_none_or(|node| node.kind == Kind::Folder) {
                let inner = self.paths.iter().filter(|(inner, _)| inner.parent() == Some(path));
                let expected = Vec::from_iter(inner.map(|(path, id)| {
                    (path.file_name().unwrap().to_owned(), self.nodes[id].kind, *id)
                }));
                assert_eq!(self.volume.list(id).unwrap()[2..], expected);
                let directories =
                    expected.iter().filter(|(_, kind, _)| *kind == Kind::Folder).count();
                assert_eq!(self.volume.attributes(id).unwrap().links, 2 + directories as u64);
            }
        }
        for id in self.paths.values().chain(&self.open) {
            let (node, found) = (&self.nodes[id], self.volume.attributes(*id).unwrap());
            assert_eq!((found.kind, found.mode), (node.kind, node.mode));
            if node.kind == Kind::File {
                let mut bytes = vec![0xee; node.bytes.len() + 1];
                let len = self.volume.read(*id, 0, &mut bytes).unwrap();
                assert!(bytes[..len] == node.bytes && found.len == len as u64);
                assert_eq!(found.links, self.paths.values().any(|named| named == id).into());
            }
        }
    }

    /// All that is closed is in the store, and no copier could take a stored file for an earlier one.
    fn check_the_store(&mut self) {
        let found = picture(&self.disk, "vault");
        assert!(found.keys().all(|path| self.paths.contains_key(path)));
        for (path, id) in self.paths.iter().filter(|(_, id)| !self.open.contains(id)) {
            assert!(found.get(path) == Some(&self.nodes[id].bytes), "{path:?}");
        }
        for path in self
            .disk
            .paths()
            .into_iter()
            .filter(|path| path.extension().is_some_and(|end| end == "bst"))
        {
            let (bytes, found) = (
                self.disk.read(&path).unwrap(),
                self.disk.root().at(&path).unwrap().status().unwrap(),
            );
            let copy = self
                .copied
                .entry((path, bytes.len(), time::second(found.modified)))
                .or_insert_with(|| bytes.clone());
            assert!(*copy == bytes || !self.open.is_empty());
        }
    }

    /// Each file that was synced and still has a name is somewhere, and is neither older nor torn.
    fn check_a_power_cut(&mut self) {
        let seed = self.dice.below(100) as u64;
        let found = survey(&open(&self.disk.after_power_cut(seed))).0;
        for (path, node) in self
            .paths
            .iter()
            .map(|(path, id)| (path, &self.nodes[id]))
            .filter(|(_, node)| !node.since_sync.is_empty())
        {
            assert!(
                found.values().any(|bytes| node.since_sync.contains(bytes)),
                "{path:?}, power cut {seed}"
            );
        }
    }
}

#[test]
fn a_mount_does_as_a_folder_does() {
    for seed in 0..std::env::var("BESTIARY_SEEDS").map_or(30, |seeds| seeds.parse().unwrap()) {
        println!("seed {seed}");
        let (disk, (paths, nodes, open, copied)) = (empty_vault(), Default::default());
        let mut model = Model {
            volume: mount(&disk).unwrap(),
            disk,
            dice: Dice(seed, 0),
            paths,
            nodes,
            open,
            copied,
        };
        for _ in 0..120 {
            if model.step().is_none() {
                continue;
            }
            // Reading ends a stream, so it must not come after every step.
            if model.dice.below(3) == 0 {
                model.check_through_the_mount();
            }
            model.check_the_store();
            model.check_a_power_cut();
        }
    }
}
