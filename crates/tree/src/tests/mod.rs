//! Folders on a simulated disk.

mod mirroring;
#[cfg(target_os = "linux")]
mod mounting;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use bestiary_disk::simulator::{FIXED_CUTS, Fault, Simulator};
use bestiary_disk::{Kind, names};
use bestiary_file::{EditorExt, Intent, Key, Options, open_editor, open_reader};

use crate::Folder;

/// On one thread, so that the steps always come in the same order.
fn options() -> Options {
    Options::new()
        .credential(Key::from_bytes(&[1; 32]).unwrap())
        .threads(1)
        .lock_timeout(Default::default())
}

/// The plaintext of each file, the text of each link, and nothing for each folder.
type Picture = BTreeMap<PathBuf, Vec<u8>>;

/// Every encrypted file under `top` must open.
fn picture(disk: &Simulator, top: &str) -> Picture {
    let (disk, mut picture) = (disk.fork(None), Picture::new());
    let root = disk.root();
    let folder = Folder::open_at(&root.join(top), Intent::Read, &options()).ok();
    for path in disk.paths().iter().filter(|path| !path.iter().any(names::is_reserved)) {
        let Some(name) = path.strip_prefix(top).ok().filter(|name| *name != Path::new("")) else {
            continue;
        };
        let (place, mut bytes) = (root.at(path).unwrap(), Vec::new());
        match &folder {
            Some(folder) if place.status().unwrap().kind == Kind::File => {
                let opened = open_reader(&place, Intent::Read, &folder.options);
                opened
                    .unwrap_or_else(|error| panic!("{path:?}: {error}"))
                    .read_to_end(&mut bytes)
                    .unwrap();
            }
            _ => bytes = disk.read(path).unwrap(),
        }
        picture.insert(name.into(), bytes);
    }
    picture
}

/// The disk of a writer that was killed after it had synced `bytes` into a file's log.
fn with_log(disk: &Simulator, top: &str, name: &str, bytes: &[u8]) -> Simulator {
    let folder = Folder::open_at(&disk.root().join(top), Intent::Read, &options()).unwrap();
    let editor = open_editor(&folder.dir.at(name.as_ref()).unwrap(), &folder.options).unwrap();
    editor.write_at(0, bytes).and_then(|()| editor.sync()).unwrap();
    editor.abandon();
    disk.after_power_cut(1)
}

#[test]
#[cfg(target_os = "linux")]
fn every_sync_is_needed() {
    let tests = [
        mirroring::a_new_folder_is_there_for_good_once_it_is_made,
        mirroring::a_file_outlives_its_deletion_only_with_its_log,
        mounting::what_a_program_has_synced_survives,
        mounting::everything_survives_once_the_mount_has_ended,
    ];
    bestiary_disk::simulator::check_every_sync_is_needed("tree", &[], &tests);
}
