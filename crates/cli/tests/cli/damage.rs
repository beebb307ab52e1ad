//! Files that have rotted or been forged.

use bestiary_testkit::testdata;

use super::*;

fn flip(folder: &Folder, at: usize) {
    let mut bytes = folder.read("c");
    bytes[at] ^= 1;
    folder.write("c", bytes);
}

#[test]
fn repair_mends_what_it_can_prove() {
    let folder = Folder::with(b"rotten");
    let (sound, verdict) = (folder.read("c"), folder.run("verify -k k c").text());
    assert_eq!(folder.run("repair -k k c").text(), verdict);
    for (at, what) in [
        (3, "the header"),
        (45, "any changes"),
        (4100, "data record 0"),
        (4170, "index 0"),
        (4230, "the root"),
    ] {
        flip(&folder, at);
        folder.run("decrypt -k k c").says(4, "`bestiary repair`");
        folder.run("verify -k k c").says(4, "`bestiary repair`");
        folder.run("decrypt -k k --salvage c").says(4, "`bestiary repair`");
        let (rotten, foreseen) = (folder.read("c"), folder.run("repair -k k --dry-run c").text());
        assert!(folder.read("c") == rotten && folder.names() == "c k p");
        let said = folder.run("repair -k k c").text();
        assert_eq!(foreseen.replace("would mend", "mended").replace("would be ", ""), said);
        assert!(
            said.starts_with("c: mended ") && said.contains(what) && said.ends_with(&verdict),
            "{said}"
        );
        assert!(folder.read("c") == sound && folder.names() == "c k p");
    }

    // A file that cannot be mended does not stop the next.
    flip(&folder, 3);
    folder.run("repair -k k p c").says(4, "p: ");
    assert!(folder.read("c") == sound);

    flip(&folder, 4118);
    let lost = folder.read("c");
    assert_eq!(
        folder.run("repair -k k c").says(4, "6 of 6 bytes"),
        b"c: damaged: bytes 0 to 5 (0:6)\n"
    );
    folder.run("repair -k k --dry-run c").says(4, "6 of 6 bytes");
    folder.run("keygen -o other").ok();
    folder.run("repair -k other c").says(3, "wrong key");
    folder.run("repair -k k p").says(4, "not a bestiary file");
    assert!(folder.read("c") == lost);
}

#[test]
fn a_dry_run_reads_through_a_journal_and_leaves_it() {
    let folder = Folder::new();
    let names = ["key", "v1-header-torn.bst", "v1-header-torn.bst.bestiary-journal"];
    let sample = |name: &str| fs::read(testdata("kit").join(name)).unwrap();
    names.into_iter().for_each(|name| folder.write(name, sample(name)));
    let foreseen = folder.run("repair -k key --dry-run v1-header-torn.bst").text();
    assert!(names.into_iter().all(|name| folder.read(name) == sample(name)));
    assert_eq!(
        folder.run("repair -k key v1-header-torn.bst").text(),
        foreseen.replace("would mend", "mended").replace("would be ", "")
    );
    assert!(foreseen.contains("from the journal"));
}

#[test]
#[cfg(unix)]
fn a_damaged_record_can_be_overwritten_from_a_pipe() {
    let plaintext = pattern(20 * DATA);
    let folder = Folder::with(&plaintext);
    folder.write("rest", &plaintext[9..]);
    for script in [
        "dd if=rest bs=999 2>/dev/null | bestiary write -k k --offset 9 c",
        "bestiary write -k k --offset 9 c rest",
    ] {
        [1, 16].into_iter().for_each(|record| flip(&folder, 5000 + record * (DATA + 37)));
        folder.shell(script).ok();
        assert!(folder.run("decrypt -k k c").ok() == plaintext);
    }
}

#[test]
fn no_command_takes_a_forgery_for_the_pinned_version() {
    let folder = Folder::new();
    let names =
        ["genuine.bst", "copied-mac.bst", "mixed-keys.bst", "mixed-keys.bst.bestiary-journal"];
    let sample = |name: &str| fs::read(testdata("kit").join(format!("v1-pinned-{name}"))).unwrap();
    names.into_iter().for_each(|name| folder.write(name, sample(name)));
    folder.write("k", fs::read(testdata("kit/pinned-key")).unwrap());
    let verdict = folder.run("verify -k k genuine.bst").text();
    let pinned = format!("-k k --expect-version {}", verdict.split_whitespace().last().unwrap());

    let commands = [
        "decrypt",
        "decrypt --salvage",
        "verify",
        "append",
        "truncate --size 1",
        "repair",
        "reencrypt",
        "keys list",
        "keys add --new-key-file k",
        "keys remove --slot 0",
    ];
    for (name, command) in
        names[1..3].iter().flat_map(|name| commands.map(|command| (name, command)))
    {
        assert_eq!(folder.feed(&format!("{command} {pinned} {name}"), b"new").says(4, name), b"");
    }
    // Another reader's lock makes this one read through the journal.
    let other = fs::File::open(folder.path(names[2])).unwrap();
    other.lock_shared().unwrap();
    for command in &commands[..3] {
        assert_eq!(folder.run(&format!("{command} {pinned} {}", names[2])).says(4, names[2]), b"");
    }
    assert!(names.into_iter().all(|name| folder.read(name) == sample(name)));
    for command in &commands[5..] {
        folder
            .run(&format!("{command} -k k --expect-version {} genuine.bst", "0".repeat(64)))
            .says(4, "not the expected");
    }
}
