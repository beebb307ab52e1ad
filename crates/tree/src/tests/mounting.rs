//! The mount's logic, with no kernel.

use bestiary_base::Result;
use bestiary_disk::Batch;

use super::*;
use crate::mount::{Id, NewAttributes, ROOT, Served, Volume};

fn empty_vault(disk: Simulator) -> Simulator {
    Folder::open_or_create_at(&disk.root().join("vault"), &options()).unwrap();
    disk
}

fn mount(disk: &Simulator) -> Result<Volume> {
    let folder = Folder::open_at(&disk.root().join("vault"), Intent::ReadToChange, &options())?;
    Volume::new(Served::Folder(folder), false, false, 1024, Box::new(|_, _| ()))
}

/// Makes a file, writes it and closes it.
fn create(volume: &Volume, folder: Id, name: &str, text: &str) -> Result<Id> {
    let (id, _) = volume.create(folder, name.as_ref(), 0o644, Some(true))?;
    volume.write(id, 0, text.as_bytes())?;
    volume.release(id, true).map(|()| id)
}

fn of(files: &[(&str, &str)]) -> Picture {
    files.iter().map(|&(name, text)| (name.into(), text.into())).collect()
}

#[test]
pub fn what_a_program_has_synced_survives() {
    let disk = empty_vault(Simulator::default());
    let volume = mount(&disk).unwrap();
    let survives = |files: &[(&str, &str)]| {
        disk.aftermaths(FIXED_CUTS).for_each(|disk| assert_eq!(picture(&disk, "vault"), of(files)));
    };
    let file = create(&volume, ROOT, "a", "one").unwrap();
    volume.sync(file).unwrap();
    survives(&[("a", "one")]);

    volume.rename((ROOT, "a".as_ref()), (ROOT, "b".as_ref()), true).unwrap();
    volume
        .set_attributes(file, NewAttributes { mode: Some(0o600), ..NewAttributes::default() })
        .unwrap();
    volume.sync(file).unwrap();
    survives(&[("b", "one")]);
    assert_eq!(
        disk.after_power_cut(0).root().at("vault/b".as_ref()).unwrap().status().unwrap().mode,
        0o600
    );

    volume.write(file, 0, b"two").and_then(|()| volume.sync(file)).unwrap();
    survives(&[("b", "two")]);

    let (folder, _) = volume.make_folder(ROOT, "d".as_ref(), 0o755).unwrap();
    volume.sync_folder(ROOT).unwrap();
    survives(&[("b", "two"), ("d", "")]);
    create(&volume, folder, "c", "three").and_then(|_| volume.sync_folder(folder)).unwrap();
    survives(&[("b", "two"), ("d", ""), ("d/c", "three")]);
}

#[test]
pub fn everything_survives_once_the_mount_has_ended() {
    let disk = empty_vault(Simulator::default());
    let volume = mount(&disk).unwrap();
    let (folder, _) = volume.make_folder(ROOT, "d".as_ref(), 0o755).unwrap();
    create(&volume, folder, "a", "one").unwrap();
    volume.make_link(ROOT, "link".as_ref(), "d/a".as_ref()).unwrap();
    volume.finish().unwrap();
    assert_eq!(
        picture(&disk.after_power_cut(0), "vault"),
        of(&[("d", ""), ("d/a", "one"), ("link", "d/a")])
    );
}

#[test]
fn no_name_is_ever_on_a_file_that_is_not_whole() {
    for start in [Simulator::default(), Simulator::plain()].map(empty_vault) {
        let count = Batch::FEW + 1;
        let work = |disk: &Simulator| {
            let volume = mount(disk)?;
            (0..count).try_for_each(|n| create(&volume, ROOT, &n.to_string(), "text").map(drop))?;
            volume.sync_folder(ROOT)
        };
        for (step, disk, outcome) in start.at_each_step(Fault::Kill, work) {
            for disk in disk.aftermaths(4) {
                let found = picture(&disk, "vault");
                assert!(found.values().all(|bytes| bytes == b"text"), "{step}");
                assert!(found.len() == count || outcome.is_err(), "{step}");
            }
        }
    }
}

#[test]
fn a_file_that_is_replaced_is_old_or_new() {
    let start = empty_vault(Simulator::default());
    mount(&start)
        .and_then(|volume| create(&volume, ROOT, "a", "one").and_then(|_| volume.finish()))
        .unwrap();
    let work = |disk: &Simulator| {
        let volume = mount(disk)?;
        create(&volume, ROOT, "new", "new")?;
        volume.rename((ROOT, "new".as_ref()), (ROOT, "a".as_ref()), true)
    };
    for (step, disk, _) in with_log(&start, "vault", "a", b"old").at_each_step(Fault::Kill, work) {
        for disk in disk.aftermaths(FIXED_CUTS + 8) {
            assert!(
                [b"old", b"new"].map(Vec::from).contains(&picture(&disk, "vault")[Path::new("a")]),
                "{step}"
            );
        }
    }
}

#[test]
fn renaming_the_mounted_folder_loses_nothing() {
    let disk = empty_vault(Simulator::default());
    let volume = mount(&disk).unwrap();
    let old = create(&volume, ROOT, "old", "one").unwrap();
    volume.sync(old).and_then(|()| volume.write(old, 0, b"two")).unwrap();
    create(&volume, ROOT, "draft", "three").unwrap();
    disk.root().join("vault").rename(&disk.root().join("moved"), false).unwrap();
    create(&volume, ROOT, "later", "four").and_then(|_| volume.finish()).unwrap();
    assert_eq!(
        picture(&disk, "moved"),
        of(&[("draft", "three"), ("later", "four"), ("old", "two")])
    );
}
