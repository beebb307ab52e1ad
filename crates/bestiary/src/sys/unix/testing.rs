//! Lets a test watch the syncs on its thread and choose their outcome, and the tests that do.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, Write};
use std::rc::Rc;

use rustix::io::Errno;

use crate::sys::AtomicFile;
use crate::{Editor, Key, Options, Reader};

type Watcher = Box<dyn FnMut(&File) -> io::Result<()>>;

thread_local!(static WATCHER: RefCell<Option<Watcher>> = const { RefCell::new(None) });

pub(crate) fn on_sync(file: &File) -> io::Result<()> {
    WATCHER.with_borrow_mut(|watcher| watcher.as_mut().map_or(Ok(()), |watch| watch(file)))
}

fn watch_syncs(watcher: impl FnMut(&File) -> io::Result<()> + 'static) {
    WATCHER.set(Some(Box::new(watcher)));
}

#[test]
fn an_output_is_synced_before_it_has_its_name_and_its_folder_after() {
    let folder = tempfile::tempdir().unwrap();
    let (path, seen) = (folder.path().join("out"), Rc::new(RefCell::new(Vec::new())));
    let mut output = AtomicFile::create(&path, false, false).unwrap();
    let log = seen.clone();
    watch_syncs(move |file| {
        log.borrow_mut().push((file.metadata()?.is_dir(), path.exists()));
        Ok(())
    });
    output.write_all(b"x").and_then(|()| output.finish()).unwrap();
    // A file that was linked is synced once more, under its name.
    let is_linked = crate::sys::create_nameless(folder.path(), true).is_some();
    let again = Vec::from_iter(is_linked.then_some((false, true)));
    assert_eq!(*seen.borrow(), [&[(false, false)], &again[..], &[(true, true)]].concat());
}

#[test]
fn a_file_system_without_syncs_can_be_written_and_a_failed_sync_is_an_error() {
    let (folder, options) =
        (tempfile::tempdir().unwrap(), Options::new().credential(Key::generate().unwrap()));
    let path = folder.path().join("file.bst");
    let create_and_append = || {
        let mut output = AtomicFile::create(&path, false, true)?;
        crate::encrypt(&b"old"[..], &mut output, &options)?;
        output.finish()?;
        let mut editor = Editor::open(&path, &options)?;
        editor.set_len(5).and_then(|()| editor.commit())
    };
    watch_syncs(|_| Err(Errno::NOTSUP.into()));
    let version = create_and_append().unwrap();
    watch_syncs(|_| Err(Errno::IO.into()));
    assert!(create_and_append().unwrap_err().as_io().is_some_and(crate::sys::is_bad_sector));
    assert_eq!(Reader::open(&path, &options.clone().expect_version(version)).unwrap().len(), 5);
}

#[test]
fn a_name_can_be_claimed_without_hard_links() {
    let folder = tempfile::tempdir().unwrap();
    let target = folder.path().join("out");
    let rename = |text: &str| {
        let temporary = tempfile::NamedTempFile::new_in(&folder).unwrap().into_temp_path();
        fs::write(&temporary, text).and_then(|()| super::claim_and_rename(temporary, &target))
    };
    rename("first").unwrap();
    assert_eq!(rename("second").unwrap_err().kind(), io::ErrorKind::AlreadyExists);
    assert_eq!(fs::read(&target).unwrap(), b"first");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn many_new_files_share_a_sync_that_comes_before_any_has_its_name() {
    let (place, options) =
        (tempfile::tempdir().unwrap(), Options::new().credential(Key::generate().unwrap()));
    let [plain, encrypted] = ["plain", "encrypted"].map(|name| place.path().join(name));
    fs::create_dir(&plain).unwrap();
    (0..100).for_each(|n| fs::write(plain.join(n.to_string()), "x").unwrap());
    let folder = crate::Folder::open_or_create(&encrypted, &options).unwrap().path().to_owned();
    let sync = || crate::sync(&plain, &encrypted, &options.clone().threads(1), &<_>::default());
    let named = move || (0..100).filter(|n| folder.join(n.to_string()).exists()).count();

    watch_syncs(|_| Err(Errno::IO.into()));
    assert!(sync().unwrap().changes.is_empty() && named() == 0);
    let seen = Rc::new(RefCell::new(Vec::new()));
    let log = seen.clone();
    watch_syncs(move |_| {
        log.borrow_mut().push(named());
        Ok(())
    });
    assert_eq!(sync().unwrap().changes.len(), 100);
    let mut seen = seen.take();
    assert!(seen.len() == 10 || super::tree::open_volume(&encrypted).is_none());
    seen.dedup();
    assert_eq!(seen, [0, 100]);
}
