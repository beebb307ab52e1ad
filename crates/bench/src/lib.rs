//! What the benchmarks and the tests against other implementations share.

#[allow(unsafe_code)]
pub mod gcrypt;

use std::path::PathBuf;
use std::process::Command;

/// Defines the shell function `qemu_img`. On a fast CPU, `qemu-img` often fails to time a LUKS header's key
/// derivation, so after that one error it is run again.
pub const QEMU_IMG: &str = r#"qemu_img() {
    for try in $(seq 200); do
        said=$(qemu-img "$@" 2>&1) && return
        case $said in *"accurate CPU usage"*) ;; *) break ;; esac
    done
    echo "$said" >&2
    return 1
}"#;

/// Builds the `bestiary` command in this crate's own profile, and returns its path. `BESTIARY_COMMAND` may
/// name one that is built already.
pub fn build_command() -> PathBuf {
    if let Some(built) = std::env::var_os("BESTIARY_COMMAND") {
        return built.into();
    }
    let profile = if cfg!(debug_assertions) { "dev" } else { "release" };
    let output = Command::new(env!("CARGO"))
        .args([
            "build",
            "--quiet",
            "--package=bestiary-cli",
            "--message-format=json",
            "--profile",
            profile,
        ])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .expect("cargo runs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let messages =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>();
    messages
        .flatten()
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .expect("cargo names the binary")
}
