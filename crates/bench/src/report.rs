//! Results as Markdown, and their place in the docs.

use std::fs;
use std::path::Path;
use std::process::Command;

/// The results of one benchmark.
#[derive(Default)]
pub struct Section {
    blocks: Vec<String>,
    pub chart: Option<String>,
}

/// The first line that a program prints.
pub fn first_line(program: &str, argument: &str) -> String {
    let output = Command::new(program)
        .arg(argument)
        .output()
        .unwrap_or_else(|error| panic!("{program}: {error}"));
    String::from_utf8_lossy(&output.stdout).lines().next().unwrap_or_default().to_owned()
}

/// The hardware and the compiler.
pub fn machine() -> String {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let field = |name: &str| {
        let value = info
            .lines()
            .find_map(|line| line.split_once(':').filter(|(key, _)| key.trim() == name));
        value.map_or("unknown", |(_, value)| value.trim())
    };
    let (cores, rustc) =
        (std::thread::available_parallelism().unwrap(), first_line("rustc", "--version"));
    format!(
        "{} (family {}, model {}), {cores} cores, {} back end, {}",
        field("model name"),
        field("cpu family"),
        field("model"),
        bestiary_ciphers::backend(),
        rustc.split(" (").next().unwrap_or_default(),
    )
}

/// A ratio of speeds, as a cell of a table.
pub fn ratio(ours: f64, theirs: f64) -> String {
    format!("{:.2}", ours / theirs)
}

impl Section {
    pub fn paragraph(&mut self, text: String) {
        self.blocks.push(text);
    }

    pub fn table(&mut self, heading: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
        let rule = format!("|---|{}", "--:|".repeat(heading.len() - 1));
        let rows = rows.into_iter().map(|row| format!("| {} |", row.join(" | ")));
        self.blocks.push(
            Vec::from_iter([format!("| {} |", heading.join(" | ")), rule].into_iter().chain(rows))
                .join("\n"),
        );
    }

    pub fn markdown(&self) -> String {
        self.blocks.join("\n\n") + "\n"
    }

    /// Replaces what lies between this section's two markers in `docs/performance.md`.
    pub fn write(&self, name: &str) {
        let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
        let page = fs::read_to_string(docs.join("performance.md")).unwrap();
        let (open, close) = (format!("<!-- {name} -->\n"), format!("<!-- /{name} -->"));
        let (before, rest) = page.split_once(&open).expect("the page has the opening marker");
        let (_, after) = rest.split_once(&close).expect("the page has the closing marker");
        fs::write(
            docs.join("performance.md"),
            [before, &open, &self.markdown(), &close, after].concat(),
        )
        .unwrap();
        self.chart.iter().for_each(|chart| fs::write(docs.join("speed.svg"), chart).unwrap());
    }
}
