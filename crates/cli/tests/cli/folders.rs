//! `sync` and `restore`, and the other commands on a folder.

use super::*;

/// With the tree `p`, synced to `e`.
fn synced() -> Folder {
    let folder = Folder::new();
    fs::create_dir_all(folder.path("p/d")).unwrap();
    folder.write("p/a", "one");
    folder.write("p/d/b", pattern(2 * DATA));
    assert!(folder.run("sync -k k p e").ok().is_empty());
    folder
}

/// The file in `e` that stores a path.
fn stored(folder: &Folder, path: &str) -> String {
    let listed: serde_json::Value =
        serde_json::from_slice(&folder.run(&format!("ls -k k --json e {path}")).ok()).unwrap();
    format!("e/{}", listed[0]["stored"].as_str().unwrap())
}

#[test]
fn changes_are_listed_when_asked_for() {
    let folder = synced();
    folder.shell("rm p/a; echo more >> p/d/b; echo new > p/c").ok();
    let plan = folder.run("sync -k k --delete --dry-run p e").text();
    assert_eq!(plan, "would delete a\nwould create c\nwould update d/b\n");
    let done = folder.run("sync -k k --delete -v p e").text();
    assert_eq!(done, "deleted a\ncreated c\nupdated d/b\n");
    assert_eq!(folder.run("restore -k k -v e o d/b").text(), "created d\ncreated d/b\n");
    folder.shell("bestiary restore -k k e o && diff -r p o").ok();

    folder.run("sync -k k p p/e").says(2, "inside");
    folder.run("restore -k k e o ../p").says(2, "not a path within the folder");
    folder.run("restore -k k e o nowhere").says(1, "nowhere: the folder has no such path");
    folder.run("sync -k k p/c c").ok();
    folder.run("restore -k k c k").says(2, "never overwritten");
    folder.shell("bestiary keygen -o other && bestiary restore -k other e new").says(3, "e: ");
    assert!(!folder.path("new").exists());
}

#[test]
fn a_failure_is_named_and_the_others_go_on() {
    let folder = synced();
    let file = stored(&folder, "d/b");
    folder
        .shell(&format!("printf XXXXXXXX | dd of={file} bs=1 seek=5000 conv=notrunc 2>/dev/null"))
        .ok();
    folder.run("decrypt -k k e --path d/b -o part").says(4, "--salvage");
    assert!(
        folder.run("decrypt -k k e --path d/b --range 65536:").ok() == pattern(2 * DATA)[DATA..]
    );
    assert_eq!(
        folder.run("decrypt -k k e --path d/b --salvage").says(4, "filled with zeros").len(),
        2 * DATA
    );
    folder.run("restore -k k e o").says(4, "d/b: ");
    assert!(folder.read("o/a") == b"one" && !folder.path("o/d/b").exists());
    let listed = String::from_utf8(folder.run("verify -k k e").says(4, "e/d/b: 65536 of")).unwrap();
    assert!(listed.contains("e/a: ok") && listed.contains("e/d/b: damaged: bytes 0 to 65535"));
    let json = folder.run("verify -k k --json e").says(4, "e/d/b");
    let json: serde_json::Value = serde_json::from_slice(&json).unwrap();
    assert_eq!([&json[1]["file"], &json[3]["file"]], ["e/bestiary.key", "e/d/b"]);
    assert_eq!([&json[0]["ok"], &json[3]["ok"]], [true, false]);
    assert!(json[4].is_null() && !listed.contains("e: ok"));

    folder.run("sync -k k --checksum p e").says(0, "d/b: the encrypted copy was damaged");
    folder.shell("mkfifo p/pipe && bestiary sync -k k p e").says(0, "pipe: a device, FIFO");
    folder.run("verify -k k e").ok();
    folder.run("verify -k k p").says(1, "not an encrypted folder");
}

#[test]
fn every_command_takes_a_folder() {
    let folder = synced();
    folder
        .shell("ln -s a p/link && chmod 640 p/a && touch -d @86400 p/a && bestiary sync -k k p e")
        .ok();
    assert_eq!(folder.run("ls -k k e").text(), "a\nd\nlink\n");
    assert_eq!(folder.run("ls -k k --recursive e d").text(), "d/b\n");
    let long = folder.run("ls -k k --long e").text();
    assert!(
        long.starts_with("-rw-r----- 3 1970-01-02T00:00:00Z a\nd")
            && long.ends_with(" link -> a\n"),
        "{long}"
    );
    folder.run("ls -k k e nowhere").says(1, "no such path");

    assert_eq!(folder.run("decrypt -k k e --path a").text(), "one");
    folder.run("decrypt -k k e").says(2, "--path");
    folder.run("decrypt -k k e --path a -o e/d/leak").says(2, "inside an encrypted folder");
    for command in ["decrypt", "verify", "repair"] {
        folder
            .run(&format!("{command} -k k {}", stored(&folder, "a")))
            .says(3, "opened from its top");
    }

    let verified = folder.run("verify -k k e").text();
    let version = verified.lines().last().unwrap().strip_prefix("e: ok, version ").unwrap();
    assert!(folder.run("inspect e").text().contains(version));
    folder.shell("rm e/bestiary.key").ok();
    let mended = format!(
        "e/bestiary.key: mended this copy of the folder's key, from bestiary.key.2\ne: ok, version {version}\n"
    );
    assert_eq!(folder.run("repair -k k e").text(), mended);

    folder.shell(&format!("rm {}", stored(&folder, "a"))).ok();
    folder.run("verify -k k --seal e").says(4, "e/a: it has been removed");
    folder.run("verify -k k --seal --force e").ok();
    folder.run(&format!("ls -k k --expect-version {version} e")).says(4, "not the expected");
}

#[test]
fn newer_work_needs_force() {
    let folder = synced();
    folder.shell("bestiary restore -k k e o && echo newer > o/a").ok();
    folder.run("restore -k k e o").says(1, "use --force");
    folder.run("restore -k k --exclude a e o").ok();
    assert_eq!(folder.run("restore -k k --force --dry-run e o").text(), "would update a\n");
    folder
        .shell("mkdir empty && bestiary sync -k k --delete empty e")
        .says(1, "the source is empty");
    folder.shell("bestiary restore -k k --force e o && diff -r p o").ok();
}

#[test]
fn a_change_of_credentials_touches_only_the_key_files() {
    let folder = synced();
    let file = stored(&folder, "a");
    let before = folder.read(&file);
    folder.write("words", "correct horse");
    folder.run("keys add -k k --new-passphrase-file words e").ok();
    assert_eq!(folder.run("keys list -k k e").text().lines().count(), 2);
    folder.run("keys remove --passphrase-file words --slot 0 e").says(0, "the folder's key");
    folder.run("verify -k k e").says(3, "e: ");
    folder.shell("bestiary restore --passphrase-file words e o && diff -r p o").ok();
    assert_eq!(folder.read(&file), before);
    folder.run("reencrypt --passphrase-file words --new-key-file k e").ok();
    folder.shell("bestiary restore -k k e o2 && diff -r p o2").ok();
    assert!(!folder.path(&file).exists());
}

#[test]
#[cfg(target_os = "linux")]
fn a_name_that_is_not_text_is_kept_and_escaped() {
    let folder = synced();
    let listed = folder.shell(r"echo x > p/$(printf 'z\377\033'); bestiary sync -k k -v p e");
    assert_eq!(listed.text(), "created z\\xff\\u{1b}\n");
    folder.shell("bestiary restore -k k e o && diff -r p o").ok();
}

#[test]
fn a_killed_run_is_finished_by_the_next() {
    for how in [Signal::KILL, Signal::TERM] {
        let folder = synced();
        folder.write("p/0", "new");
        folder.write("p/a", "changed");
        // The lock holds the run up at `a`, while `0` waits under its temporary name.
        let lock = fs::File::open(folder.path(&stored(&folder, "a"))).unwrap();
        lock.lock().unwrap();
        let child = folder.spawn("sync -k k --threads 1 --lock-timeout inf p e");
        let count = || folder.shell("find e -name '*.tmp'").text().lines().count();
        wait_until(|| count() == 2);
        signal(&child, how);
        assert_eq!(Ran::of(child).code, None);
        assert_eq!(count(), if how == Signal::KILL { 2 } else { 0 });
        drop(lock);
        folder.run("sync -k k p e").says(0, "not sealed");
        folder.shell("bestiary restore -k k e o && diff -r p o").ok();
        assert_eq!(count(), 0);
    }
}

#[test]
#[cfg(unix)]
fn a_slash_after_a_name_gets_past_no_guard() {
    let folder = synced();
    folder.shell("mkdir mnt && ln -s mnt/plain link && echo kept > q").ok();
    folder.run("sync -k k p/a one").ok();
    for end in ["/", "/."] {
        folder.run(&format!("restore -k k e link{end}")).says(1, "cannot be used");
        folder.run(&format!("sync -k k p link{end}")).says(1, "cannot be used");
        folder.run(&format!("append -k k link{end} p/a")).says(1, "No such file");
        folder.run(&format!("append -k k new{end} p/a")).says(1, "No such file");
        folder.run(&format!("append -k k one{end} p/a")).says(1, "ot a directory");
        folder.run(&format!("restore -k k one q{end}")).says(2, "folder");
    }
    folder.shell("ln -s q/ to_file && ln -s new/ to_nothing").ok();
    folder.run("restore -k k one to_file").says(1, "ot a directory");
    folder.run("encrypt -k k --force -o to_nothing p/a").says(1, "No such file");
    assert!(!folder.path("mnt/plain").exists() && !folder.path("new").exists());
    assert_eq!(folder.read("q"), b"kept\n");
    folder.shell("bestiary restore -k k e/ out/ && diff -r p out").ok();
}

#[test]
#[cfg(unix)]
fn few_descriptors_are_enough_for_any_number_of_threads() {
    let folder = Folder::new();
    for n in 0..150 {
        fs::create_dir_all(folder.path(&format!("p/{n}"))).unwrap();
        folder.write(&format!("p/{n}/f"), pattern(20_000));
    }
    for limit in [24, 32, 64, 128] {
        let both = "bestiary sync -k k --threads 64 p e && bestiary restore -k k --threads 64 e o";
        folder.shell(&format!("rm -rf e o; ulimit -n {limit}; {both} && diff -r p o")).ok();
    }
}
