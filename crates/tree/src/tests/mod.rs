//! Folders on a simulated disk.

mod mirroring;
#[cfg(target_os = "linux")]
mod model;
#[cfg(target_os = "linux")]
mod mounting;
mod upkeep;

use std::collections::{BTreeMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use bestiary_base::Result;
use bestiary_disk::simulator::{FIXED_CUTS, Fault, Simulator};
use bestiary_disk::{Place, names};
use bestiary_file::{EditorExt, Intent, Key, Options, open_editor};

use crate::ends::Ends;
use crate::folder::Walk;
use crate::folder::key_files::is_top;
use crate::sync::sync_between;
use crate::{EntryKind, Folder, Summary, SyncOptions};

/// A name that needs a file of its own.
const LONG: &str =
    "a name so long that it does not fit in a stem, which has room for eighty bytes at the most";

/// On one thread, so that the steps always come in the same order.
fn options_for(key: u8) -> Options {
    Options::new()
        .credential(Key::from_bytes(&[key; 32]).unwrap())
        .threads(1)
        .lock_timeout(Default::default())
}

fn options() -> Options {
    options_for(1)
}

fn vault(disk: &Simulator) -> Place {
    disk.root().join("vault")
}

fn open(disk: &Simulator) -> Folder {
    Folder::open_at(&vault(disk), Intent::Read, &options()).unwrap()
}

fn ends(disk: &Simulator, source: &str, target: &str) -> Result<Ends> {
    Ends::new(disk.root().join(source), disk.root().join(target), false)
}

fn sync(disk: &Simulator) -> Result<Summary> {
    sync_between(&ends(disk, "plain", "vault")?, &options(), &SyncOptions::new().delete(true))
}

fn succeeded(outcome: &Result<Summary>) -> bool {
    outcome.as_ref().is_ok_and(|summary| summary.failures.is_empty())
}

/// The disk once `work` has succeeded, and all of it is durable.
fn after(disk: Simulator, work: fn(&Simulator) -> Result<Summary>) -> Simulator {
    let outcome = work(&disk);
    assert!(succeeded(&outcome), "{outcome:?}");
    disk.after_power_cut(1)
}

fn with_files(disk: Simulator, names: &[&str], text: &str) -> Simulator {
    names.iter().fold(disk, |disk, name| disk.with(Path::new("plain").join(name), text.as_bytes()))
}

/// The plaintext of each file, the text of each link, and nothing for each folder.
type Picture = BTreeMap<PathBuf, Vec<u8>>;

fn of(files: &[(&str, &str)]) -> Picture {
    files.iter().map(|&(name, text)| (name.into(), text.into())).collect()
}

/// What can be read of a folder, and all that `verify` has to say but for a key file that has yet to be copied.
fn survey(folder: &Folder) -> (Picture, Vec<String>) {
    let read = |(path, entry): (PathBuf, Result<crate::FolderEntry>)| {
        let (entry, mut bytes) = (entry.ok()?, Vec::new());
        if entry.kind == EntryKind::File {
            folder.open_file(&path).ok()?.read_to_end(&mut bytes).ok()?;
        }
        Some((path, entry.target.map_or(bytes, |text| text.into_os_string().into_encoded_bytes())))
    };
    let picture = folder.list(".", true).unwrap().into_iter().filter_map(read).collect();
    let mut findings = folder.verify().unwrap();
    findings.retain(|(path, found)| {
        path != Path::new(names::KEYS[1])
            && !found.as_ref().is_ok_and(|(_, report)| report.is_intact())
    });
    (picture, findings.iter().map(|finding| format!("{finding:?}")).collect())
}

/// Of an encrypted folder that verifies.
#[track_caller]
fn sound(folder: &Folder) -> Picture {
    let (picture, faults) = survey(folder);
    assert!(faults.is_empty(), "{faults:#?}");
    picture
}

/// Of a plain folder, or of an encrypted one that verifies.
#[track_caller]
fn picture(disk: &Simulator, top: &str) -> Picture {
    let disk = disk.fork(None);
    let place = disk.root().join(top);
    if place.open_dir().is_ok_and(|top| is_top(&top).unwrap()) {
        return sound(&Folder::open_at(&place, Intent::Read, &options()).unwrap());
    }
    let paths = disk
        .paths()
        .into_iter()
        .filter(|path| path != Path::new(top) && !path.iter().any(names::is_reserved));
    paths
        .filter_map(|path| Some((path.strip_prefix(top).ok()?.into(), disk.read(&path)?)))
        .collect()
}

/// The path on the disk of the file that stores an entry.
fn stored(disk: &Simulator, path: &str) -> PathBuf {
    let found = Walk::new(&open(disk), None).find(path.as_ref()).unwrap();
    Path::new("vault").join(&found.directory.path).join(&found.item.stored)
}

/// The disk of a writer that was killed after it had synced `bytes` into a file's log.
fn with_log(disk: &Simulator, name: &str, bytes: &[u8]) -> Simulator {
    let folder = open(disk);
    folder.begin_changes().unwrap();
    let editor =
        open_editor(&disk.root().at(&stored(disk, name)).unwrap(), &folder.options).unwrap();
    editor.write_at(0, bytes).and_then(|()| editor.sync()).unwrap();
    editor.abandon();
    disk.after_power_cut(1)
}

/// What the next process may find: the disk as it is, and then each different outcome of `cuts` power cuts.
fn aftermaths(disk: &Simulator, cuts: u64) -> impl Iterator<Item = Simulator> {
    let mut seen = HashSet::new();
    disk.aftermaths(cuts).filter(move |disk| {
        // No reader looks at a temporary file.
        let paths = disk.paths().into_iter().filter(|path| !path.iter().any(names::is_temporary));
        seen.insert(Vec::from_iter(paths.map(|path| (disk.read(&path), path))))
    })
}

/// Kills `work` at each step, and gives `check` its aftermaths. That also hears whether the work had succeeded.
fn after_each_kill(
    start: &Simulator,
    cuts: u64,
    work: impl Fn(&Simulator) -> bool,
    mut check: impl FnMut(&Simulator, bool),
) {
    for (_, disk, is_done) in start.at_each_step(Fault::Kill, work) {
        assert!(is_done || disk.has_met_fault());
        aftermaths(&disk, cuts).for_each(|disk| check(&disk, is_done));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn every_sync_is_needed() {
    let tests = [
        mirroring::a_new_folder_is_there_for_good_once_it_is_made,
        mirroring::a_single_file_is_there_for_good_once_it_is_synced,
        mounting::what_a_program_has_synced_survives,
        mounting::everything_survives_once_the_mount_has_ended,
        mounting::a_file_that_is_moved_out_of_a_directory_is_not_lost_with_it,
        mounting::a_file_that_is_replaced_never_comes_back_beside_the_new_one,
        mounting::a_file_that_is_replaced_is_old_or_new,
        mounting::a_long_name_is_there_for_as_long_as_its_entry,
        mirroring::a_file_outlives_its_deletion_only_with_its_log,
        mirroring::a_sync_that_follows_a_killed_one_loses_nothing_to_a_power_cut,
        upkeep::a_conflict_copy_keeps_its_name,
        upkeep::a_merge_of_two_stores_loses_nothing,
        upkeep::a_folder_is_old_or_new_while_it_is_encrypted_again,
        upkeep::a_folder_is_old_or_new_while_it_is_upgraded,
    ];
    bestiary_disk::simulator::check_every_sync_is_needed("tree", &["sync_entries("], &tests);
}
