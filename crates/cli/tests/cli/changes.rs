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

fn free_space(folder: &Folder) -> u64 {
    let space = rustix::fs::statvfs(folder.0.path()).unwrap();
    space.f_bavail * space.f_frsize
}

#[test]
fn growth_past_the_free_space_is_refused_at_once() {
    let folder = Folder::with(b"old");
    let (before, huge) = (folder.read("c"), 15 << 40);
    assert!(free_space(&folder) < huge);
    fs::File::create(folder.path("sparse")).unwrap().set_len(huge).unwrap();
    for line in ["write -k k --offset 15T c p", "append -k k c sparse"] {
        // The limit would end the command in another way, long before the disk was full.
        folder.shell(&format!("ulimit -f 4000; bestiary {line}")).says(1, "has space for only");
    }
    assert!(folder.read("c") == before);
}

#[test]
fn a_stale_journal_is_cleared_by_whoever_may() {
    let (folder, kit) = (Folder::new(), bestiary_testkit::testdata("kit"));
    let copy = |from: &str, to: &str| folder.write(to, fs::read(kit.join(from)).unwrap());
    copy("key", "k");
    copy("v1-stale-journal.bst", "c");
    folder.write("c.bestiary-journal", "");
    folder.run("decrypt -k k --salvage c").ok();
    assert_eq!(folder.names(), "c c.bestiary-journal k");
    folder.run("verify -k k c").ok();
    assert_eq!(folder.names(), "c k");

    // Another file may need this one.
    copy("v1-update-to-undo.bst.bestiary-journal", "c.bestiary-journal");
    copy("v1-twofish.bst", "c");
    folder.run("verify -k k c").ok();
    assert_eq!(folder.names(), "c c.bestiary-journal k");

    // Not even root can remove a folder as if it were a file.
    folder.shell("rm c.bestiary-journal; mkdir c.bestiary-journal").ok();
    folder.run("truncate -k k --size 1 c").says(1, "ask its owner to remove it");
}

#[test]
fn a_credential_is_rotated_in_one_step() {
    let folder = Folder::with(b"secret");
    let recipient = |name: &str| {
        let said = folder.run(&format!("keygen --age -o {name}")).stderr;
        said.split_whitespace().last().unwrap().to_owned()
    };
    let (first, second) = (recipient("first"), recipient("second"));
    folder.shell("bestiary keygen -o k2; bestiary reencrypt -k k --new-key-file k2 c").ok();
    folder.run("decrypt -k k c").says(3, "wrong key");
    folder
        .run(&format!("reencrypt -k k2 --new-key-file k -r {first} c"))
        .says(2, "--new-recipient");
    folder.run(&format!("reencrypt -k k2 --new-key-file k --new-recipient {first} c")).ok();
    folder.run("decrypt -k k2 c").says(3, "wrong key");
    folder.run("reencrypt -k k --new-key-file k2 c").says(2, "--drop-slots");

    folder
        .run(&format!("reencrypt -k k -r {second} c"))
        .says(0, "age recipient of slot 1 no longer opens it, unless");
    folder.run("reencrypt -k k -i second c").ok();
    folder.run("reencrypt -k k -k k2 c").says(0, "age recipient of slot 1 no longer opens it\n");
    assert!(!folder.run("keys remove -k k --slot 1 c").stderr.contains("was opened"));
    folder.run("keys add -k k --new-key-file k2 c").ok();
    folder
        .run("keys remove -k k --slot 0 c")
        .says(0, "slot 0 was opened by the credentials given, and they open no other");
    assert_eq!(folder.run("decrypt -k k2 c").ok(), b"secret");
    folder.shell("mkfifo fifo; bestiary keys remove -k k --slot 0 fifo").says(2, "regular file");
    folder.run("keys add -k k --new-key-file k2 fifo").says(2, "regular file");
}

/// Starts an update far too long to finish, and waits until it has changed the file.
fn start_update(folder: &Folder) -> Child {
    let (file, size) = (fs::File::open(folder.path("c")).unwrap(), folder.read("c").len() as u64);
    let gap = (free_space(folder) / 2).min(100 << 30);
    let child = folder.spawn(&format!("write -k k --offset {gap} c p"));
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

#[test]
fn every_way_of_appending_creates_a_file_that_is_missing_or_empty() {
    let folder = Folder::with(b"line\n");
    for (n, line) in
        ["append -k k FILE p", "append -k k FILE < p", "append -k k --commit-every 1 FILE p"]
            .iter()
            .enumerate()
    {
        folder.write(&format!("empty{n}"), b"");
        for name in [format!("missing{n}"), format!("empty{n}")] {
            folder.shell(&format!("bestiary {}", line.replace("FILE", &name))).ok();
            folder.shell(&format!("cat p | bestiary append -k k {name}.piped")).ok();
            assert_eq!(folder.run(&format!("decrypt -k k {name}")).ok(), b"line\n");
            assert_eq!(folder.run(&format!("decrypt -k k {name}.piped")).ok(), b"line\n");
        }
    }
}
