//! The commands in the guide, in the README's tour, and on the pages on migration and the laboratory.

use super::*;

/// Runs each line that starts with `$ ` in a page's `console` blocks, and compares what it prints with
/// the lines under it. A line that ends in `…` need only start the same.
fn follow(page: &str) {
    let folder = Folder(tempfile::tempdir().unwrap());
    let blocks = page.split("```console").skip(1).map(|rest| rest.split("```").next().unwrap());
    let steps = Vec::from_iter(blocks.flat_map(|block| block.split("\n$ ").skip(1)));
    assert!(steps.len() > 3);
    for step in steps {
        let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
        let ran = folder.shell(&format!("exec 2>&1; {command}"));
        let printed = String::from_utf8(ran.stdout).unwrap();
        let agrees = |(line, shown): (&str, &str)| {
            shown.strip_suffix('…').map_or(line == shown, |start| line.starts_with(start))
        };
        assert!(
            printed.lines().count() == shown.lines().count()
                && printed.lines().zip(shown.lines()).all(agrees),
            "{command}\n{printed}"
        );
        assert_eq!(ran.code == Some(0), !shown.contains("error:"), "{command}");
    }
}

#[test]
fn the_guide_is_true() {
    follow(include_str!("../../../../docs/guide.md"));
}

#[test]
fn the_readme_is_true() {
    follow(include_str!("../../../../README.md"));
}

#[test]
fn the_migration_page_is_true() {
    follow(include_str!("../../../../docs/migration.md"));
}

#[test]
fn the_laboratory_s_page_is_true() {
    follow(include_str!("../../../../docs/lab.md"));
}
