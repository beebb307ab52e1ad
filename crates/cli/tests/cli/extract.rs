//! `extract`, on the samples in `testdata/containers`.

use bestiary_testkit::testdata;

use super::*;

const LUKS: &str = "--header luks2-xts4096.hdr luks2-xts4096.data";

fn samples() -> Folder {
    let folder = Folder::new();
    for entry in fs::read_dir(testdata("containers")).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), folder.0.path().join(entry.file_name())).unwrap();
    }
    folder.write("pass", "twofish-test\n");
    folder
}

fn counting() -> Vec<u8> {
    (1..9999).flat_map(|n| format!("{n}\n").into_bytes()).take(16384).collect()
}

#[test]
fn a_luks2_disk_with_large_sectors() {
    let folder = samples();
    let run = |flags: &str| folder.run(&format!("extract {flags} {LUKS}"));
    assert_eq!(run("--passphrase-file pass").says(0, "nothing authenticates"), counting());
    assert_eq!(run("--passphrase-file pass --range 4090:10").says(0, ""), counting()[4090..4100]);
    assert_eq!(run("--passphrase-file pass --range 1M:").says(0, ""), b"");
    // A key file counts whole, so this one has a line ending too many.
    run("--keyfile pass").says(3, "tried slot 0 (PBKDF2 with sha256, 1000 iterations)");
    folder.write("exact", "twofish-test");
    run("--keyfile pass --keyfile exact -o disk").says(0, "");
    assert_eq!(folder.read("disk"), counting());

    std::fs::create_dir(folder.path("keys")).unwrap();
    folder.write("keys/exact", "twofish-test");
    folder.write("keys/large", vec![0; 9 << 20]);
    assert_eq!(run("--keyfile keys").says(0, ""), counting());
    run("--keyfile keys/large").says(1, "at most 8 MiB");
    run("--keyfile keys -o keys/disk").says(2, "would change that key");

    let info = run("--info").text();
    assert!(
        ["LUKS2", "twofish-xts-plain64", "4096", "16384 bytes"]
            .iter()
            .all(|word| info.contains(word))
    );
    assert!(run("--info --passphrase-file pass").text().contains("opened by:"));
}

#[test]
fn a_separate_header_is_not_applied_to_a_whole_disk() {
    let folder = samples();
    let mut mbr = folder.read("luks2-xts4096.data");
    let mut gpt = mbr.clone();
    mbr[446..512].fill(0);
    mbr[450] = 0x83;
    mbr[510..512].copy_from_slice(b"\x55\xaa");
    gpt[512..520].copy_from_slice(b"EFI PART");
    for (disk, code) in [(mbr, 2), (gpt, 4)] {
        folder.write("luks2-xts4096.data", disk);
        folder.run(&format!("extract --passphrase-file pass {LUKS}")).says(code, "partition table");
    }
}

#[test]
fn a_passphrase_file_as_people_save_it() {
    let folder = samples();
    let utf16 =
        Vec::from_iter("\u{feff}twofish-test\r\n".encode_utf16().flat_map(u16::to_le_bytes));
    for saved in [&b"twofish-test"[..], b"\xef\xbb\xbftwofish-test\r\n", &utf16] {
        folder.write("saved", saved);
        let outputs = ["cbc", "cfb", "ctr"].map(|mode| {
            folder
                .run(&format!("extract --passphrase-file saved mcrypt-{mode}.nc"))
                .says(0, "checksum holds")
        });
        assert!(outputs[0].len() > 50 && outputs.iter().all(|output| *output == outputs[0]));
    }
}

#[test]
fn refusals_release_nothing_and_spare_every_file() {
    let folder = samples();
    let mut altered = folder.read("mcrypt-ctr.nc");
    altered[90] ^= 1;
    folder.write("altered", altered);
    folder.write("short", &folder.read("mcrypt-cbc.nc")[..160]);
    folder.run("encrypt -k k -o ours pass").ok();
    let before = folder.names();
    for (flags, code, words) in [
        ("altered", 3, "cannot tell that from damage"),
        ("-o out short", 4, "cut short"),
        ("ours", 4, "`bestiary decrypt`"),
        ("k", 4, "not a LUKS, VeraCrypt"),
        ("--pim 5 altered", 2, "has no PIM"),
        ("--format psafe3 altered", 4, "Password Safe"),
        ("luks2-xts4096.hdr", 2, "detached"),
        ("-", 2, "not a pipe"),
        ("--force -o pass altered", 2, "never overwritten"),
        ("--force -o altered altered", 2, "the input too"),
        (&format!("--force -o luks2-xts4096.hdr {LUKS}"), 2, "never overwritten"),
    ] {
        assert_eq!(
            folder.run(&format!("extract --passphrase-file pass {flags}")).says(code, words),
            b""
        );
    }
    folder.run("extract altered").says(2, "use -p");
    assert_eq!(folder.names(), before);
}

#[test]
fn our_own_commands_name_the_format_and_what_opens_it() {
    let folder = samples();
    folder.write("luks1", b"LUKS\xba\xbe\0\x01twofish");
    folder.write("safe", b"PWS3 and a salt");
    folder.write("kdbx", b"\x03\xd9\xa2\x9a\x67\xfb\x4b\xb5\x01\0\x04\0");
    folder.write("gpg", b"\x8c\x0d\x04\x0a\x03\x02 and a salt");
    for (name, format, command) in [
        ("luks1", "LUKS1", "bestiary extract"),
        ("luks2-xts4096.hdr", "LUKS2", "bestiary extract"),
        ("safe", "Password Safe 3", "bestiary extract"),
        ("mcrypt-cbc.nc", "mcrypt", "bestiary extract"),
        ("luks2-xts4096.data", "VeraCrypt", "bestiary extract"),
        ("kdbx", "KDBX 4", "keepassxc-cli"),
        ("gpg", "OpenPGP", "gpg --decrypt"),
    ] {
        for line in [format!("decrypt -k k {name}"), format!("inspect {name}")] {
            let ran = folder.run(&line);
            assert!(ran.stderr.contains(format), "{}", ran.stderr);
            ran.says(4, command);
        }
    }
}
