//! A failed command leaves the user's files as they were.

use std::io::Read;
use std::os::unix::fs::{FileTypeExt, symlink};
use std::os::unix::process::ExitStatusExt;

use super::*;

#[test]
fn secrets_are_private_and_nothing_is_replaced_unasked() {
    let folder = Folder::with(b"secret");
    folder.shell("umask 022; bestiary decrypt -k k -o out c && bestiary encrypt -k k -o d p").ok();
    assert_eq!(["k", "out", "d"].map(|name| folder.mode(name)), [0o600, 0o600, 0o644]);
    let key = folder.read("k");
    assert!(key.len() == 65 && key[..64].iter().all(u8::is_ascii_hexdigit));

    for line in ["keygen -o p", "encrypt -k k -o p c", "decrypt -k k -o p c"] {
        folder.run(line).says(1, "--force");
    }
    assert_eq!(folder.read("p"), b"secret");
    symlink("d", folder.path("link")).unwrap();
    folder.run("decrypt -k k --force -o link c").ok();
    assert!(
        folder.path("link").is_symlink()
            && folder.read("d") == b"secret"
            && folder.mode("d") == 0o600
    );
    folder.run("encrypt -k k --force -o . p").says(1, "directory");
    folder.run("encrypt -k k -o nowhere/d p").says(1, "cannot write nowhere/d");
}

#[test]
fn the_input_and_the_key_are_never_the_output() {
    let folder = Folder::with(b"secret");
    let before = ["c", "k"].map(|name| folder.read(name));
    for name in ["c", "k"] {
        symlink(name, folder.path(&format!("{name}.soft"))).unwrap();
        fs::hard_link(folder.path(name), folder.path(&format!("{name}.hard"))).unwrap();
    }
    for command in ["encrypt -k k", "decrypt -k k", "raw encrypt --alg twofish-ecb --key-file k"] {
        for output in ["-o c c", "-o ./c c", "-o c.soft c", "-o c c.hard", "-o c < c", "c >> c"] {
            folder
                .shell(&format!("bestiary {command} --force {output}"))
                .says(2, "is the input too");
        }
        for output in ["-o k", "-o k.soft", "-o k.hard", ">> k"] {
            folder
                .shell(&format!("bestiary {command} --force c {output}"))
                .says(2, "is the key file");
        }
    }
    folder.run("append -k k c c.hard").says(2, "is the input too");
    assert_eq!(["c", "k"].map(|name| folder.read(name)), before);
}

#[test]
fn a_wrong_key_damage_or_a_full_disk_leaves_nothing() {
    let folder = Folder::with(&pattern(20 * DATA));
    let mut file = folder.read("c");
    file[19 * DATA] ^= 1;
    folder.write("damaged", file);
    folder.run("keygen -o other").ok();
    folder.write("old", "kept");
    for output in ["old", "new"] {
        folder.run(&format!("decrypt -k other --force -o {output} c")).says(3, "c: wrong key");
        folder.run(&format!("decrypt -k k --force -o {output} damaged")).says(4, "data record 18");
        folder
            .shell(&format!("cat damaged | bestiary decrypt -k k --force -o {output}"))
            .says(4, "data record 18");
        for command in ["encrypt", "decrypt"] {
            folder
                .shell(&format!("ulimit -f 500; bestiary {command} -k k --force -o {output} c"))
                .says(1, "cannot write");
        }
    }
    assert_eq!((&*folder.names(), &*folder.read("old")), ("c damaged k old other p", &b"kept"[..]));
}

#[test]
fn a_signal_leaves_nothing() {
    for which in [Signal::INT, Signal::TERM] {
        let folder = Folder::with(b"kept");
        let mut child = folder.spawn("encrypt -k k --force -o p");
        // More than the pipe holds, so the output has been begun when this returns.
        child.stdin.as_ref().unwrap().write_all(&pattern(40 * DATA)).unwrap();
        signal(&child, which);
        // This closes the pipe too, as when Ctrl-C ends the program that feeds it.
        assert_eq!(child.wait().unwrap().signal(), Some(which.as_raw()));
        assert_eq!((&*folder.names(), &*folder.read("p")), ("c k p", &b"kept"[..]));
    }
}

#[test]
fn a_killed_command_leaves_no_plaintext_that_outlasts_the_next() {
    let folder = Folder::with(&pattern(80 * DATA));
    let mut child = folder.spawn("decrypt -k k --force -o p");
    child.stdin.as_ref().unwrap().write_all(&folder.read("c")[..70 * DATA]).unwrap();
    // A run that is alive keeps its file.
    let during = folder.names();
    folder.run("decrypt -k k --force -o p c").ok();
    assert_eq!(folder.names(), during);
    child.kill().unwrap();
    child.wait().unwrap();
    let names = folder.names();
    let left = Vec::from_iter(names.split(' ').filter(|name| name.starts_with('.')));
    assert!(left.is_empty() || !cfg!(target_os = "linux"), "{names}");
    assert!(left.iter().all(|name| folder.mode(name) == 0o600));
    folder.run("decrypt -k k -o other c").ok();
    assert_eq!(folder.names(), "c k other p");
}

#[test]
fn a_long_output_is_whole_on_any_number_of_threads() {
    let plaintext = pattern(270 * DATA + 5);
    let folder = Folder::with(&plaintext);
    for threads in [1, 3] {
        folder.run(&format!("decrypt -k k --threads {threads} --force -o back c")).ok();
        assert!(folder.read("back") == plaintext);
    }
    // The limit falls within a block that another thread writes.
    folder
        .shell("ulimit -f 20001; bestiary decrypt -k k --threads 3 -o cut c")
        .says(1, "cannot write");
    assert_eq!(folder.names(), "back c k p");
}

#[test]
fn devices_and_fifos_are_written_directly() {
    let folder = Folder::with(b"secret");
    folder.run("decrypt -k k -o /dev/null c").ok();
    assert!(fs::metadata("/dev/null").unwrap().file_type().is_char_device());
    assert_eq!(
        folder.shell("mkfifo fifo; cat fifo & bestiary decrypt -k k --force -o fifo c; wait").ok(),
        b"secret"
    );
    assert!(fs::metadata(folder.path("fifo")).unwrap().file_type().is_fifo());
    folder.shell("{ echo first; bestiary decrypt -k k -o /dev/stdout c; } > log").ok();
    assert_eq!(folder.read("log"), b"first\nsecret");
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let folder = Folder::with(&pattern(40 * DATA));
    for line in [
        "decrypt -k k c",
        "encrypt -k k /dev/zero",
        "raw keystream --alg tpy --key 00 --nonce 00 --length 1T",
    ] {
        let mut child = folder.spawn(line);
        child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(
            (output.status.signal(), &*output.stderr),
            (Some(Signal::PIPE.as_raw()), &b""[..])
        );
    }
}

#[test]
fn force_keeps_extended_attributes() {
    let folder = Folder::with(b"x");
    for (name, line) in [("c", "encrypt -k k --force -o c p"), ("p", "decrypt -k k --force -o p c")]
    {
        if xattr::set(folder.path(name), "user.note", b"kept").is_err() {
            // Written past the harness's capture, so that every run shows it.
            return writeln!(
                std::io::stderr(),
                "attributes: SKIPPED, as this file system has none"
            )
            .unwrap();
        }
        folder.run(line).ok();
        assert_eq!(xattr::get(folder.path(name), "user.note").unwrap().unwrap(), b"kept");
    }
    assert_eq!(folder.mode("p"), 0o600);
}

#[test]
fn a_url_and_an_encrypted_identity_are_named() {
    let folder = Folder::with(b"x");
    for line in [
        "decrypt -k k URL",
        "encrypt -k k -o URL p",
        "append -k k URL p",
        "append -k k URL",
        "reencrypt -k k URL",
        "verify -k URL c",
        "inspect URL",
    ] {
        folder.run(&line.replace("URL", "s3://bucket/name")).says(1, "this is a URL");
    }
    folder.write("binary", b"age-encryption.org/v1\n-> scrypt c2FsdA 18\n\xff");
    folder.write("armour", "\u{feff}-----BEGIN AGE ENCRYPTED FILE-----\r\nYWdl\r\n");
    for flag in ["-i binary", "-i armour", "-k binary", "-R armour"] {
        folder.run(&format!("encrypt {flag} p")).says(2, "an encrypted age file");
    }
}
