//! The sample files, which stand for those that users hold. Every later version must pass this.

use bestiary_testkit::testdata;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::*;

#[test]
fn every_sample_has_its_outcome() {
    // Opening a file in mid-update recovers it, so this works on a copy.
    let folder = Folder::new();
    for entry in fs::read_dir(testdata("kit")).unwrap().map(Result::unwrap) {
        folder.write(entry.file_name().to_str().unwrap(), fs::read(entry.path()).unwrap());
    }
    let manifest: Vec<Value> = serde_json::from_slice(&folder.read("manifest.json")).unwrap();
    for name in folder.names().split(' ').filter(|name| name.ends_with(".bst")) {
        assert!(manifest.iter().any(|sample| sample["file"] == name), "{name} is not listed");
    }
    for sample in manifest {
        println!("{sample}");
        let text = |field: &str| sample[field].as_str().unwrap();
        let (file, decrypt) = (text("file"), format!("decrypt {}", text("with")));
        let exit = sample["exit"].as_i64().unwrap() as i32;
        if exit != 0 {
            folder.run(&format!("{decrypt} {file}")).says(exit, text("says"));
            let exit = if sample["holes"] == true { 2 } else { exit };
            assert_eq!(folder.feed(&decrypt, &folder.read(file)).code, Some(exit));
            continue;
        }
        // Changes in a log get a new version id when they are committed.
        let pin = sample["version"].as_str().map(|version| format!("--expect-version {version}"));
        let ran = folder
            .run(&format!("{decrypt} {}", pin.map_or(file.into(), |pin| format!("{pin} {file}"))));
        let plaintext = match sample["warns"].as_str() {
            Some(words) => ran.says(0, words),
            None => ran.ok(),
        };
        assert_eq!(hex::encode(Sha256::digest(&plaintext)), text("sha256"));
        let piped = folder.feed(&decrypt, &folder.read(file));
        assert!(if sample["holes"] == true {
            piped.says(2, "has holes").is_empty()
        } else {
            piped.ok() == plaintext
        });

        let append = format!("append {} {file}", text("with"));
        if sample["unmarked"] == true {
            folder.feed(&append, b"more").says(1, "keys trust");
            folder.run(&format!("keys trust {} {file}", text("with"))).says(0, "");
        }
        folder.feed(&append, b"more").ok();
        assert!(
            folder.run(&format!("{decrypt} {file}")).ok() == [&plaintext[..], b"more"].concat()
        );
        folder.write(file, fs::read(testdata("kit").join(file)).unwrap());
    }
}
