//! Prompts, progress and what must not reach a terminal.

use std::io::Read;

use pty_process::blocking::{self, Pty};
use rustix::termios::{LocalModes, tcgetattr};

use super::*;

/// A command whose controlling terminal, standard output and standard error are a pseudo-terminal.
struct Session {
    pty: Pty,
    child: Child,
    screen: String,
}

impl Session {
    fn start(folder: &Folder, line: &str) -> Self {
        let (pty, pts) = blocking::open().unwrap();
        pty.resize(pty_process::Size::new(24, 100)).unwrap();
        let command = blocking::Command::new(BINARY)
            .args(line.split_whitespace())
            .current_dir(folder.0.path());
        Self {
            pty,
            child: command.stdin(Stdio::piped()).spawn(pts).unwrap(),
            screen: String::new(),
        }
    }

    /// Returns false when the command has let go of the terminal.
    fn watch(&mut self) -> bool {
        let mut bytes = [0; 4096];
        let read = self.pty.read(&mut bytes).unwrap_or(0);
        self.screen += &String::from_utf8_lossy(&bytes[..read]);
        read > 0
    }

    fn wait_for(&mut self, words: &str) {
        while !self.screen.contains(words) {
            assert!(self.watch(), "no {words:?} in {:?}", self.screen);
        }
    }

    fn echoes(&self) -> bool {
        tcgetattr(&self.pty).unwrap().local_modes.contains(LocalModes::ECHO)
    }

    fn answer(mut self, prompt: &str, keys: &[u8]) -> Self {
        self.wait_for(prompt);
        wait_until(|| !self.echoes());
        self.pty.write_all(keys).unwrap();
        self
    }

    fn finish(mut self, input: &[u8]) -> Ran {
        drop(self.child.stdin.take().unwrap().write_all(input));
        while self.watch() {}
        assert!(self.echoes());
        Ran { code: self.child.wait().unwrap().code(), stdout: Vec::new(), stderr: self.screen }
    }
}

#[test]
fn a_passphrase_comes_from_the_terminal_while_data_comes_on_standard_input() {
    let folder = Folder::new();
    let encrypt =
        |first: &[u8]| Session::start(&folder, "encrypt -p -o c").answer("Passphrase: ", first);
    encrypt(b"one\n").answer("again: ", b"two\n").finish(b"data").says(1, "do not match");
    encrypt(b"\n").finish(b"data").says(2, "empty");
    encrypt(b"caf\xe9 au lait\n").finish(b"data").says(2, "not Unicode");
    assert_eq!(encrypt(b"half\x03").finish(b"data").code, None);
    assert_eq!(folder.names(), "k");

    let ran = encrypt(" caf\u{e9} \n".as_bytes())
        .answer("again: ", " cafe\u{301} \n".as_bytes())
        .finish(b"data");
    assert!(ran.code == Some(0) && !ran.stderr.contains("caf"), "{ran:?}");
    let ran = Session::start(&folder, "decrypt -p")
        .answer("Passphrase: ", " caf\u{e9} \n".as_bytes())
        .finish(&folder.read("c"));
    assert!(!ran.stderr.contains("again"));
    ran.says(0, "data");
}

#[test]
fn a_signal_at_the_prompt_restores_the_echo() {
    let folder = Folder::new();
    for fatal in [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT, Signal::ALARM, Signal::USR1]
    {
        let session = Session::start(&folder, "encrypt -p -o c").answer("Passphrase: ", b"half");
        signal(&session.child, fatal);
        assert_eq!(session.finish(b"").code, None);
    }
}

#[test]
fn ciphertext_is_not_written_to_a_terminal() {
    let folder = Folder::with(b"x");
    let raw = "--alg tpy --key 00 --nonce 00";
    for line in [
        "encrypt -k k p",
        "encrypt -k k -o /dev/tty p",
        &format!("raw encrypt {raw} p"),
        &format!("raw keystream {raw} --length 9"),
    ] {
        Session::start(&folder, line).finish(b"").says(2, "not written to a terminal");
    }
}

#[test]
fn long_work_shows_its_rate_and_the_time_left() {
    let folder = Folder::new();
    fs::File::create(folder.path("sparse")).unwrap().set_len(1 << 40).unwrap();
    let mut session = Session::start(&folder, "encrypt -k k --threads 1 -o /dev/null sparse");
    session.wait_for(" left");
    assert!(
        session.screen.contains("of 1.00 TiB") && session.screen.contains("B/s"),
        "{}",
        session.screen
    );
    signal(&session.child, Signal::INT);
    session.finish(b"");

    // Without a terminal, however long it takes, it shows nothing.
    folder.shell("{ head -c 99999 sparse; sleep 1; head -c 99999 sparse; } | bestiary encrypt -k k -o /dev/null").ok();
}
