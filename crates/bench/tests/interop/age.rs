//! Identities and recipients pass between `age` and `bestiary`. The encrypted files do not.

use bestiary_testkit::pattern;

use crate::shell::Shell;

const LEN: usize = 70_000;

fn with_message() -> Shell {
    let shell = Shell::new();
    shell.write("message", pattern(LEN));
    shell
}

#[test]
fn identities_from_age_keygen_work_with_bestiary() {
    let shell = with_message();
    shell.run("for name in first second stranger; do age-keygen -o $name; done");
    shell.run("age-keygen -y second > recipients");
    shell.run(r#"bestiary encrypt -r "$(age-keygen -y first)" -R recipients -o sealed message"#);
    for identity in ["first", "second"] {
        assert!(shell.run(&format!("bestiary decrypt -i {identity} sealed")) == pattern(LEN));
    }
    assert_eq!(shell.attempt("bestiary decrypt -i stranger sealed").status.code(), Some(3));
}

#[test]
fn our_identities_work_with_age() {
    let shell = with_message();
    shell.run("bestiary keygen --age -o identity");
    shell.run("sed -n 's/^# public key: //p' identity > recipient");
    assert_eq!(shell.run("age-keygen -y identity"), shell.read("recipient"));
    shell.run("age -R recipient -o sealed message");
    assert!(shell.run("age --decrypt -i identity sealed") == pattern(LEN));
}
