//! The list of commands in `bestiary --help`, grouped by whom they are for.

use clap::Command;

const GROUPS: [(&str, &[&str]); 4] = [
    ("Open old Twofish data", &["extract", "raw"]),
    (
        "Keep encrypted files and folders, and change them in place",
        &[
            "keygen",
            "encrypt",
            "decrypt",
            "write",
            "append",
            "truncate",
            "sync",
            "restore",
            "ls",
            "mount",
            "unmount",
            "keys",
            "reencrypt",
            "verify",
            "repair",
            "inspect",
        ],
    ),
    ("Study the ciphers", &["list", "bench", "trace", "lab"]),
    ("Get help", &["completions", "man", "help"]),
];

/// The most columns that help takes.
pub const WIDTH: usize = 100;

/// clap has no headings for subcommands, so each group is laid out as the list of a program of its own.
pub fn grouped(program: Command) -> Command {
    let summary = |&name: &&'static str| {
        Some(Command::new(name).about(program.find_subcommand(name)?.get_about()?.clone()))
    };
    let lists = GROUPS.map(|(heading, names)| {
        let mut group = Command::new(heading)
            .subcommands(names.iter().filter_map(summary))
            // clap adds this one by itself.
            .disable_help_subcommand(!names.contains(&"help"))
            .max_term_width(WIDTH)
            .help_template("{name}:\n{subcommands}");
        group.render_help().to_string()
    });
    let lists = lists.join("\n");
    program.help_template(format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{lists}\nOptions:\n{{options}}{{after-help}}"
    ))
}
