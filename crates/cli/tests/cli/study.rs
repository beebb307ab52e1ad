//! `trace` and `lab`.

use serde_json::Value;

use super::*;

#[test]
fn a_trace_as_text_and_as_json() {
    let (folder, command) = (Folder::new(), "trace --alg twofish-ecb --key 00");
    let text = String::from_utf8(folder.feed(command, &[0; 16]).says(0, "shows the key")).unwrap();
    assert!(text.contains("§4.1 round 0\n  T  c06d4949 41b9bfc1\n"), "{text}");
    let steps: Vec<Value> =
        serde_json::from_slice(&folder.feed(&format!("{command} --json"), &[0; 16]).says(0, ""))
            .unwrap();
    assert_eq!(steps.last().unwrap()["values"]["output"], "9f589f5cf6122c32b6bfec2f2ae8c35a");
    assert_eq!(folder.feed(command, &[0; 1040]).says(1, "at most 1024 bytes"), b"");
}

#[test]
fn a_choice_that_cannot_be_made_is_an_error_with_no_warning_before_it() {
    let folder = Folder::new();
    for command in ["raw encrypt", "raw decrypt", "raw keystream --length 1", "trace"] {
        for flags in [
            "py --rounds 3",
            "phelix --rounds 3",
            "twofish-ctr --rounds 0",
            "pi16-128-v1 --rounds 9",
        ] {
            let ran = folder.run(&format!(
                "{command} --key-text 0123456789abcdef --iv-text 0123456789abcdef --alg {flags}"
            ));
            assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
            ran.says(2, "round");
        }
    }
}

#[test]
fn the_laboratory_lists_runs_and_draws() {
    let folder = Folder::new();
    let listed: Vec<Value> = serde_json::from_slice(&folder.run("lab --json").ok()).unwrap();
    let (table, page) = (folder.run("lab").text(), include_str!("../../../../docs/lab.md"));
    for name in listed.iter().map(|entry| entry["name"].as_str().unwrap()) {
        assert!(table.contains(name) && page.contains(&format!("`{name}`")), "{name}");
    }
    assert_eq!(folder.run("lab twofish-mds").text().matches("DIFFERS").count(), 3);

    let report: Value = serde_json::from_slice(
        &folder.run("lab phelix-avalanche --samples 5 --seed 7 --json --svg map.svg").ok(),
    )
    .unwrap();
    assert!(
        report["samples"] == 5
            && report["seed"] == 7
            && report["rows"][0]["error"].as_f64() > Some(0.0)
    );
    assert!(folder.read("map.svg").starts_with(b"<svg "));
    folder.run("lab phelix-avalanche --svg map.svg").says(1, "already exists");
    folder.run("lab twofish-mds --svg other.svg").says(2, "no heat map");
    folder.run("lab twofish-mds --samples 9").says(2, "exact");
    folder.run("lab pi-update --samples 0").says(2, "must be 2 to");
    folder.run("lab nothing").says(2, "lists them");
    assert_eq!(folder.names(), "k map.svg");
}
