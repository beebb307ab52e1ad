//! The command line that `mount` gives us for a line of `/etc/fstab`.

use std::ffi::{OsStr, OsString};

/// The options that are for `mount` itself, or that ask for what we do anyway or never do.
const NOT_OURS: [&str; 20] = [
    "_netdev",
    "async",
    "atime",
    "auto",
    "defaults",
    "dev",
    "exec",
    "noatime",
    "noauto",
    "nodev",
    "nofail",
    "nosuid",
    "nouser",
    "owner",
    "relatime",
    "rw",
    "suid",
    "user",
    "users",
    "default_permissions",
];

/// Turns `bestiary SOURCE MOUNTPOINT -o OPTIONS` into a `bestiary mount`. Any other line stays as it is.
pub fn translate(words: Vec<OsString>) -> Vec<OsString> {
    let [program, source, mountpoint, flag, options] = &words[..] else { return words };
    let is_path = |word: &OsStr| word.as_encoded_bytes().starts_with(b"/");
    let Some(options) =
        options.to_str().filter(|_| flag == "-o" && is_path(source) && is_path(mountpoint))
    else {
        return words;
    };
    let flags = options.split(',').filter_map(|option| {
        let (name, value) = option.split_at(option.find('=').unwrap_or(option.len()));
        match name {
            _ if NOT_OURS.contains(&name) || name.starts_with("x-") => None,
            "ro" => Some("--read-only".into()),
            "noexec" => Some("--no-exec".into()),
            _ => Some(format!("--{}{value}", name.replace('_', "-")).into()),
        }
    });
    let start = [program.clone(), "mount".into(), "--background".into()];
    start.into_iter().chain(flags).chain([source.clone(), mountpoint.clone()]).collect()
}

#[test]
fn options_become_flags() {
    let translated =
        |line: &str| translate(line.split(' ').map(OsString::from).collect()).join(" ".as_ref());
    assert_eq!(
        translated("b /v /m -o rw,nofail,x-systemd.automount,key_file=/a_b,allow_other,ro,dev"),
        "b mount --background --key-file=/a_b --allow-other --read-only /v /m"
    );
    assert_eq!(translated("b encrypt /m -o out"), "b encrypt /m -o out");
}
