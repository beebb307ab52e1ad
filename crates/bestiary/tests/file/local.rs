//! Updates, locks and changes of keys, on real files.

use std::fs;
use std::io::{Seek, SeekFrom, Write};
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::Duration;

use bestiary::{Credential, Editor, Identity, Passphrase, Suite};
use bestiary_file::ReaderExt;

use super::*;

pub struct Stored {
    folder: tempfile::TempDir,
    pub path: PathBuf,
}

impl Stored {
    pub fn new(plaintext: &[u8], options: &Options) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file.bst");
        fs::write(&path, encrypted(plaintext, options)).unwrap();
        Self { folder, path }
    }

    pub fn edit(&self) -> Editor {
        Editor::open(&self.path, &options()).unwrap()
    }

    /// The file, which must be alone in its folder.
    pub fn bytes(&self) -> Vec<u8> {
        // On Windows, an editor's temporary file has a name until it is closed.
        let is_scratch = |entry: &fs::DirEntry| {
            cfg!(windows) && entry.file_name().to_string_lossy().starts_with(".tmp")
        };
        let entries = fs::read_dir(&self.folder).unwrap().map(Result::unwrap);
        assert_eq!(entries.filter(|entry| !is_scratch(entry)).count(), 1);
        fs::read(&self.path).unwrap()
    }
}

#[test]
fn a_change_larger_than_memory_shows_only_at_the_commit() {
    let (file, change) = (Stored::new(b"old", &options()), pattern(200 * DATA));
    let before = file.bytes();
    for commit in [false, true] {
        let mut editor = file.edit();
        editor.seek(SeekFrom::Start(10)).unwrap();
        editor.write_all(&change).and_then(|()| editor.flush()).unwrap();
        assert!(file.bytes() == before);
        if commit {
            editor.commit().unwrap();
        }
    }
    assert_opens(&file.bytes(), &options(), &[b"old\0\0\0\0\0\0\0", &change[..]].concat());
}

#[test]
fn an_older_self_of_any_changed_part_is_refused() {
    for &suite in Suite::ALL {
        let file = Stored::new(&pattern(3 * DATA), &options().suite(suite));
        let old = file.bytes();
        let mut editor = file.edit();
        let first = editor.version();
        editor.seek(SeekFrom::Start(DATA as u64)).and_then(|_| editor.write_all(b"new")).unwrap();
        let second = editor.commit().unwrap();
        assert_eq!(editor.commit().unwrap(), second);
        drop(editor);
        let middle = file.bytes();
        let third = bestiary::add_slots(&file.path, &options(), &[key(2).into()]).unwrap();
        let new = file.bytes();

        let root = new.len() - 61;
        let parts = [
            (&old, record(1)),
            (&old, record(3).start..root),
            (&old, root..new.len()),
            (&middle, root..new.len()),
            (&old, 0..HEADER),
        ];
        for (older, part) in parts {
            let mut mixed = new.clone();
            mixed[part.clone()].copy_from_slice(&older[part]);
            assert_refused(&mixed, &options(), ErrorKind::Damaged, "");
            if let Ok(reader) = Reader::new(&mixed, &options()) {
                assert!(
                    reader
                        .read_at(DATA as u64, &mut [0])
                        .unwrap_err()
                        .to_string()
                        .contains("does not belong to this version")
                );
                assert!(reader.verify().unwrap().gaps[0].contains(&(DATA as u64)));
            }
        }
        // Only pinning tells a whole old file.
        assert_opens(&old, &options().expect_version(first), &pattern(3 * DATA));
        for older in [&old, &middle] {
            assert_refused(
                older,
                &options().expect_version(third),
                ErrorKind::WrongVersion,
                "not the expected",
            );
        }
    }
}

#[test]
fn the_quick_ways_through_a_record_refuse_what_the_others_do() {
    for &suite in Suite::ALL {
        let plaintext = pattern(3 * DATA);
        let file = Stored::new(&plaintext, &options().suite(suite));
        let (old, mut editor) = (file.bytes(), file.edit());
        editor
            .write_at(DATA as u64, &plaintext[DATA..][..9])
            .and_then(|()| editor.commit())
            .unwrap();
        drop(editor);
        let (new, Range { start, end }) = (file.bytes(), record(1));
        let stale = [&new[..start], &old[start..end], &new[end..]].concat();
        let flips = [start, start + 1, start + 5, start + 21, end - 17, end - 1].map(|at| {
            let mut flipped = new.clone();
            flipped[at] ^= 1;
            flipped
        });
        for (bytes, is_sound) in
            flips.into_iter().chain([stale]).map(|b| (b, false)).chain([(new, true)])
        {
            for (offset, len) in [(DATA + 30_001, 4099), (DATA, DATA), (0, 2 * DATA + 5)] {
                let (mut reader, mut read) =
                    (Reader::new(&bytes, &options()).unwrap(), vec![0; len]);
                reader.assume_near();
                assert_eq!(reader.read_at(offset as u64, &mut read).is_ok(), is_sound);
                let within = DATA + 31_000 - offset;
                assert_eq!(read[within..][..99] == plaintext[offset + within..][..99], is_sound);
                assert!(!is_sound || read == plaintext[offset..][..len]);
            }
        }
    }
}

#[test]
fn a_writer_excludes_everyone_and_readers_only_writers() {
    let (file, impatient) = (Stored::new(b"x", &options()), options().lock_timeout(Duration::ZERO));
    let editor = file.edit();
    assert_eq!(Editor::open(&file.path, &impatient).unwrap_err().kind(), ErrorKind::Locked);
    assert_eq!(Reader::open(&file.path, &impatient).unwrap_err().kind(), ErrorKind::Locked);
    drop(editor);
    let _readers = [(); 2].map(|()| Reader::open(&file.path, &impatient).unwrap());
    assert_eq!(Editor::open(&file.path, &impatient).unwrap_err().kind(), ErrorKind::Locked);
}

#[test]
fn waiting_writers_lose_nothing_even_when_the_file_is_replaced() {
    let (file, patient) =
        (Stored::new(b"", &options()), options().lock_timeout(Duration::from_secs(600)));
    let append = || {
        let mut editor = Editor::open(&file.path, &patient).unwrap();
        editor.seek(SeekFrom::End(0)).and_then(|_| editor.write_all(b"x")).unwrap();
        editor.commit().unwrap();
    };
    std::thread::scope(|scope| {
        (0..3).for_each(|_| drop(scope.spawn(|| (0..10).for_each(|_| append()))));
        (0..10).for_each(|_| _ = bestiary::reencrypt(&file.path, &patient, false).unwrap());
    });
    assert_opens(&file.bytes(), &options(), &[b'x'; 30]);
}

#[test]
fn changing_slots_leaves_data_and_indexes_alone() {
    let (plaintext, passphrase) = (pattern(DATA + 1), Passphrase::new("words").unwrap());
    let file = Stored::new(&plaintext, &options());
    #[cfg(unix)]
    fs::set_permissions(&file.path, fs::Permissions::from_mode(0o640)).unwrap();
    let before = file.bytes();
    let records = &before[HEADER..before.len() - 61];
    let kept = |after: &[u8]| after[..after.len() - 61].ends_with(records);

    bestiary::add_slots(&file.path, &options(), &[passphrase.clone().into()]).unwrap();
    assert!(kept(&file.bytes()) && file.bytes().len() == before.len());
    let identities = [(); 3].map(|()| Identity::generate_post_quantum());
    bestiary::add_slots(
        &file.path,
        &options(),
        &identities.clone().map(|identity| identity.recipient().into()),
    )
    .unwrap();
    assert!(kept(&file.bytes()) && file.bytes().len() == before.len() + 4096);
    #[cfg(unix)]
    assert_eq!(fs::metadata(&file.path).unwrap().permissions().mode() & 0o777, 0o640);
    assert!(bestiary::add_slots(&file.path, &options(), &[Identity::generate().into()]).is_err());

    let last = no_credential().credential(identities[2].clone());
    assert_eq!(
        Reader::open(&file.path, &last)
            .unwrap()
            .slots_opened_by(&last.clone().credential(passphrase)),
        [1, 4]
    );
    assert!(
        bestiary::remove_slot(&file.path, &last, 5).unwrap_err().to_string().contains("no slot 5")
    );
    (0..4).for_each(|_| _ = bestiary::remove_slot(&file.path, &last, 0).unwrap());
    assert!(
        bestiary::remove_slot(&file.path, &last, 0)
            .unwrap_err()
            .to_string()
            .contains("the last slot")
    );
    assert!(kept(&file.bytes()));
    assert_opens(&file.bytes(), &last, &plaintext);
    assert_refused(&file.bytes(), &options(), ErrorKind::WrongKey, "not with a key");
}

#[test]
fn reencrypting_replaces_everything_or_nothing() {
    let (plaintext, both) = (pattern(2 * DATA), options().credential(key(2)).context("name"));
    let file = Stored::new(&plaintext, &both.clone().suite(Suite::Pi));
    let (before, one) = (file.bytes(), options().context("name"));
    let twice: Credential = key(1).into();
    assert_eq!(
        bestiary::reencrypt(&file.path, &one.clone().credential(twice), false).unwrap_err().kind(),
        ErrorKind::InvalidInput
    );
    assert!(file.bytes() == before);

    bestiary::reencrypt(&file.path, &both, false).unwrap();
    assert!(
        file.bytes()[24..40] != before[24..40]
            && bestiary::inspect(file.bytes()).unwrap().suite == Suite::Pi
    );
    bestiary::reencrypt(&file.path, &one.clone().suite(Suite::Twofish), true).unwrap();
    assert_opens(&file.bytes(), &one, &plaintext);
    assert_refused(
        &file.bytes(),
        &no_credential().credential(key(2)).context("name"),
        ErrorKind::WrongKey,
        "wrong key",
    );

    let mut damaged = file.bytes();
    damaged[record(1).start + 99] ^= 1;
    fs::write(&file.path, &damaged).unwrap();
    assert_eq!(
        bestiary::reencrypt(&file.path, &one, false).unwrap_err().kind(),
        ErrorKind::Damaged
    );
    assert!(file.bytes() == damaged);
}
