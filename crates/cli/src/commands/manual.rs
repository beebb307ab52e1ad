//! `bestiary completions` and `bestiary man`, both made from the commands' own help.

use std::io;

use clap_complete::Shell;
use clap_mangen::Man;

use crate::failure::Outcome;
use crate::ui;

/// Print a script that completes this command's words in a shell
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bestiary completions bash > ~/.local/share/bash-completion/completions/bestiary
  bestiary completions fish > ~/.config/fish/completions/bestiary.fish
  bestiary completions powershell >> $PROFILE")]
pub struct Completions {
    /// The shell
    shell: Shell,
}

/// Print the manual page, for man
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bestiary man | man -l -
  bestiary man > ~/.local/share/man/man1/bestiary.1")]
pub struct ManPage {}

impl Completions {
    pub fn run(self, program: clap::Command) -> Outcome {
        // clap keeps names for good, and the process is about to end.
        let mut program = without_hidden_flags(Box::leak(Box::new(program)));
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut program, "bestiary", &mut script);
        ui::print(String::from_utf8_lossy(&script).trim_end())
    }
}

/// A script would offer even the flags that help hides, and clap cannot remove one, so this makes a copy.
fn without_hidden_flags(command: &'static clap::Command) -> clap::Command {
    clap::Command::new(command.get_name())
        .about(command.get_about().cloned().unwrap_or_default())
        .version(command.get_version())
        .args(command.get_arguments().filter(|flag| !flag.is_hide_set()))
        .subcommands(command.get_subcommands().map(without_hidden_flags))
}

impl ManPage {
    pub fn run(self, program: clap::Command) -> Outcome {
        let mut program = program.disable_help_subcommand(true);
        program.build();
        let man = Man::new(program.clone());
        let mut page = rendered(
            &man,
            &[
                Man::render_title,
                Man::render_name_section,
                Man::render_synopsis_section,
                Man::render_description_section,
            ],
        )?;
        page += &notes(&man)?;
        describe_commands(&program, &mut page)?;
        ui::print(page.trim_end())
    }
}

type Section = fn(&Man, &mut dyn io::Write) -> io::Result<()>;

fn rendered(man: &Man, sections: &[Section]) -> io::Result<String> {
    let mut text = Vec::new();
    sections.iter().try_for_each(|section| section(man, &mut text))?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}

/// The examples and what follows them, whose lines must not be run together.
fn notes(man: &Man) -> io::Result<String> {
    Ok(rendered(man, &[Man::render_extra_section])?.replace(".SH EXTRA", ".PP\n.nf") + ".fi\n")
}

/// Gives each command a section, since there is one page for them all.
fn describe_commands(parent: &clap::Command, page: &mut String) -> io::Result<()> {
    for command in parent.get_subcommands() {
        if command.has_subcommands() {
            describe_commands(command, page)?;
            continue;
        }
        let man = Man::new(command.clone());
        let sections = [
            Man::render_synopsis_section,
            Man::render_description_section,
            Man::render_options_section,
        ];
        *page +=
            &format!(".SH \"{}\"\n", command.get_bin_name().unwrap_or_default().to_uppercase());
        *page += &rendered(&man, &sections)?.replace("\n.SH ", "\n.SS ");
        *page += &notes(&man)?;
    }
    Ok(())
}
