//! Files that the real programs made, from the folder that `BESTIARY_FOREIGN_FILES` names. Without it,
//! each test is reported as ignored. `testdata/README.md` says where they come from.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use bestiary::ErrorKind;
use bestiary_containers::{Container, Options};
use libtest_mimic::{Arguments, Trial};
use serde_json::Value;

fn extract(path: &Path, options: &Options, len: u64) -> bestiary::Result<Vec<u8>> {
    let mut plaintext = Vec::new();
    Container::open(File::open(path)?, options)?.copy_to(0..len, &mut plaintext)?;
    Ok(plaintext)
}

/// The serial number of the FAT file system in a volume. The rest of each volume has been wiped.
fn serial(path: &Path, options: &Options) -> bestiary::Result<u32> {
    Ok(u32::from_le_bytes(*extract(path, options, 43)?.last_chunk().unwrap()))
}

/// The files in `folder` whose names have `part` in them, of which there must be `count`.
fn named(folder: &Path, part: &str, count: usize) -> Vec<(String, PathBuf)> {
    let entries = folder.read_dir().unwrap().map(Result::unwrap);
    let all = entries.map(|entry| (entry.file_name().into_string().unwrap(), entry.path()));
    let found = Vec::from_iter(all.filter(|(name, _)| name.contains(part)));
    assert!(found.len() >= count);
    found
}

/// Opens every volume in XTS whose ciphers we have, so the folder may hold cryptsetup's whole set.
fn veracrypt(folder: &Path) {
    let words = |letters: &str, each| {
        Options::new()
            .passphrase(String::from_iter(letters.chars().flat_map(|c| vec![c; each])).as_bytes())
    };
    for (name, path) in named(folder, "-xts-", 13) {
        let options = match Vec::from_iter(name.split(['_', '-']))[..] {
            _ if name.contains("camellia") || name.contains("kuznyechik") => continue,
            ["tc" | "vc", ..] => words("a", 12),
            ["vcpim", _, pim, ..] => words("c", 20).pim(pim.parse().unwrap()),
            ["vck", _, "pw72", ..] => ["keyfile1", "keyfile2"]
                .iter()
                .try_fold(words("abcdef", 12), |options, name| options.keyfile(folder.join(name)))
                .unwrap(),
            _ => continue,
        };
        assert_eq!(serial(&path, &options).unwrap(), 0xdead_babe, "{name}");
        if name.ends_with("-hidden") {
            assert_eq!(serial(&path, &words("b", 12)).unwrap(), 0xcafe_babe, "{name}");
        }
    }
    for (_, path) in named(folder, "-lrw-twofish", 1) {
        let error = serial(&path, &words("a", 12)).unwrap_err();
        assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("LRW"));
    }
}

fn luks1(folder: &Path) {
    let options = Options::new().keyfile(folder.join("keyfile1")).unwrap();
    for (name, path) in named(folder, ".img", 2) {
        assert_eq!(serial(&path, &options).unwrap(), 0xdead_babe, "{name}");
    }
}

fn luks2(folder: &Path) {
    let counting = Vec::from_iter((1..).flat_map(|n| format!("{n}\n").into_bytes()).take(65536));
    for (name, header) in named(folder, ".hdr", 3) {
        let options =
            Options::new().passphrase(b"twofish-test").header(File::open(&header).unwrap());
        assert!(
            extract(&header.with_extension("data"), &options, u64::MAX).unwrap() == counting,
            "{name}"
        );
    }
}

fn psafe3(folder: &Path) {
    let entries = |name: &str| -> Vec<Value> {
        let json = extract(
            &folder.join(format!("{name}.psafe3")),
            &Options::new().passphrase(b"bogus12345"),
            u64::MAX,
        );
        serde_json::from_slice(&json.unwrap()).unwrap()
    };
    assert_eq!(
        ["simple", "passwordPolicyTest", "unknown-record-prop-1"].map(|name| entries(name).len()),
        [9, 4, 1]
    );
    let first = &entries("simple")[0];
    assert_eq!([&first["title"], &first["username"]], ["Test eight", "user8"]);
}

fn main() -> std::process::ExitCode {
    let archives = std::env::var_os("BESTIARY_FOREIGN_FILES").map(PathBuf::from);
    let checks = [
        ("veracrypt", veracrypt as fn(&Path)),
        ("luks1", luks1),
        ("luks2", luks2),
        ("psafe3", psafe3),
    ];
    let trial = |(name, check): (&'static str, fn(&Path))| {
        let archive = archives.as_ref().map(|folder| folder.join(format!("{name}.tar.xz")));
        let is_ignored = archive.is_none();
        let run = move || {
            let (archive, folder) =
                (archive.ok_or("BESTIARY_FOREIGN_FILES is not set")?, tempfile::tempdir()?);
            assert!(
                Command::new("tar")
                    .arg("-xf")
                    .arg(archive)
                    .arg("-C")
                    .arg(folder.path())
                    .status()?
                    .success()
            );
            check(folder.path());
            Ok(())
        };
        Trial::test(name, run).with_ignored_flag(is_ignored)
    };
    libtest_mimic::run(&Arguments::from_args(), checks.map(trial).into()).exit_code()
}
