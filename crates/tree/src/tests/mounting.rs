//! The mount's logic under kills, power cuts and errors, with no kernel.

use super::*;
use crate::mount::{Id, NewAttributes, ROOT, Served, Volume};

pub(super) const OWNER: (u32, u32) = (0, 0);

pub(super) fn empty_vault() -> Simulator {
    let disk = Simulator::default();
    Folder::open_or_create_at(&vault(&disk), &options()).unwrap();
    disk.after_power_cut(1)
}

pub(super) fn mount(disk: &Simulator) -> Result<Volume> {
    let folder = Folder::open_at(&vault(disk), Intent::ReadToChange, &options())?;
    Volume::new(Served::Folder(folder), false, false, 1024, Box::new(|_, _| ()))
}

/// What a program's `close` comes to.
pub(super) fn close(volume: &Volume, id: Id) -> Result<()> {
    volume.flush(id).and(volume.release(id, true))
}

/// Makes a file, writes it and closes it.
fn create(volume: &Volume, folder: Id, name: &str, text: impl AsRef<[u8]>) -> Result<Id> {
    let (id, _) = volume.create(folder, name.as_ref(), 0o644, OWNER, Some(true))?;
    volume.write(id, 0, text.as_ref()).and(close(volume, id)).map(|()| id)
}

fn overwrite(volume: &Volume, name: &str, text: impl AsRef<[u8]>) -> Result<Id> {
    let id = find(volume, name)?;
    volume.open(id, true, |_| false)?;
    volume.write(id, 0, text.as_ref()).and(close(volume, id)).map(|()| id)
}

fn make_folder(volume: &Volume, parent: Id, name: &str) -> Result<Id> {
    Ok(volume.make(parent, name.as_ref(), bestiary_disk::Kind::Folder, 0o755, OWNER)?.0)
}

pub(super) fn find(volume: &Volume, path: impl AsRef<Path>) -> Result<Id> {
    path.as_ref().iter().try_fold(ROOT, |parent, name| Ok(volume.look_up(parent, name)?.0))
}

fn rename(volume: &Volume, from: &str, to: &str) -> Result<()> {
    let [from, to] = [from, to].map(Path::new);
    let parent = |path: &Path| find(volume, path.parent().unwrap());
    volume.rename(
        (parent(from)?, from.file_name().unwrap()),
        (parent(to)?, to.file_name().unwrap()),
        true,
    )
}

fn synced(names: &[&str]) -> Simulator {
    after(with_files(Simulator::default(), names, "old"), sync)
}

/// Whenever `work` is killed or the power is cut, the folder verifies and is as one of `states` says.
fn is_always_one_of(
    start: &Simulator,
    states: &[&[(&str, &str)]],
    work: impl Fn(&Volume) -> Result<()>,
) {
    let work = |disk: &Simulator| mount(disk).and_then(|volume| work(&volume)).is_ok();
    after_each_kill(start, FIXED_CUTS + 20, work, |disk, _| {
        let found = picture(disk, "vault");
        assert!(states.iter().any(|state| of(state) == found), "{found:?}");
    });
}

#[test]
pub fn what_a_program_has_synced_survives() {
    let disk = empty_vault();
    let volume = mount(&disk).unwrap();
    let survives = |files: &[(&str, &str)]| {
        disk.aftermaths(FIXED_CUTS).for_each(|disk| assert_eq!(picture(&disk, "vault"), of(files)));
    };
    let file = create(&volume, ROOT, "a", "one").unwrap();
    volume.sync(file).unwrap();
    survives(&[("a", "one")]);

    rename(&volume, "a", "b").unwrap();
    volume
        .set_attributes(file, NewAttributes { mode: Some(0o600), ..NewAttributes::default() })
        .unwrap();
    volume.sync(file).unwrap();
    survives(&[("b", "one")]);
    assert_eq!(
        open(&disk.after_power_cut(0)).list("b", false).unwrap()[0].1.as_ref().unwrap().mode,
        0o600
    );

    volume
        .open(file, true, |_| false)
        .and_then(|_| volume.write(file, 0, b"two"))
        .and_then(|()| volume.sync(file))
        .unwrap();
    survives(&[("b", "two")]);

    let folder = make_folder(&volume, ROOT, "d").unwrap();
    volume.sync_folder(ROOT).unwrap();
    survives(&[("b", "two"), ("d", "")]);

    let (new, _) = volume
        .create(make_folder(&volume, folder, "e").unwrap(), "c".as_ref(), 0o644, OWNER, Some(true))
        .unwrap();
    volume.write(new, 0, b"three").and_then(|()| volume.sync(new)).unwrap();
    survives(&[("b", "two"), ("d", ""), ("d/e", ""), ("d/e/c", "three")]);
}

#[test]
pub fn everything_survives_once_the_mount_has_ended() {
    let disk = empty_vault();
    let volume = mount(&disk).unwrap();
    create(&volume, make_folder(&volume, ROOT, "d").unwrap(), "a", "one").unwrap();
    volume.make_link(ROOT, "link".as_ref(), "d/a".as_ref(), OWNER).unwrap();
    volume.finish().unwrap();
    assert_eq!(
        picture(&disk.after_power_cut(0), "vault"),
        of(&[("d", ""), ("d/a", "one"), ("link", "d/a")])
    );
}

#[test]
fn a_close_succeeds_only_if_all_is_in_the_store() {
    for len in [3, 300_000, 1_200_000] {
        let (old, new) = (vec![1; len], vec![2; len]);
        let start = after(Simulator::default().with("plain/a", &old), sync);
        let work = |disk: &Simulator| {
            let volume = mount(disk).ok()?;
            Some(
                [overwrite(&volume, "a", &new), create(&volume, ROOT, "b", &new)]
                    .map(|closed| closed.is_ok()),
            )
        };
        for fault in [Fault::Kill, Fault::Full, Fault::Error] {
            for (step, disk, closed) in start.at_each_step(fault, work) {
                let ([a, b], found) = (closed.unwrap_or_default(), picture(&disk, "vault"));
                let (in_a, in_b) = (&found[Path::new("a")], found.get(Path::new("b")));
                assert!(*in_a == new || (!a && *in_a == old), "{len} {fault:?} {step}");
                assert!(
                    in_b == Some(&new) || (!b && in_b.is_none_or(Vec::is_empty)),
                    "{len} {fault:?} {step}"
                );
            }
        }
    }
}

#[test]
pub fn a_file_that_is_replaced_is_old_or_new() {
    let start = synced(&["a"]);
    is_always_one_of(&start, &[&[("a", "old")], &[("a", "new")]], |volume| {
        overwrite(volume, "a", "new").map(drop)
    });
    let work = |disk: &Simulator| {
        let volume = mount(disk)?;
        create(&volume, ROOT, "new", "new").and_then(|_| rename(&volume, "new", "a"))
    };
    after_each_kill(
        &with_log(&start, "a", b"log"),
        FIXED_CUTS + 8,
        |disk| work(disk).is_ok(),
        |disk, is_done| {
            let found = &survey(&open(disk)).0[Path::new("a")];
            assert!(found == b"new" || (!is_done && found == b"log"));
        },
    );
}

#[test]
pub fn a_file_that_is_replaced_never_comes_back_beside_the_new_one() {
    let states: [&[_]; 3] = [&[("a", "old")], &[("a", "new")], &[("b", "new")]];
    is_always_one_of(&synced(&["a"]), &states, |volume| {
        overwrite(volume, "a", "new").and_then(|_| rename(volume, "a", "b"))
    });
}

#[test]
pub fn a_long_name_is_there_for_as_long_as_its_entry() {
    let other = format!("{LONG}, too");
    let states: [&[_]; 3] = [&[(LONG, "old")], &[(&other, "old")], &[]];
    is_always_one_of(&synced(&[LONG]), &states, |volume| {
        rename(volume, LONG, &other).and_then(|()| volume.remove(ROOT, other.as_ref()))
    });
}

#[test]
pub fn a_file_that_is_moved_out_of_a_directory_is_not_lost_with_it() {
    let work = |volume: &Volume| {
        make_folder(volume, ROOT, "e").and_then(|_| rename(volume, "d/a", "e/a"))?;
        volume.remove(ROOT, "d".as_ref())
    };
    let (d, e) = (("d", ""), ("e", ""));
    let states: [&[_]; 4] = [
        &[d, ("d/a", "old")],
        &[d, e, ("d/a", "old")],
        &[d, e, ("e/a", "old")],
        &[e, ("e/a", "old")],
    ];
    is_always_one_of(&synced(&["d/a"]), &states, work);
}

#[test]
fn renaming_the_mounted_folder_loses_nothing() {
    let disk = empty_vault();
    let volume = mount(&disk).unwrap();
    let old = create(&volume, ROOT, "old", "one").unwrap();
    volume
        .open(old, true, |_| false)
        .and_then(|_| volume.sync(old))
        .and_then(|()| volume.write(old, 0, b"two"))
        .unwrap();
    vault(&disk).rename(&disk.root().join("moved"), false).unwrap();
    create(&volume, ROOT, "later", "four").and_then(|_| volume.finish()).unwrap();
    assert_eq!(picture(&disk, "moved"), of(&[("later", "four"), ("old", "two")]));
}

/// The disk once the files of `theirs` have arrived on it, as from a sync client.
fn receive(disk: &Simulator, theirs: &Simulator) {
    for path in theirs.paths().into_iter().filter(|path| path.extension() == Some("bst".as_ref())) {
        let (place, bytes) = (disk.root().at(&path).unwrap(), theirs.read(&path).unwrap());
        if disk.read(&path).as_ref() != Some(&bytes) {
            drop(place.remove());
            place.create(false).unwrap().write_range(0, &bytes).unwrap();
        }
    }
}

/// What is in the files at the top, in the order of that.
fn contents(disk: &Simulator) -> Vec<Vec<u8>> {
    let mut all = Vec::from_iter(picture(disk, "vault").into_values());
    all.sort();
    all
}

#[test]
fn a_version_that_arrives_under_an_open_file_is_kept_beside_ours() {
    for (len, is_synced) in [(3, false), (300_000, false), (300_000, true)] {
        let disk = after(Simulator::default().with("plain/a", &vec![0; len]), sync);
        let theirs = if len == 3 {
            // This changes it in place, under the same stored name.
            let theirs = with_log(&disk.fork(None), "a", b"\x02\x02\x02");
            drop(
                open_editor(
                    &theirs.root().at(&stored(&theirs, "a")).unwrap(),
                    &open(&theirs).options,
                )
                .unwrap()
                .commit(),
            );
            theirs
        } else {
            after(disk.fork(None).with("plain/a", &[2; 3]), |disk| {
                sync_between(
                    &ends(disk, "plain", "vault")?,
                    &options(),
                    &SyncOptions::new().force(true),
                )
            })
        };
        let volume = mount(&disk).unwrap();
        let id = find(&volume, "a").unwrap();
        volume.open(id, true, |_| false).and_then(|_| volume.write(id, 0, &vec![1; len])).unwrap();
        is_synced.then(|| volume.sync(id).unwrap());
        receive(&disk, &theirs);
        // A listing is not read again at once.
        std::thread::sleep(std::time::Duration::from_millis(200));
        create(&volume, ROOT, "b", [3]).unwrap();
        close(&volume, id).and_then(|()| volume.finish()).unwrap();
        assert!(contents(&disk) == [vec![1; len], vec![2; 3], vec![3]], "{len} {is_synced}");
    }
}

#[test]
fn a_directory_that_two_computers_rename_has_one_name() {
    let disk = synced(&["d/a"]);
    let theirs = disk.fork(None);
    for (disk, name) in [(&disk, "ours"), (&theirs, "theirs")] {
        rename(&mount(disk).unwrap(), "d", name).unwrap();
    }
    receive(&disk, &theirs);
    assert_eq!(picture(&disk, "vault"), of(&[("ours", ""), ("ours/a", "old")]));
}

#[test]
fn a_link_that_has_just_been_found_can_be_read_once_it_is_replaced() {
    let volume = mount(&empty_vault()).unwrap();
    let [old, _] = ["now", "next"]
        .map(|name| volume.make_link(ROOT, name.as_ref(), name.as_ref(), OWNER).unwrap().0);
    rename(&volume, "next", "now").unwrap();
    assert_eq!(volume.read_link(old).unwrap(), Path::new("now"));
}
