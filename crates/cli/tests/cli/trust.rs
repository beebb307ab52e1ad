//! Files, journals and logs that someone else has put in the user's way.

use bestiary_testkit::testdata;

use super::*;

impl Folder {
    /// With the user's identity in `id`, its recipient in `public`, and the plaintext `p`.
    fn with_identity() -> Self {
        let folder = Self::with(b"plain");
        folder.run("keygen --age -o id").says(0, "age1");
        let identity = String::from_utf8(folder.read("id")).unwrap();
        folder
            .write("public", identity.split_whitespace().find(|w| w.starts_with("age1")).unwrap());
        folder
    }

    /// With the kit's files whose names start with any of these.
    fn with_samples(starts: &[&str]) -> Self {
        let folder = Self::new();
        for entry in fs::read_dir(testdata("kit")).unwrap().map(Result::unwrap) {
            let name = entry.file_name().into_string().unwrap();
            if starts.iter().any(|start| name.starts_with(start)) {
                folder.write(&name, fs::read(entry.path()).unwrap());
            }
        }
        folder
    }
}

#[test]
fn nothing_is_added_to_a_stranger_s_file() {
    let folder = Folder::with_identity();
    // The stranger's own mark is no help, and nor is a key of the user's that opens nothing.
    folder.run("keygen --age -o theirs").says(0, "age1");
    folder.run("encrypt -R public -i theirs -c py -o f p").says(0, "");
    let (before, names) = (folder.read("f"), folder.names());
    for command in [
        "append f",
        "append f p",
        "append --commit-every 1 f",
        "write --offset 0 f p",
        "truncate --size 0 f",
        "sync c f",
        "sync --dry-run c f",
        "keys add --new-key-file k f",
    ] {
        for given in ["-i id", "-i id -k k"] {
            folder
                .feed(&format!("{command} {given}"), b"secret\n")
                .says(1, "`bestiary keys trust`");
            assert!(folder.read("f") == before && folder.names() == names, "{command}");
        }
    }
    assert_eq!(folder.run("decrypt -i id f").ok(), b"plain");

    // A new key shuts the stranger out, and their choice of cipher with them.
    folder.run("reencrypt -i id --drop-slots f").ok();
    folder.feed("append -i id f", b" text").ok();
    assert!(folder.run("inspect f").text().contains("twofish"));
    folder.run("decrypt -i theirs f").says(3, "wrong");
}

#[test]
fn a_file_is_marked_when_its_identity_is_at_hand_or_when_the_user_says_so() {
    let folder = Folder::with_identity();
    for (name, given) in [("a", "-i id"), ("b", "-R public -i id")] {
        folder.run(&format!("encrypt {given} -o {name} p")).ok();
        folder.feed(&format!("append -i id {name}"), b"!").ok();
    }
    folder.feed("append -i id --commit-every 1 log", b"line\n").ok();

    folder.run("encrypt -R public -k k -o f p").ok();
    // The key's slot vouches for the file, though the identity's opens it too.
    folder.feed("append -i id -k k f", b" one").ok();
    folder.feed("append -i id f", b" lost").says(1, "keys trust");
    folder.run("keys trust -k k f").says(0, "no mark was added");
    let slots = folder.run("keys list -i id f").text();
    folder.run("keys trust -i id f").ok();
    let marked = folder.read("f");
    folder.run("keys trust -i id f").ok();
    assert!(folder.read("f") == marked && folder.run("keys list -i id f").text() == slots);
    assert!(folder.run("inspect --json f").text().contains("\"marks\": 1"));

    // The mark outlasts a change of slots, and is never taken for the last of them.
    folder.run("keys remove -i id --slot 0 f").says(0, "revokes nobody");
    folder.run("keys remove -i id --slot 0 f").says(2, "last slot");
    folder.feed("append -i id f", b" two").ok();
    assert_eq!(folder.run("decrypt -i id f").ok(), b"plain one two");
}

#[test]
fn nothing_is_added_to_a_folder_with_a_stranger_s_key() {
    let folder = Folder::with_identity();
    for name in ["empty", "plain"] {
        fs::create_dir(folder.path(name)).unwrap();
    }
    folder.write("plain/secret", "secret");
    folder.run("sync -R public -c pi empty vault").says(0, "");
    let key = folder.read("vault/bestiary.key");
    let mut commands = vec!["sync plain vault", "keys add --new-key-file k vault"];
    commands.extend(cfg!(target_os = "linux").then_some("mount vault empty"));
    commands.extend(cfg!(target_os = "linux").then_some("mount vault/bestiary.key empty"));
    for command in commands {
        folder.run(&format!("{command} -i id")).says(1, "keys trust");
        assert_eq!(fs::read_dir(folder.path("vault")).unwrap().count(), 4);
        assert!(folder.read("vault/bestiary.key") == key);
    }
    folder.run("restore -i id vault back").ok();
    folder.run("keys trust -i id vault").says(0, "for research");
    folder.run("sync -i id plain vault").ok();
    folder.run("keys add -i id --new-key-file k vault").ok();
    folder.run("reencrypt -i id --drop-slots vault/bestiary.key").ok();
    folder.run("sync -i id plain vault").ok();

    // Under no name does a folder's key take new content, which its mark would then vouch for.
    folder.write("copy", folder.read("vault/bestiary.key"));
    folder.run("keys trust -i id copy").says(0, "");
    for name in ["copy", "vault/bestiary.key"] {
        folder.run(&format!("truncate -i id --size 0 {name}")).says(2, "a folder's key");
    }

    // A file of the user's own is no folder's key, if a stranger chose what is in it.
    folder.run("encrypt -i id --force -o vault/bestiary.key k").ok();
    fs::remove_file(folder.path("vault/bestiary.key.2")).unwrap();
    folder.run("sync -i id plain vault").says(1, "keys trust");
}

#[test]
fn another_file_s_journal_is_never_applied() {
    for command in ["verify", "decrypt --salvage", "repair", "append"] {
        let folder = Folder::with_samples(&["v1-foreign-journal", "foreign-journal-key"]);
        let sample = "-k foreign-journal-key v1-foreign-journal.bst";
        let output = folder.feed(&format!("{command} {sample}"), b"").says(0, "");
        assert!(command != "decrypt --salvage" || output == b"the owner's data synced");
        assert_eq!(folder.run(&format!("decrypt {sample}")).ok(), b"the owner's data synced");

        // Without its own log the file cannot be opened, and still is not overwritten.
        let folder = Folder::with_samples(&["v1-foreign-journal", "foreign-journal-key"]);
        fs::remove_file(folder.path("v1-foreign-journal.bst.bestiary-log")).unwrap();
        let before = folder.read("v1-foreign-journal.bst");
        let ran = folder.feed(&format!("{command} {sample}"), b"");
        assert_eq!(ran.code, Some(if command == "repair" { 0 } else { 4 }), "{ran:?}");
        assert!(folder.read("v1-foreign-journal.bst")[56..] == before[56..]);
    }
}

#[test]
#[cfg(unix)]
fn under_a_torn_header_only_the_owner_s_and_the_user_s_journals_count() {
    let folder = Folder::with_samples(&["v1-header-torn", "key"]);
    let give_away = |name: &str| std::os::unix::fs::chown(folder.path(name), Some(1234), None);
    if give_away("v1-header-torn.bst.bestiary-journal").is_err() {
        return eprintln!("SKIPPED: only root can give a file away");
    }
    let before = folder.read("v1-header-torn.bst");
    folder.run("verify -k key v1-header-torn.bst").says(4, "another user's");
    for command in ["decrypt --salvage", "repair", "append"] {
        folder.feed(&format!("{command} -k key v1-header-torn.bst"), b"").says(4, "");
    }
    assert!(folder.read("v1-header-torn.bst") == before);
    give_away("v1-header-torn.bst").unwrap();
    folder.run("verify -k key v1-header-torn.bst").ok();
}

#[test]
#[cfg(unix)]
fn another_user_s_log_counts_under_a_sound_header_whatever_its_id_has_lost() {
    let folder = Folder::with_samples(&["v1-log-twofish", "key"]);
    let (name, log) = ("v1-log-twofish.bst", folder.path("v1-log-twofish.bst.bestiary-log"));
    if std::os::unix::fs::chown(log, Some(1234), None).is_err() {
        return eprintln!("SKIPPED: only root can give a file away");
    }
    let mut file = folder.read(name);
    file[45] = 0;
    folder.write(name, file);
    assert!(folder.run(&format!("repair -k key {name}")).text().contains("from the log"));
}

#[test]
fn a_damaged_last_frame_is_told_once_and_its_log_is_kept() {
    for command in ["verify", "decrypt", "repair", "append", "reencrypt"] {
        let folder = Folder::with_samples(&["v1-log-torn", "key"]);
        let log = folder.read("v1-log-torn.bst.bestiary-log");
        let kept = format!("{}.bestiary-log", hex::encode(&log[8..24]));
        let ran = folder.feed(&format!("{command} -k key v1-log-torn.bst"), b"");
        assert_eq!(ran.stderr.lines().count(), 1, "{ran:?}");
        ran.says(0, &kept);
        assert!(folder.read(&kept) == log);
        folder.run("verify -k key v1-log-torn.bst").ok();
    }
}

#[test]
#[cfg(unix)]
fn a_folder_s_key_is_changed_under_its_own_name_alone() {
    let folder = Folder::with(b"secret");
    folder
        .shell("bestiary keygen --age -o id 2>public && mkdir empty v && bestiary encrypt -i id -o mine p")
        .ok();
    folder.run("sync -i id -k k empty vault").ok();
    folder.shell("ln -s vault/bestiary.key link && ln -s ../mine v/bestiary.key").ok();
    let before = [folder.read("vault/bestiary.key"), folder.read("mine")];
    for line in ["keys trust -i id link", "keys trust -i id v/bestiary.key"] {
        folder.run(line).says(2, "not changed through a symbolic link");
    }
    for line in [
        "reencrypt -i id -k k link",
        "write -k k --offset 0 link p",
        "append -k k link p",
        "truncate -k k --size 0 link",
    ] {
        folder.run(line).says(2, "this is a folder's key");
    }
    // Under another name, only its mark gives it away.
    folder.shell("cp vault/bestiary.key copy").ok();
    folder.run("reencrypt -i id -k k copy").says(2, "this is a folder's key");
    assert!(before == [folder.read("vault/bestiary.key"), folder.read("mine")]);
}
