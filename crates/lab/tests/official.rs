//! Twofish's trace against the designers' intermediate values, from the folder that
//! `BESTIARY_OFFICIAL_VECTORS` names. Without it, the test is reported as ignored.

use std::path::{Path, PathBuf};

use bestiary_catalog::Parameters;
use bestiary_testkit::unhex;
use libtest_mimic::{Arguments, Trial};

/// The words of eight hex digits in a line.
fn words(line: &str) -> Vec<String> {
    let runs = line.split(|c: char| !c.is_ascii_hexdigit());
    runs.filter(|run| run.len() == 8).map(str::to_lowercase).collect()
}

fn check(path: &Path) {
    let text = String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned();
    let records = Vec::from_iter(text.split("\nKEY=").skip(1));
    assert_eq!(records.len(), 3);
    for record in records {
        let (key, mut p) = (unhex(record.lines().next().unwrap()), Parameters::default());
        p.key = Some(&key);
        let steps =
            bestiary_lab::trace(bestiary_catalog::find("twofish-ecb").unwrap(), &p, &[0; 16])
                .unwrap();
        let traced = |name: &str| {
            Vec::from_iter(
                steps
                    .iter()
                    .flat_map(|step| &step.values)
                    .filter(|value| value.0 == name)
                    .map(|value| words(&value.1)),
            )
        };
        let (set_up, rounds) =
            record.split("Decrypt()").next().unwrap().split_once("Encrypt()").unwrap();
        let listed =
            |count| Vec::from_iter(set_up.lines().map(words).filter(|line| line.len() == count));
        assert_eq!(traced("K"), listed(2));
        assert_eq!(
            traced("S")[0],
            Vec::from_iter(listed(3).into_iter().rev().map(|line| line[2].clone()))
        );

        let rows = Vec::from_iter(rounds.lines().filter(|line| line.starts_with("R[")).map(words));
        assert_eq!([&traced("P")[0], &traced("C")[0]], [&rows[0], &rows[18]]);
        for (r, (mut ours, row)) in traced("R").into_iter().zip(&rows[1..18]).enumerate() {
            // The file leaves out the swap after each round.
            ours.rotate_left(r % 2 * 2);
            assert_eq!(ours, row[..4]);
            assert!(r == 0 || traced("T")[r - 1] == row[4..]);
        }
    }
}

fn main() -> std::process::ExitCode {
    let folder = std::env::var_os("BESTIARY_OFFICIAL_VECTORS").map(PathBuf::from);
    let is_ignored = folder.is_none();
    let run = move || {
        check(&folder.ok_or("BESTIARY_OFFICIAL_VECTORS is not set")?.join("twofish_ecb_ival.txt"));
        Ok(())
    };
    libtest_mimic::run(
        &Arguments::from_args(),
        vec![Trial::test("twofish_ecb_ival", run).with_ignored_flag(is_ignored)],
    )
    .exit_code()
}
