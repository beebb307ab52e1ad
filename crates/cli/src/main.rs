//! The `bestiary` command.

fn main() -> std::process::ExitCode {
    bestiary_cli::run(std::env::args_os()).into()
}
