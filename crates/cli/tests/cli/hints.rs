//! Each cause of failure that has a hint.

use super::*;

#[test]
fn each_cause_has_its_hint() {
    let folder = Folder::with(b"odd");
    let said = folder.run("keygen --age -o id").stderr;
    folder.write("recipient", said.split_whitespace().last().unwrap());
    folder.write("words", "words");
    folder.write("binary", [0xff; 32]);
    folder.write("rootless", &folder.read("c")[..4200]);
    folder.run("encrypt --passphrase-file words -i id -o two p").ok();
    folder.run("encrypt -k k --context name -o named p").ok();

    for (line, code, hint) in [
        ("decrypt -i id c", 3, "give it with -k FILE"),
        ("decrypt -k k two", 3, "use -p to type it"),
        ("decrypt -k k two", 3, "give it with -i FILE"),
        ("decrypt -k k named", 3, "--context TEXT"),
        ("decrypt --passphrase-file words --max-argon2-passes 1 two", 1, "raise --max-argon2"),
        ("decrypt -k id c", 2, "give it with -i"),
        ("encrypt -k recipient p", 2, "give it with -R"),
        ("raw encrypt --alg twofish-ecb --key-file binary p", 2, "`xxd -p`"),
        ("raw encrypt --alg twofish-ecb --key-file k p", 2, "use --padding"),
        ("verify -k k rootless", 4, "without its root"),
        ("reencrypt -i id two", 2, "use --drop-slots"),
    ] {
        let ran = folder.run(line);
        let mut hints = ran.stderr.lines().filter(|line| line.starts_with("bestiary: hint: "));
        assert!(ran.code == Some(code) && hints.any(|line| line.contains(hint)), "{line}: {ran:?}");
    }
}

#[test]
fn words_in_a_message_bring_no_hint() {
    let folder = Folder::new();
    let ran = Ran::of(
        folder
            .piped(BINARY)
            .args(["raw", "digest", "--key", "00", "--alg", "has a context"])
            .spawn()
            .unwrap(),
    );
    assert!(ran.stderr.contains("no algorithm") && !ran.stderr.contains("--context"), "{ran:?}");
}
