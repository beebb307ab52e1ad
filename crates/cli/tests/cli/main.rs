//! The real binary, driven as a user would.

mod everyday;
mod extract;
mod help;
mod hints;
mod kit;
mod study;
mod trust;
// These need a Unix shell, its signals or its terminals.
#[cfg(unix)]
mod changes;
#[cfg(unix)]
mod columns;
mod damage;
#[cfg(unix)]
mod folders;
#[cfg(unix)]
mod following;
#[cfg(unix)]
mod guide;
#[cfg(unix)]
mod habits;
#[cfg(unix)]
mod locks;
#[cfg(unix)]
mod outputs;
#[cfg(unix)]
mod raw;
#[cfg(unix)]
mod streams;
#[cfg(unix)]
mod terminal;
#[cfg(unix)]
mod unix;

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use bestiary_testkit::pattern;
#[cfg(unix)]
use unix::*;

const BINARY: &str = env!("CARGO_BIN_EXE_bestiary");
const DATA: usize = 65536;

/// An empty folder with a key file `k` in it.
struct Folder(tempfile::TempDir);

/// How a command ended.
#[derive(Debug)]
struct Ran {
    code: Option<i32>,
    stdout: Vec<u8>,
    stderr: String,
}

impl Ran {
    fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        Self {
            code: output.status.code(),
            stdout: output.stdout,
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// The output of a success with nothing to say.
    #[track_caller]
    fn ok(self) -> Vec<u8> {
        assert_eq!((self.code, &*self.stderr), (Some(0), ""));
        self.stdout
    }

    #[track_caller]
    fn text(self) -> String {
        String::from_utf8(self.ok()).unwrap()
    }

    /// The output of a command that ended with `code` and said `words`.
    #[track_caller]
    fn says(self, code: i32, words: &str) -> Vec<u8> {
        assert!(
            self.code == Some(code) && self.stderr.contains(words),
            "{:?} {}",
            self.code,
            self.stderr
        );
        self.stdout
    }
}

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.run("keygen -o k").ok();
        folder
    }

    /// With `plaintext` as the file `p`, and encrypted as `c`.
    fn with(plaintext: &[u8]) -> Self {
        let folder = Self::new();
        folder.write("p", plaintext);
        folder.run("encrypt -k k -o c p").ok();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn names(&self) -> String {
        let mut names: Vec<String> = fs::read_dir(&self.0)
            .unwrap()
            .map(|e| e.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names.join(" ")
    }

    fn piped(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    fn spawn(&self, line: &str) -> Child {
        self.piped(BINARY).args(line.split_whitespace()).spawn().unwrap()
    }

    fn run(&self, line: &str) -> Ran {
        Ran::of(self.spawn(line))
    }

    fn feed(&self, line: &str, input: &[u8]) -> Ran {
        feed(self.spawn(line), input)
    }
}

fn feed(mut child: Child, input: &[u8]) -> Ran {
    let mut stdin = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        // The command may rightly stop reading early.
        scope.spawn(move || drop(stdin.write_all(input)));
        Ran::of(child)
    })
}
