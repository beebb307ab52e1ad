//! What `--help`, the manual page and the completions offer.

use super::*;

/// Every command, from the manual page, which knows nothing of the groups.
fn commands(folder: &Folder) -> Vec<String> {
    let page = folder.run("man").text();
    let names = page.lines().filter_map(|line| line.strip_prefix(".SH \"BESTIARY "));
    names.map(|name| name.trim_end_matches('"').to_lowercase()).collect()
}

#[test]
fn every_command_has_help_with_an_example() {
    let folder = Folder::new();
    for command in commands(&folder).into_iter().chain([String::new()]) {
        let help = folder.run(&format!("{command} --help")).text();
        assert!(
            help.contains("Example") && help.contains(&format!("bestiary {command}")),
            "{help}"
        );
    }
    folder.run("").says(2, "Usage");
    folder.run("encrypt -k k --threads 0").says(2, "--threads");
}

#[test]
fn every_command_is_in_exactly_one_group() {
    let folder = Folder::new();
    let commands = commands(&folder);
    let mut all = Vec::from_iter(commands.iter().filter_map(|name| name.split(' ').next()));
    all.push("help");
    all.sort();
    all.dedup();

    for line in ["--help", "-h", "help"] {
        let help = folder.run(line).text().replace("\r\n", "\n");
        let blocks = help.split("\n\n").skip_while(|block| !block.starts_with("Usage:")).skip(1);
        let groups = Vec::from_iter(blocks.take_while(|block| !block.starts_with("Options:")));
        assert_eq!(groups.len(), 4, "{help}");
        // The rest of a summary that was wrapped is indented further, and so gives an empty name.
        let rows = groups.iter().flat_map(|group| group.lines().skip(1));
        let names = rows.filter_map(|row| row.strip_prefix("  ")?.split(' ').next());
        let mut listed = Vec::from_iter(names.filter(|name| !name.is_empty()));
        listed.sort();
        assert_eq!(listed, all);
    }
}

#[test]
fn a_command_offers_only_the_credentials_that_it_takes() {
    let folder = Folder::new();
    let page = folder.run("man").text().replace("\\-", "-");
    let script = folder.run("completions bash").text();
    let mut checked = 0;
    for command in commands(&folder) {
        let help = folder.run(&format!("{command} --help")).text();
        if !help.contains("Credentials") {
            continue;
        }
        checked += 1;
        let heading = format!(".SH \"BESTIARY {}\"", command.to_uppercase());
        let section = page.split(&heading).nth(1).unwrap().split("\n.SH ").next().unwrap();
        let ending = format!("_{})", command.rsplit(' ').next().unwrap());
        let mut lines = script.lines().zip(script.lines().skip(1));
        let (_, words) = lines
            .find(|(case, words)| case.ends_with(&ending) && words.contains("--identity"))
            .unwrap();

        let creates = ["encrypt", "append", "sync", "mount", "reencrypt"].contains(&&*command);
        let only_marks = command == "keys trust";
        let opens = command != "encrypt" && !only_marks;
        for (flag, is_taken) in [
            ("--key-file", !only_marks),
            ("--passphrase-env", !only_marks),
            ("--identity", true),
            ("--context", true),
            ("--recipient", creates),
            ("--recipients-file", creates),
            ("--max-argon2-memory", opens),
            ("--max-argon2-passes", opens),
        ] {
            for text in [&help, section, words] {
                assert_eq!(text.contains(flag), is_taken, "{command} {flag}: {text}");
            }
        }
    }
    assert_eq!(checked, 16);
}

#[test]
fn a_flag_that_is_not_offered_is_still_understood() {
    let folder = Folder::with(b"secret");
    folder.run("encrypt -k k --max-argon2-memory 2G --max-argon2-passes 20 -o d p").ok();
    folder.run("keys trust -k k c").says(0, "no mark was added");
    for command in [
        "decrypt c",
        "verify c",
        "repair c",
        "write --offset 0 c p",
        "truncate --size 0 c",
        "restore c out",
        "keys list c",
        "keys add --new-key-file k c",
        "keys remove --slot 0 c",
        "keys trust c",
    ] {
        for flag in ["-r age1", "-R file"] {
            folder.run(&format!("{command} -k k {flag}")).says(2, "public key, and opens nothing");
        }
    }
}
