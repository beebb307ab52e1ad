//! Checks that no branch or address in release code depends on a secret. The catalogue's claims are
//! the expectations, and what it does not claim must be caught, which shows that each check works.
//!
//! ```text
//! cargo test --release -p bestiary-catalog --features ctgrind --test constant_time [-- BACKEND...]
//! ```

mod claims;
mod memcheck;
mod trace;
mod tracee;

use std::process::ExitCode;

use claims::Claim;

const CHECKS: [&str; 5] = ["portable", "ssse3", "avx2", "vpclmulqdq", "avx512"];

/// Prints a verdict, with the evidence of a leak, and returns whether it was the expected one.
fn report(backend: &str, claim: &Claim, leak: Option<String>) -> bool {
    let as_expected = leak.is_none() == claim.constant_time;
    let verdict = leak.map_or("constant time".into(), |evidence| format!("caught: {evidence}"));
    let surprise = if as_expected { "" } else { ", UNEXPECTEDLY" };
    println!("{backend:9}{:44}{verdict}{surprise}", claim.name);
    as_expected
}

fn main() -> ExitCode {
    if cfg!(debug_assertions) {
        eprintln!("run this with --release: overflow checks are branches on secrets");
        return ExitCode::FAILURE;
    }
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let check = |backend: &&str| match *backend {
        "avx512" => trace::check_avx512(),
        "vpclmulqdq" => trace::check_vpclmulqdq(),
        _ => memcheck::check(backend),
    };
    let passed = match &Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        [memcheck::ROLE] => memcheck::under_valgrind(),
        [trace::ROLE, claim, secrets] => trace::be_traced(claim, secrets),
        [] => CHECKS.iter().filter(|b| !check(b)).count() == 0,
        chosen => chosen.iter().filter(|b| !check(b)).count() == 0,
    };
    ExitCode::from(u8::from(!passed))
}
