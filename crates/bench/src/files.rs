//! Whole commands on a cached 1 GiB file, against gpg and age.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use bestiary_bench::QEMU_IMG;

use crate::race::message;
use crate::report::{Section, first_line, machine, ratio};

const GIB: f64 = (1u64 << 30) as f64;

/// Runs a shell command in `folder`, which must succeed, and returns its time in seconds.
fn shell(folder: &Path, binary: &Path, script: &str) -> f64 {
    let (mut command, start) = (Command::new("sh"), Instant::now());
    command.args(["-c", script]).current_dir(folder).env("B", binary).env("GNUPGHOME", folder);
    let output = command.stdin(Stdio::null()).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    start.elapsed().as_secs_f64()
}

/// An older age is much slower, and would flatter us.
fn check_age(version: &str) {
    let numbers = version.trim_start_matches('v').split('.').map_while(|part| part.parse().ok());
    assert!(
        Vec::<u32>::from_iter(numbers) >= vec![1, 4],
        "age {version} is on PATH, and 1.4 is needed"
    );
}

pub fn run() -> Section {
    let age = first_line("age", "--version");
    check_age(&age);
    let (binary, folder) = (bestiary_bench::build_command(), tempfile::tempdir().unwrap());
    let sh = |script: &str| shell(folder.path(), &binary, script);
    let (mut plain, piece) =
        (File::create(folder.path().join("plain")).unwrap(), message(64 << 20));
    (0..16).for_each(|_| plain.write_all(&piece).unwrap());
    // The cheapest passphrase hashing that gpg offers, so that only its cipher is timed.
    let gpg =
        "gpg --batch --yes --no-symkey-cache --pinentry-mode loopback --passphrase x --s2k-mode 1";
    sh(&format!(
        "$B keygen -o key && age-keygen -o id && age-keygen -y id > recipient && $B encrypt -k key -o sealed plain &&
         age -R recipient -o plain.age plain &&
         {gpg} -c --cipher-algo TWOFISH -z0 -o plain.gpg plain && sync"
    ));

    // Any bytes serve as a disk's ciphertext, so only the headers are made.
    for (mode, iv) in [("xts", "plain64"), ("cbc", "essiv,ivgen-hash-alg=sha256")] {
        sh(&format!(
            "{QEMU_IMG}; printf x > pass && qemu_img create -q --object secret,id=pass,file=pass -f luks \
             -o key-secret=pass,iter-time=1,cipher-alg=twofish-256,cipher-mode={mode},ivgen-alg={iv} {mode} 1M"
        ));
    }

    let extract =
        |header: &str| format!("$B extract --keyfile pass --header {header} -o /dev/null plain");
    let encrypt = |options: &str| format!("$B encrypt -k key {options} -o /dev/null plain");
    let raw = |algorithm: &str, key_len: usize, nonce_len: usize| {
        let (key, nonce) = ("5a".repeat(key_len), "00".repeat(nonce_len));
        format!("$B raw encrypt --alg {algorithm} --key {key} --nonce {nonce} -o /dev/null plain")
    };
    let piped = |input: &str, command: &str| format!("cat {input} | {command} | cat > /dev/null");
    let commands = [
        ("bestiary encrypt", encrypt("")),
        ("bestiary encrypt --threads 1", encrypt("--threads 1")),
        ("bestiary decrypt", "$B decrypt -k key -o /dev/null sealed".into()),
        (
            "bestiary decrypt --threads 1",
            "$B decrypt -k key --threads 1 -o /dev/null sealed".into(),
        ),
        (
            "bestiary encrypt --threads 1, AVX2",
            format!("BESTIARY_BACKEND=avx2 {}", encrypt("--threads 1")),
        ),
        ("bestiary encrypt -o FILE", "$B encrypt -k key -o out plain".into()),
        ("bestiary decrypt -o FILE", "$B decrypt -k key -o out sealed".into()),
        ("bestiary encrypt, between pipes", piped("plain", "$B encrypt -k key")),
        ("bestiary decrypt, between pipes", piped("sealed", "$B decrypt -k key")),
        ("bestiary encrypt -c pi", encrypt("-c pi")),
        ("bestiary encrypt -c phelix", encrypt("-c phelix")),
        ("bestiary encrypt -c scream", encrypt("-c scream")),
        ("bestiary encrypt -c py", encrypt("-c py")),
        ("bestiary raw encrypt --alg twofish-xts", raw("twofish-xts", 64, 16)),
        ("bestiary raw encrypt --alg twofish-gcm", raw("twofish-gcm", 32, 12)),
        (
            "bestiary raw decrypt, XTS in sectors",
            raw("twofish-xts --sector-size 512", 64, 16).replace("encrypt", "decrypt"),
        ),
        ("bestiary extract, LUKS in XTS", extract("xts")),
        ("bestiary raw decrypt, CBC", raw("twofish-cbc", 32, 16).replace("encrypt", "decrypt")),
        ("bestiary extract, LUKS in CBC", extract("cbc")),
        ("age", "age -R recipient -o /dev/null plain".into()),
        ("age -d", "age -d -i id -o /dev/null plain.age".into()),
        ("age -o FILE", "age -R recipient -o out plain".into()),
        ("age -d -o FILE", "age -d -i id -o out plain.age".into()),
        ("age, between pipes", piped("plain", "age -R recipient")),
        ("age -d, between pipes", piped("plain.age", "age -d -i id")),
        (
            "gpg -c --cipher-algo TWOFISH -z0",
            format!("{gpg} -c --cipher-algo TWOFISH -z0 -o /dev/null plain"),
        ),
        ("gpg -d", format!("{gpg} -d -o /dev/null plain.gpg")),
    ];
    let mut best = vec![f64::INFINITY; commands.len()];
    for _ in 0..12 {
        for ((_, script), best) in commands.iter().zip(&mut best) {
            // A virtual machine takes back memory that has lain free, and is slow to hand it out again. So
            // a command that fills the page cache gets a second run, in what its first has just freed.
            for _ in 0..if script.contains("-o out") { 2 } else { 1 } {
                *best = best.min(sh(script));
                // Nobody is charged for freeing the last output, or for writing it back.
                sh("rm -f out && sync --file-system .");
            }
        }
    }
    let time = |name: &str| best[commands.iter().position(|command| command.0 == name).unwrap()];
    let faster = |ours: &str, theirs: &str| {
        vec![format!("`{ours}` ÷ `{theirs}`"), ratio(time(theirs), time(ours))]
    };

    let peak = |what: &str, script: &str| {
        sh(&script.replace("$B", "/usr/bin/time -a -o peaks -f %M $B"));
        let peaks = std::fs::read_to_string(folder.path().join("peaks")).unwrap();
        let mib = peaks.lines().map(|kib| kib.parse::<f64>().unwrap() / 1024.0).fold(0.0, f64::max);
        sh("rm peaks");
        vec![format!("Peak memory in MiB, {what}"), format!("{mib:.1}")]
    };
    let summary = [
        faster("bestiary encrypt", "age"),
        faster("bestiary decrypt", "age -d"),
        faster("bestiary encrypt -o FILE", "age -o FILE"),
        faster("bestiary decrypt -o FILE", "age -d -o FILE"),
        faster("bestiary encrypt, between pipes", "age, between pipes"),
        faster("bestiary decrypt, between pipes", "age -d, between pipes"),
        faster("bestiary encrypt --threads 1, AVX2", "age"),
        faster("bestiary encrypt", "gpg -c --cipher-algo TWOFISH -z0"),
        faster("bestiary decrypt", "gpg -d"),
        faster("bestiary extract, LUKS in XTS", "bestiary raw decrypt, XTS in sectors"),
        faster("bestiary extract, LUKS in CBC", "bestiary raw decrypt, CBC"),
        peak("extracting 1 GiB", &extract("xts")),
        peak(
            "1 GiB file, either way",
            "$B encrypt -k key -o out plain && $B decrypt -k key --force -o out sealed",
        ),
        peak(
            "10 GiB pipe, either way",
            "head -c 10G /dev/zero | $B encrypt -k key | $B decrypt -k key -o /dev/null",
        ),
    ];
    sh("gpgconf --kill all");

    let mut section = Section::default();
    section.paragraph(format!(
        "{}. Peers: {}, age {age}.",
        machine(),
        first_line("gpg", "--version")
    ));
    let row = |((name, _), time): (&(&str, String), f64)| {
        vec![format!("`{name}`"), format!("{time:.2}"), format!("{:.0}", GIB / time / 1e6)]
    };
    section.table(&["1 GiB", "Seconds", "MB/s"], commands.iter().zip(best).map(row));
    section.table(&["Ratio of speeds, and memory", "Measured"], summary);
    section
}
