//! Runs the work under Valgrind with keys and data marked undefined, so that any branch or address
//! that depends on them is an error.

use std::path::Path;
use std::process::Command;

use crabgrind::memcheck::{MemState, mark_memory};
use crabgrind::valgrind::count_errors;

use crate::claims::{self, SECRET, SECRET_LEN};

/// The argument that makes this program the one that Valgrind watches.
pub const ROLE: &str = "--under-valgrind";

/// Returns whether every verdict was the expected one.
pub fn check(backend: &str) -> bool {
    let log = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("valgrind-{backend}.log"));
    let passed = Command::new("valgrind")
        .args(["--error-limit=no", &format!("--log-file={}", log.display())])
        .arg(std::env::current_exe().unwrap())
        .arg(ROLE)
        .env("BESTIARY_BACKEND", backend)
        .status()
        .expect("Valgrind is installed")
        .success();
    let outcome = if passed { "as claimed" } else { "FAILED" };
    println!("{backend}: {outcome}; Valgrind's report is in {}", log.display());
    passed
}

pub fn under_valgrind() -> bool {
    let backend = bestiary_ciphers::backend();
    assert_eq!(backend, std::env::var("BESTIARY_BACKEND").unwrap(), "this CPU lacks the back end");
    let mut secret = bestiary_testkit::pattern(SECRET_LEN);
    mark_memory(secret.as_mut_ptr().cast(), SECRET_LEN, MemState::Undefined)
        .expect("this runs under Valgrind");
    SECRET.set(secret).unwrap();
    let mut all_as_expected = true;
    for claim in claims::all(claims::LENGTHS) {
        let before = count_errors();
        (claim.work)();
        let errors = count_errors() - before;
        all_as_expected &=
            crate::report(backend, &claim, (errors > 0).then(|| format!("{errors} errors")));
    }
    all_as_expected
}
