//! Drafts and folder handles, on the simulator and on the real disk.

use std::io::Write;
use std::path::Path;
use std::time::SystemTime;

use crate::simulator::{FIXED_CUTS, Fault, Simulator, check_every_sync_is_needed};
use crate::*;

const NEW: [u8; 5000] = [7; 5000];

/// With a fault at each step of `work`, every one of `paths` stays as it was or becomes `NEW`. It is that for
/// good once the work has succeeded.
fn appear_only_when_whole(
    start: &Simulator,
    paths: &[String],
    work: impl Fn(&Dir) -> bestiary_base::Result<()>,
) {
    for fault in [Fault::Error, Fault::Full, Fault::Kill] {
        for (step, disk, result) in start.at_each_step(fault, |disk| work(&disk.root())) {
            assert!(result.is_ok() || disk.has_met_fault(), "{result:?}");
            for (i, disk) in disk.aftermaths(FIXED_CUTS + 2).enumerate() {
                for path in paths {
                    let found = disk.read(path);
                    let is_old = found == start.read(path) && result.is_err();
                    assert!(
                        is_old || found.is_some_and(|found| found == NEW),
                        "{path}: {fault:?} {step} {i}"
                    );
                }
            }
        }
    }
}

fn write_atomically(dir: &Dir) -> bestiary_base::Result<()> {
    let mut output = AtomicFile::at(dir.join("out"), false, true)?;
    output.write_all(&NEW)?;
    Ok(output.finish()?)
}

#[test]
fn an_output_is_synced_before_it_has_its_name_and_its_folder_after() {
    for disk in [Simulator::default(), Simulator::plain()] {
        appear_only_when_whole(&disk, &["out".into()], write_atomically);
        appear_only_when_whole(&disk.with("out", b"old"), &["out".into()], write_atomically);
    }
}

#[test]
fn the_next_output_clears_what_a_killed_one_has_left() {
    for start in [Simulator::default(), Simulator::plain()].map(|disk| disk.with("out", b"old")) {
        let mut most_names = 0;
        for (_, disk, _) in start.at_each_step(Fault::Kill, |disk| write_atomically(&disk.root())) {
            let disk = disk.fork(None);
            most_names = disk.paths().len().max(most_names);
            write_atomically(&disk.root()).unwrap();
            assert_eq!(disk.paths(), [Path::new("out")]);
        }
        assert_eq!(most_names, 2);
    }
}

#[test]
fn a_device_is_synced_too() {
    let disk = Simulator::default().with_device("sda");
    let mut output = AtomicFile::direct(disk.root().join("sda").open(Access::Write).unwrap());
    output.write_all(&NEW).and_then(|()| output.finish()).unwrap();
    assert!(disk.after_power_cut(0).read("sda").unwrap() == NEW);
}

/// Puts a file or a link in each of `folders`, as one batch.
fn publish(top: &Dir, folders: usize) -> bestiary_base::Result<()> {
    let (batch, run, mut drafts) = (Batch::default(), Run::start(top)?, Vec::new());
    let link = Link { text: String::from_utf8(NEW.into()).unwrap().into(), is_to_folder: false };
    for n in 0..folders {
        let dir = top.join(n.to_string()).open_dir()?;
        let filled = |(draft, file): (Draft, File)| file.write_range(0, &NEW).map(|()| draft);
        let mut draft = match n % 3 {
            0 => filled(Draft::create_in(&run, &dir)?)?,
            1 => filled(Draft::create(&dir, true)?)?,
            _ => Draft::link(&run, &dir, &link, SystemTime::UNIX_EPOCH)?,
        };
        draft.close();
        drafts.push(draft);
    }
    batch.sync(&mut drafts)?;
    for draft in drafts {
        let dir = draft.dir().clone();
        draft.take_name(&dir.join("file"), true)?;
        batch.note(&dir);
    }
    batch.sync_folders()
}

fn with_folders(disk: Simulator, count: usize) -> (Simulator, Vec<String>) {
    let paths = Vec::from_iter((0..count).map(|n| format!("{n}/file")));
    (paths.iter().fold(disk, |disk, path| disk.with(path, b"old")), paths)
}

#[test]
fn a_batch_is_synced_before_any_of_it_has_its_name() {
    for (disk, count) in
        [(Simulator::default(), 3), (Simulator::default(), Batch::FEW + 1), (Simulator::plain(), 3)]
    {
        let (disk, paths) = with_folders(disk, count);
        appear_only_when_whole(&disk, &paths, |top| publish(top, count));
    }
}

#[test]
fn a_large_batch_takes_two_syncs_where_a_volume_has_one() {
    for (disk, syncs) in [(Simulator::default(), 2), (Simulator::plain(), 200)] {
        let (disk, paths) = with_folders(disk, 100);
        publish(&disk.root(), 100).unwrap();
        assert_eq!(disk.counts().syncs, syncs);
        assert!(paths.iter().all(|path| disk.after_power_cut(0).read(path).unwrap() == NEW));
    }
}

#[test]
fn every_sync_is_needed() {
    let tests = [
        a_device_is_synced_too,
        an_output_is_synced_before_it_has_its_name_and_its_folder_after,
        a_batch_is_synced_before_any_of_it_has_its_name,
    ];
    check_every_sync_is_needed("disk", &["sync_volumes("], &tests);
}

#[test]
fn a_failed_sync_is_made_good_only_by_writing_again() {
    let disk = Simulator::default().with("f", b"old");
    let file = disk.root().join("f").open(Access::Write).unwrap();
    let is_safe = || disk.aftermaths(10).all(|disk| disk.read("f").unwrap() == b"new");
    file.write_range(0, b"new").unwrap();
    disk.arm(Some((1, Fault::Error)));
    assert!(file.sync_data().is_err() && file.sync_data().is_ok());
    assert!(disk.read("f").unwrap() == b"new" && !is_safe());
    file.write_range(0, b"new").and_then(|()| file.sync_data()).unwrap();
    assert!(is_safe());
}

#[test]
fn an_error_never_makes_a_sweep_take_a_run_for_ended() {
    let disk = Simulator::default().with("inner/other", b"");
    let (inner, run) = (disk.root().join("inner").open_dir().unwrap(), Run::start(&disk.root()));
    let temporary = inner.join(run.as_ref().unwrap().next_name());
    temporary.create(true).unwrap();
    for step in 1..30 {
        disk.arm(Some((step, Fault::Error)));
        sweep(&inner);
        disk.arm(None);
        assert!(temporary.status().is_ok(), "{step}");
    }
}

#[test]
fn a_sweep_spares_a_run_in_progress_from_any_depth() {
    let real = tempfile::tempdir().unwrap();
    for top in [Simulator::default().root(), Dir::open(real.path()).unwrap()] {
        top.join("inner").create_dir(0o700).unwrap();
        let (inner, run) = (top.join("inner").open_dir().unwrap(), Run::start(&top).unwrap());
        let temporary = inner.join(run.next_name());
        temporary.create(true).unwrap();
        sweep(&inner);
        assert!(is_in_use(&temporary) && temporary.status().is_ok());
        drop(run);
        sweep(&inner);
        assert!(inner.list().unwrap().is_empty() && top.list().unwrap().len() == 1);
    }
}

#[test]
#[cfg(unix)]
fn a_handle_stays_with_its_folder_and_follows_no_link() {
    let real = tempfile::tempdir().unwrap();
    for top in [Simulator::default().root(), Dir::open(real.path()).unwrap()] {
        top.join("a").create_dir(0o700).unwrap();
        let a = top.join("a").open_dir().unwrap();
        top.join("a").rename(&top.join("b"), false).unwrap();
        a.join("inner").create_dir(0o700).unwrap();
        a.join("file").create(true).unwrap();
        assert_eq!(top.at("b/file".as_ref()).unwrap().status().unwrap().mode, 0o600);

        for (name, text) in [("to_folder", "b"), ("to_file", "b/file"), ("to_nothing", "b/new")] {
            let link = top.join(name);
            link.create_link(&Link { text: text.into(), is_to_folder: false }).unwrap();
            assert!(link.open_dir().is_err() && link.open(Access::Read).is_err());
            assert_eq!(
                link.create(false).err().map(|error| error.kind()),
                Some(std::io::ErrorKind::AlreadyExists)
            );
            link.set_mode(0o777).unwrap();
        }
        assert!(
            top.descend("to_folder/inner".as_ref()).is_err()
                && top.descend("b/inner".as_ref()).is_ok()
        );
        assert_eq!(a.join("file").status().unwrap().mode, 0o600);
    }
}
