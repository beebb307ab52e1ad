//! Changing a file in place, and its keys.

use std::os::unix::fs::FileExt;

use super::*;

#[test]
fn write_append_and_truncate() {
    let folder = Folder::with(b"0123456789");
    let plaintext = || folder.run("decrypt -k k c").ok();
    folder.feed("write -k k --offset 2 c", b"ab").ok();
    folder.run("append -k k c p").ok();
    folder.run("truncate -k k --size 12 c").ok();
    folder.feed("write -k k --offset 14 c -", b"z").ok();
    assert_eq!(plaintext(), b"01ab45678901\0\0z");
    folder.run("truncate -k k --size 1M c").ok();
    assert!(plaintext().len() == 1 << 20 && plaintext()[15..].iter().all(|&byte| byte == 0));

    let before = folder.read("c");
    folder.run("truncate -k k --size 17T c").says(1, "16 TiB");
    folder
        .run(&format!("append -k k --expect-version {} c p", "0".repeat(64)))
        .says(4, "not the expected");
    folder.run("append -k k p c").says(4, "not a bestiary file");
    folder.shell("ulimit -f 4000; bestiary truncate -k k --size 9M c").says(1, "too large");
    folder
        .shell("ulimit -f 4000; head -c 20000000 /dev/zero | bestiary append -k k c")
        .says(1, "too large");
    assert!(folder.read("c") == before && folder.names() == "c k p");
}

/// Starts an update far too long to finish, and waits until it has changed the file.
fn start_update(folder: &Folder) -> Child {
    let (file, size) = (fs::File::open(folder.path("c")).unwrap(), folder.read("c").len() as u64);
    let child = folder.spawn("truncate -k k --size 100G c");
    wait_until(|| file.read_exact_at(&mut [0], size + (1 << 20)).is_ok());
    child
}

#[test]
fn killed_in_mid_update_the_file_has_its_old_content() {
    let plaintext = pattern(3 * DATA + 5);
    let folder = Folder::with(&plaintext);
    let (before, child) = (folder.read("c"), start_update(&folder));
    signal(&child, Signal::KILL);
    assert_eq!(Ran::of(child).code, None);
    assert!(folder.run("inspect c").text().contains("interrupted"));

    folder.shell("mv c moved; bestiary decrypt -k k moved").says(4, "interrupted");
    assert!(
        folder
            .run("decrypt -k k --salvage --threads 1 moved")
            .says(4, "interrupted")
            .starts_with(&plaintext)
    );
    folder.shell("mv moved c; ln -s c link").ok();

    // Another reader's lock keeps this one from writing, as read-only media would.
    let other = fs::File::open(folder.path("c")).unwrap();
    other.lock_shared().unwrap();
    assert!(folder.run("decrypt -k k link").ok() == plaintext);
    assert_eq!(folder.names(), "c c.bestiary-journal k link p");
    other.unlock().unwrap();

    assert!(folder.run("decrypt -k k link").ok() == plaintext);
    assert!(folder.read("c") == before && folder.names() == "c k link p");
}

#[test]
fn the_next_file_of_its_name_keeps_the_journal_of_a_file_that_was_moved() {
    let folder = Folder::with(b"old");
    let child = start_update(&folder);
    signal(&child, Signal::KILL);
    assert_eq!(Ran::of(child).code, None);
    folder.shell("mv c moved; bestiary encrypt -k k -o c p; bestiary append -k k c p").ok();
    assert_eq!(folder.run("decrypt -k k c").ok(), b"oldold");

    let id = hex::encode(&folder.read("moved")[40..56]);
    folder.run("decrypt -k k moved").says(4, &id);
    folder.shell(&format!("mv {id}.bestiary-journal moved.bestiary-journal")).ok();
    assert_eq!(folder.run("decrypt -k k moved").ok(), b"old");
}

/// Starts an append, and waits until it has the file open: it has taken more than a pipe holds.
fn start_append(folder: &Folder) -> Child {
    let mut append = folder.spawn("append -k k c");
    append.stdin.as_mut().unwrap().write_all(&pattern(4 << 20)).unwrap();
    append
}

#[test]
fn a_file_replaced_while_open_is_not_changed() {
    let folder = Folder::with(b"old");
    let append = start_append(&folder);
    folder.shell("mv c moved; bestiary encrypt -k k -o c p").ok();
    folder.write("c.bestiary-journal", "the new file's, still being written");
    feed(append, b"lost").says(1, "moved or replaced");
    assert_eq!(folder.run("decrypt -k k moved").ok(), b"old");
    assert_eq!(folder.names(), "c c.bestiary-journal k moved p");
}

#[test]
fn a_backup_copied_over_an_open_file_is_not_damaged() {
    let folder = Folder::with(b"old");
    folder.shell("cp c backup; echo new | bestiary write -k k --offset 0 c").ok();
    let append = start_append(&folder);
    folder.shell("cp backup c").ok();
    feed(append, b"").says(1, "another program overwrote");
    assert!(folder.read("c") == folder.read("backup"));
}

#[test]
fn a_writer_removes_no_journal_but_its_own() {
    let folder = Folder::with(b"old");
    let child = start_update(&folder);
    folder.shell("mv c moved; mv c.bestiary-journal aside; echo other > c.bestiary-journal").ok();
    signal(&child, Signal::INT);
    assert_eq!(Ran::of(child).code, None);
    assert_eq!(folder.read("c.bestiary-journal"), b"other\n");
    assert_eq!(folder.run("decrypt -k k moved").ok(), b"old");
}

#[test]
fn what_may_surprise_in_a_change_of_keys_is_said() {
    let folder = Folder::with(b"secret");
    folder.shell("bestiary keygen -o k2; bestiary keygen -o k3").ok();
    folder.run("keys add -k k --new-key-file k2 c").ok();
    folder.run("reencrypt -k k -k k3 c").says(0, "the key of slot 1 no longer opens it");
    folder.shell("ln c link; bestiary reencrypt -k k -k k3 c").says(0, "hard links");
    folder.run("keys add -k k --new-key-file k3 c").says(0, "had slot 1 already");
}

#[test]
fn ctrl_c_undoes_an_update_before_the_command_ends() {
    let folder = Folder::with(b"old");
    let (before, child) = (folder.read("c"), start_update(&folder));
    signal(&child, Signal::INT);
    assert_eq!(Ran::of(child).code, None);
    assert!(folder.read("c") == before && folder.names() == "c k p");
}

#[test]
fn a_second_writer_is_refused_clearly() {
    let folder = Folder::with(b"old ");
    let first = folder.spawn("append -k k c");
    wait_until(|| fs::File::open(folder.path("c")).unwrap().try_lock_shared().is_err());
    folder.feed("append -k k c", b"second").says(1, "c: the file is locked");
    feed(first, b"first").ok();
    assert_eq!(folder.run("decrypt -k k c").ok(), b"old first");
}

#[test]
fn keys_and_reencrypt() {
    let folder = Folder::with(b"secret");
    folder.write("words", "a passphrase\n");
    folder.run("keygen -o k2").ok();
    let said = folder.run("keygen --age -o id").stderr;
    let recipient = said.split_whitespace().last().unwrap();
    folder.run(&format!("keys add -k k --new-key-file k2 --new-passphrase-file words --new-recipient {recipient} c")).ok();
    let listed = "slot 0: key\nslot 1: key, opened by the credentials given\n\
        slot 2: passphrase (Argon2id: 65536 KiB, 3 passes, 4 lanes)\nslot 3: age-x25519\n";
    assert_eq!(folder.run("keys list -k k2 c").text(), listed);
    folder.run("keys add -k k c").says(2, "--new-key-file");

    folder.run("keys remove -i id --slot 0 c").says(0, "revokes nobody");
    folder.run("decrypt -k k c").says(3, "wrong key");
    folder.run("keys remove -k k --slot 0 c").says(3, "wrong key");
    folder.run("reencrypt -k k2 -i id c").says(2, "--drop-slots");
    folder.run("reencrypt -k k -i id --drop-slots -c pi c").says(0, "for research");
    folder.run("decrypt -k k2 c").says(3, "wrong key");
    folder.run("keys remove -k k --slot 1 c").says(0, "revokes nobody");
    folder.run("keys remove -k k --slot 0 c").says(2, "the last slot");
    assert_eq!(folder.run("decrypt -k k c").ok(), b"secret");
    assert_eq!(folder.names(), "c id k k2 p words");
}
