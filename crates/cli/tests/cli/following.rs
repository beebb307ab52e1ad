//! `append --commit-every`.

use std::io::{BufRead, BufReader};

use super::*;

fn send(child: &mut Child, bytes: &[u8]) {
    child.stdin.as_mut().unwrap().write_all(bytes).unwrap();
}

#[test]
fn whole_lines_are_committed_as_they_come_and_the_rest_at_the_end() {
    let folder = Folder::new();
    let mut child = folder.spawn("append -k k --commit-every 0.01 log");
    send(&mut child, b"one\ntw");
    wait_until(|| folder.run("decrypt -k k log").stdout == b"one\n");
    // No lock is held in between.
    folder.feed("append -k k --lock-timeout 60 log", b"other\n").ok();
    send(&mut child, b"o\n");
    wait_until(|| folder.run("decrypt -k k log").stdout == b"one\nother\ntwo\n");

    // A reader has seen that commit, so it has ended and the file can be moved.
    fs::rename(folder.path("log"), folder.path("rotated")).unwrap();
    feed(child, b"three\nno end").ok();
    assert_eq!(folder.run("decrypt -k k log").ok(), b"three\nno end");
}

#[test]
fn a_signal_commits_the_whole_lines() {
    let folder = Folder::with(b"old\n");
    let mut child = folder.spawn("append -k k --commit-every inf c");
    // More than a pipe holds, so the command has begun to read by the time that this returns.
    let lines = b"line\n".repeat(50_000);
    send(&mut child, &lines);
    send(&mut child, b"half");
    let _still_open = child.stdin.take();
    signal(&child, Signal::TERM);
    let ran = Ran::of(child);
    assert!(ran.code.is_none() && ran.stderr.contains("unfinished line of 4 bytes"), "{ran:?}");
    assert!(folder.run("decrypt -k k c").ok() == [b"old\n", &lines[..]].concat());
}

#[test]
fn a_long_reader_delays_lines_and_loses_none() {
    let folder = Folder::with(b"");
    let reader = fs::File::open(folder.path("c")).unwrap();
    reader.lock_shared().unwrap();
    let mut child = folder.spawn("append -k k --commit-every 0 --lock-timeout 0 c");
    // More than the pipe and the command's queue hold, so commits have been tried and refused.
    let lines = b"line\n".repeat(4 << 20);
    send(&mut child, &lines);
    reader.unlock().unwrap();
    Ran::of(child).ok();
    assert!(folder.run("decrypt -k k c").ok() == lines);
}

#[test]
fn what_cannot_work_is_refused_before_any_input_is_taken() {
    let folder = Folder::with(b"");
    folder.run("keygen -o other").ok();
    folder.feed("append -k other --commit-every 1 c", b"x\n").says(3, "c: ");
    let recipient = "$(bestiary keygen --age -o id 2>&1 | grep -o 'age1[a-z0-9]*')";
    let refused = folder.shell(&format!("bestiary append -r {recipient} --commit-every 1 new"));
    refused.says(2, "not only a recipient");
    assert!(!folder.path("new").exists());
}

#[test]
fn a_rotation_at_any_moment_loses_no_line() {
    let folder = Folder::with(b"");
    let mut child = folder.spawn("append -k k --commit-every 0 c");
    let (mut names, mut lines) = (Vec::new(), String::new());
    for n in 0..2000 {
        let line = format!("{n}\n");
        send(&mut child, line.as_bytes());
        lines += &line;
        std::thread::sleep(std::time::Duration::from_micros(200));
        if n % 50 == 49 && fs::rename(folder.path("c"), folder.path(&n.to_string())).is_ok() {
            names.push(n.to_string());
            // As logrotate's `create` does.
            if n % 100 == 99 {
                drop(fs::File::create_new(folder.path("c")));
            }
        }
    }
    feed(child, b"end").ok();
    let parts = names.iter().map(String::as_str).chain(["c"]);
    let parts = parts.filter(|name| !folder.read(name).is_empty());
    let found = parts.flat_map(|name| folder.run(&format!("decrypt -k k {name}")).ok());
    assert_eq!(String::from_utf8(found.collect()).unwrap(), lines + "end");
}

#[test]
#[cfg(unix)]
fn a_rotation_while_a_piped_append_waits_for_the_lock_loses_no_line() {
    let folder = Folder::with(b"old");
    let held = fs::File::open(folder.path("c")).unwrap();
    held.lock().unwrap();
    let child = folder.spawn("append -k k c");
    std::thread::sleep(std::time::Duration::from_millis(300));
    fs::rename(folder.path("c"), folder.path("c.1")).unwrap();
    drop(held);
    feed(child, b"new").ok();
    assert_eq!(folder.run("decrypt -k k c").ok(), b"new");
}

#[test]
fn lines_are_held_while_the_file_cannot_be_written() {
    let folder = Folder::new();
    fs::create_dir(folder.path("logs")).unwrap();
    let mut child = folder.spawn("append -k k --commit-every 0 logs/c");
    send(&mut child, b"one\n");
    wait_until(|| folder.run("decrypt -k k logs/c").stdout == b"one\n");
    // No journal can be made while a folder has its name.
    fs::create_dir(folder.path("logs/c.bestiary-journal")).unwrap();
    send(&mut child, b"two\n");
    let mut warning = String::new();
    BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut warning).unwrap();
    assert!(warning.contains("the lines are held"), "{warning}");
    send(&mut child, b"three\n");
    fs::remove_dir(folder.path("logs/c.bestiary-journal")).unwrap();
    Ran::of(child).ok();
    assert_eq!(folder.run("decrypt -k k logs/c").ok(), b"one\ntwo\nthree\n");
}

#[test]
fn at_the_end_of_its_input_it_gives_up_in_time_and_says_what_is_lost() {
    let folder = Folder::with(b"old\n");
    fs::create_dir(folder.path("c.bestiary-journal")).unwrap();
    let ran = folder.feed("append -k k --commit-every inf --lock-timeout 0 c", b"new\n");
    ran.says(1, "4 bytes were read, and not appended");
}
