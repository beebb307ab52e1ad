//! Files that the real programs made, from the folder that `BESTIARY_FOREIGN_FILES` names. Without it,
//! each test is reported as ignored. `testdata/README.md` says where they come from.

use std::fs::{self, File};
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

fn words(letters: &str, each: usize) -> Options {
    let text = String::from_iter(letters.chars().flat_map(|letter| vec![letter; each]));
    Options::new().passphrase(text.as_bytes())
}

/// Checks each volume by what its name says, so the folder may hold cryptsetup's whole set.
fn volumes(folder: &Path, part: &str, count: usize) {
    let with_keyfiles = |options: Options| {
        let names = ["keyfile1", "keyfile2"].iter();
        names.fold(options, |options, name| options.keyfile(folder.join(name)).unwrap())
    };
    for (name, path) in named(folder, part, count) {
        let options = match Vec::from_iter(name.split(['_', '-']))[..] {
            ["tc" | "vc", ..] => words("a", 12),
            ["vcpim", _, "sha256", ..] => words("a", 12).pim(1234),
            ["vcpim", _, pim, ..] => words("c", 20).pim(pim.parse().unwrap()),
            ["vck", _, "pw72", ..] => with_keyfiles(words("abcdef", 12)),
            ["vck", _, "nopw", ..] => with_keyfiles(Options::new()),
            ["tck" | "vck", ..] => with_keyfiles(words("a", 12)),
            _ => continue,
        };
        let (ciphers, is_hidden) = (name.trim_end_matches("-hidden"), name.ends_with("-hidden"));
        let hidden = is_hidden.then(|| (words("b", 12), 0xcafe_babe));
        for (options, expected) in [(options, 0xdead_babe)].into_iter().chain(hidden) {
            match ciphers.split_once("-cbc-").map(|(_, ciphers)| ciphers) {
                None | Some("aes" | "serpent" | "twofish") => {
                    let start = extract(&path, &options, 43).expect(&name);
                    assert_eq!(start[39..], u32::to_le_bytes(expected), "{name}");
                    // In CBC only the first block shows a wrong IV. A boot sector starts with a jump.
                    assert_eq!([start[0], start[2]], [0xeb, 0x90], "{name}");
                }
                Some(ciphers) => {
                    let error = serial(&path, &options).unwrap_err();
                    let named = format!("{} in cbc", ciphers.replace("des3_ede", "triple des"));
                    assert!(error.to_string().to_lowercase().contains(&named), "{name}: {error}");
                    assert_eq!(error.kind(), ErrorKind::Unsupported);
                }
            }
        }
    }
}

fn veracrypt(folder: &Path) {
    volumes(folder, "-lrw-", 1);
    volumes(folder, "-xts-", 13);
    veracrypt_out_of_place(folder);

    let keyfiles = folder.join("keys");
    fs::create_dir_all(keyfiles.join("subfolder")).unwrap();
    for name in ["keyfile1", "keyfile2"] {
        fs::copy(folder.join(name), keyfiles.join(name)).unwrap();
        fs::copy(folder.join(name), keyfiles.join("subfolder").join(name)).unwrap();
    }
    fs::write(keyfiles.join(".DS_Store"), "litter").unwrap();
    let options = words("abcdef", 12).keyfile(keyfiles).unwrap();
    assert_eq!(serial(&folder.join("vck_1_pw72-sha512-xts-aes"), &options).unwrap(), 0xdead_babe);
}

/// A disk with an MBR, whose one partition starts at `start` and holds `volume`.
fn whole_disk(start: usize, volume: &[u8]) -> Vec<u8> {
    let mut disk = vec![0; start];
    disk[450] = 7;
    disk[454..458].copy_from_slice(&(start as u32 / 512).to_le_bytes());
    disk[458..462].copy_from_slice(&(volume.len() as u32 / 512).to_le_bytes());
    disk[510..512].copy_from_slice(b"\x55\xaa");
    [&disk, volume].concat()
}

/// A backup or a separate header opens its own volume, and nothing else.
fn veracrypt_out_of_place(folder: &Path) {
    let read = |name| fs::read(folder.join(name)).unwrap();
    let (volume, path) = (&read("tc_5-sha512-xts-twofish"), folder.join("made"));
    let outcome = |bytes: &[u8], options: &Options| {
        fs::write(&path, bytes).unwrap();
        serial(&path, options).map_err(|error| error.to_string())
    };
    let options = Options::new().passphrase(&[b'a'; 12]);
    let headless = [&[0; 512], &volume[512..]].concat();
    assert_eq!(outcome(&headless, &options), Ok(0xdead_babe));
    let (hidden, words) = (read("tc_5-sha512-xts-serpent-twofish-aes-hidden"), [b'b'; 12]);
    let backups_alone = [&vec![0; 131072], &hidden[131072..]].concat();
    assert_eq!(outcome(&backups_alone, &Options::new().passphrase(&words)), Ok(0xcafe_babe));
    let initialised = [&whole_disk(512, &[]), &volume[512..]].concat();
    assert_eq!(outcome(&initialised, &options), Ok(0xdead_babe));
    let shifted = [vec![0; 512], volume.clone()].concat();
    assert!(outcome(&shifted, &options).unwrap_err().contains("does not start where"));
    assert_eq!(outcome(&shifted, &options.clone().offset(512)), Ok(0xdead_babe));
    for disk in [whole_disk(1 << 20, volume), whole_disk(65536, volume)] {
        assert!(outcome(&disk, &options).unwrap_err().contains("is a whole disk"));
        assert_eq!(outcome(&disk, &options.clone().partition(1)), Ok(0xdead_babe));
    }

    // An old hidden header is found from the end, so random bytes in front would pass for the volume. This
    // puts an outer one there, which is the same but for its size.
    let old = read("tc_3-ripemd160-xts-twofish");
    let old = [&old[..], &old[..1536]].concat();
    let mut disk = whole_disk(1024, &old);
    disk[..440].copy_from_slice(&old[600..1040]);
    assert!(outcome(&disk, &options).unwrap_err().contains("is a whole disk"));
    for wrong in [0, 1536] {
        let refusal = outcome(&disk, &options.clone().offset(wrong)).unwrap_err();
        assert!(refusal.contains("does not start"));
    }

    let with_header = options.header(volume[..131072].to_vec());
    assert_eq!(outcome(volume, &with_header), Ok(0xdead_babe));
    assert_eq!(outcome(&headless, &with_header), Ok(0xdead_babe));
    assert!(
        outcome(&whole_disk(512, volume), &with_header).unwrap_err().contains("partition table")
    );
    for moved in [shifted, [&volume[1024..2048], &volume[..]].concat()] {
        assert!(outcome(&moved, &with_header).unwrap_err().contains("does not start where"));
    }
    let other = read("tc_4-sha512-xts-aes-twofish");
    assert!(outcome(&other, &with_header).unwrap_err().contains("header of its own"));
}

fn luks1(folder: &Path) {
    let (options, disks) =
        (Options::new().keyfile(folder.join("keyfile1")).unwrap(), named(folder, ".img", 2));
    // The whole set has one volume whose IVs need a hash that we lack, and it is refused by name.
    for (name, path) in disks.iter().filter(|(name, _)| !name.contains("wp256")) {
        assert_eq!(serial(path, &options).unwrap(), 0xdead_babe, "{name}");
    }
    let with_header = options.header(File::open(&disks[0].1).unwrap());
    assert_eq!(serial(&disks[0].1, &with_header).unwrap(), 0xdead_babe);
    assert!(serial(&disks[1].1, &with_header).unwrap_err().to_string().contains("of its own"));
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
        ("truecrypt-cbc", |folder| volumes(folder, "-cbc-", 1)),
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
