//! Runs shell commands, the migration page's among them, in a temporary folder.

use std::path::PathBuf;
use std::process::{Command, Output};
use std::sync::LazyLock;
use std::{env, fs};

use tempfile::TempDir;

static BESTIARY: LazyLock<PathBuf> = LazyLock::new(bestiary_bench::build_command);

/// The `sh` blocks under one heading of the migration page, so that what is printed is what is run.
pub fn recipes<const N: usize>(heading: &str) -> [&'static str; N] {
    let page = include_str!("../../../../docs/migration.md");
    let section = page.split("\n## ").find(|section| section.lines().next() == Some(heading));
    let blocks = section.expect("the page has the heading").split("```sh\n").skip(1);
    let blocks: Vec<_> = blocks.map(|block| block.split_once("```").unwrap().0).collect();
    blocks.try_into().expect("the test knows every block of the section")
}

/// A folder to work in, which is also GnuPG's home. The freshly built `bestiary` is on the path.
pub struct Shell(TempDir);

impl Shell {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    /// Runs `script` up to its first failing command.
    pub fn attempt(&self, script: &str) -> Output {
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = BESTIARY.parent().map(PathBuf::from).into_iter();
        Command::new("bash")
            .args(["-euo", "pipefail", "-c", script])
            .current_dir(self.0.path())
            .env("PATH", env::join_paths(path.chain(env::split_paths(&inherited))).unwrap())
            .env("GNUPGHOME", self.0.path())
            .env("LC_ALL", "C")
            .output()
            .expect("bash is installed")
    }

    /// Runs `script`, which must succeed, and returns its standard output.
    #[track_caller]
    pub fn run(&self, script: &str) -> Vec<u8> {
        let output = self.attempt(script);
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{}\n{script}\n{errors}", output.status);
        output.stdout
    }
}
