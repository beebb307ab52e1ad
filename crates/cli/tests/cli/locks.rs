//! Commands that run at the same time.

use super::*;

#[test]
fn a_locked_file_is_waited_for_as_long_as_asked() {
    let folder = Folder::with(b"old ");
    let other = fs::File::open(folder.path("c")).unwrap();
    other.lock().unwrap();
    for command in
        ["decrypt", "verify", "append", "truncate --size 1", "keys list", "reencrypt", "repair"]
    {
        folder
            .run(&format!("{command} -k k --lock-timeout 0.01 c"))
            .says(1, "c: the file is locked");
    }
    folder.run("verify -k k --lock-timeout=-1 c").says(2, "seconds");
    let (patient, interrupted) = (
        folder.spawn("append -k k --lock-timeout inf c p"),
        folder.spawn("reencrypt -k k --lock-timeout inf c"),
    );
    std::thread::sleep(Duration::from_millis(200));
    signal(&interrupted, Signal::INT);
    assert_eq!(Ran::of(interrupted).code, None);
    other.unlock().unwrap();
    Ran::of(patient).ok();
    assert_eq!(folder.run("decrypt -k k c").ok(), b"old old ");
}

#[test]
fn no_lock_is_held_and_no_plaintext_is_stored_while_input_is_awaited() {
    let (folder, secret) = (Folder::with(b"old "), b"secret! ".repeat(2 << 20));
    let mut first = folder.spawn("append -k k c");
    first.stdin.as_mut().unwrap().write_all(&secret).unwrap();
    folder.feed("append -k k --lock-timeout 0 c", b"second ").ok();
    assert_eq!(folder.names(), "c k p");
    if cfg!(target_os = "linux") {
        let open = fs::read_dir(format!("/proc/{}/fd", first.id()))
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let stored = open
            .filter(|path| path.is_file())
            .flat_map(|path| fs::read(path).unwrap())
            .collect::<Vec<_>>();
        assert!(stored.len() > 8 << 20 && !stored.windows(8).any(|window| window == b"secret! "));
    }
    feed(first, b"").ok();
    let once = [b"old second ", &secret[..]].concat();

    folder.shell("bestiary decrypt -k k c | bestiary append -k k c").ok();
    assert!(folder.run("decrypt -k k c").ok() == once.repeat(2));
}

#[test]
fn what_is_sure_to_fail_does_so_before_any_input_comes() {
    let folder = Folder::with(b"old");
    folder.run("keygen -o other").ok();
    for (line, code) in [
        ("append -k other c", 3),
        ("append -k k missing/c", 1),
        ("write -k k --offset 0 missing", 1),
        ("append -k k .", 2),
    ] {
        let mut child = folder.spawn(line);
        let _never_closed = child.stdin.take();
        assert_eq!(Ran::of(child).code, Some(code));
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc")]
fn ctrl_c_ends_argon2id_at_once_and_no_lock_is_held_for_it() {
    use sha2::{Digest, Sha256};
    let folder = Folder::new();
    folder.write("words", "words");
    folder.shell("echo x | bestiary encrypt --passphrase-file words -o c").ok();
    // The slot now asks for days of work.
    let mut file = folder.read("c");
    file[66..70].copy_from_slice(&9_000_000u32.to_le_bytes());
    let checksum = Sha256::digest([b"bestiary v1 header checksum\0", &file[..4064]].concat());
    file[4064..4096].copy_from_slice(&checksum);
    folder.write("c", &file);

    let commands = [
        "decrypt",
        "verify",
        "append",
        "repair",
        "reencrypt --drop-slots",
        "keys add --new-key-file k",
        "keys remove --slot 0",
    ];
    for command in commands {
        let child = folder
            .spawn(&format!("{command} --passphrase-file words --max-argon2-passes 9000000 c"));
        let resident_pages = || {
            fs::read_to_string(format!("/proc/{}/statm", child.id()))
                .unwrap()
                .split(' ')
                .nth(1)
                .unwrap()
                .parse::<usize>()
                .unwrap()
        };
        wait_until(|| resident_pages() * rustix::param::page_size() > 64 << 20);
        let is_free = fs::File::open(folder.path("c")).unwrap().try_lock().is_ok();
        signal(&child, Signal::INT);
        assert_eq!((Ran::of(child).code, is_free), (None, true), "{command}");
    }
    assert!(folder.read("c") == file && folder.names() == "c k words");
}
