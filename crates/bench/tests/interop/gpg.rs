//! `extract`, on what `gpg` encrypts.

use crate::shell::Shell;

#[test]
fn a_message_is_named_and_not_taken_for_a_volume() {
    let shell = Shell::new();
    shell.write("original", bestiary_testkit::pattern(100_000));
    // With a fixed count and no cache, gpg has no use for an agent, and it may not start one.
    let gpg = "gpg --batch --no-autostart --no-symkey-cache --s2k-count 65536 --pinentry-mode loopback \
               --passphrase twofish --yes -c --cipher-algo TWOFISH -o message.gpg";
    for input in ["-z 0 original", "-z 0 < original", "original"] {
        shell.run(&format!("{gpg} {input}"));
        let refused = shell.attempt("P=twofish bestiary extract --passphrase-env P message.gpg");
        let said = String::from_utf8_lossy(&refused.stderr);
        assert!(refused.status.code() == Some(4) && said.contains("gpg --decrypt"), "{said}");
    }
}
