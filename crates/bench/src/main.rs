//! The side-by-side benchmarks. `docs/performance.md` has the method, and the last results.
//!
//! ```text
//! cargo run --release -p bestiary-bench -- [--write] [ciphers] [backends] [many] [files] [updates]
//! ```
//!
//! With no section named, it runs them all. `--write` puts the tables and the chart into `docs/`.

mod backends;
mod cases;
mod chart;
mod ciphers;
mod files;
mod many;
mod peers;
mod race;
mod report;
mod updates;

fn main() {
    let mut arguments: Vec<String> = std::env::args().skip(1).collect();
    let write = arguments.extract_if(.., |argument| argument == "--write").count() > 0;
    let sections = [
        ("ciphers", ciphers::run as fn() -> report::Section),
        ("backends", backends::run),
        ("many", many::run),
        ("files", files::run),
        ("updates", updates::run),
    ];
    if let Some(unknown) =
        arguments.iter().find(|argument| sections.iter().all(|section| section.0 != *argument))
    {
        eprintln!(
            "there is no section {unknown:?}\nusage: bestiary-bench [--write] [ciphers] [backends] [many] [files] [updates]"
        );
        std::process::exit(2);
    }
    for (name, run) in sections {
        if arguments.is_empty() || arguments.iter().any(|argument| argument == name) {
            let section = run();
            println!("{}", section.markdown());
            if write {
                section.write(name);
            }
        }
    }
}
