//! The paths that a user has asked to leave out.

use std::path::Path;

use bestiary_base::{Error, Result};
use bestiary_disk::Kind;
use glob::{MatchOptions, Pattern};

pub(crate) struct Exclusions(Vec<Rule>);

struct Rule {
    pattern: Pattern,
    /// Whether it is for a path from the top, and not for a name at any depth.
    is_anchored: bool,
    is_for_folders: bool,
}

impl Exclusions {
    /// The patterns are as in `.gitignore`, without `!`.
    pub(crate) fn new(patterns: &[String]) -> Result<Self> {
        let rule = |text: &String| {
            let body = text.strip_suffix('/').unwrap_or(text);
            let pattern = Pattern::new(
                &body.trim_start_matches("./").trim_start_matches('/').replace("[^", "[!"),
            )
            .map_err(|error| Error::invalid(format!("{text:?} is not a pattern: {}", error.msg)))?;
            Ok(Rule {
                pattern,
                is_anchored: body.contains('/'),
                is_for_folders: text.ends_with('/'),
            })
        };
        patterns.iter().map(rule).collect::<Result<_>>().map(Self)
    }

    /// Whether this very path is left out. The caller leaves out what is in it.
    pub(crate) fn has(&self, path: &Path, kind: Kind) -> bool {
        let how = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        self.0.iter().filter(|rule| kind == Kind::Folder || !rule.is_for_folders).any(|rule| {
            let text = if rule.is_anchored { Some(path.as_os_str()) } else { path.file_name() };
            text.is_some_and(|text| {
                !text.is_empty() && rule.pattern.matches_with(&text.to_string_lossy(), how)
            })
        })
    }
}

#[test]
fn a_pattern_is_for_a_name_at_any_depth_unless_it_has_a_slash() {
    for (pattern, path, kind, expected) in [
        ("*.tmp", "a/b/.c.tmp", Kind::File, true),
        ("*.tmp", "a.tmp.x", Kind::File, false),
        ("[^a]", "a", Kind::File, false),
        ("/a", "b/a", Kind::File, false),
        ("./a", "a", Kind::File, true),
        ("a/*", "a/b/c", Kind::File, false),
        ("a/**/c", "a/b/b/c", Kind::File, true),
        ("cache/", "a/cache", Kind::Folder, true),
        ("cache/", "a/cache", Kind::File, false),
        ("*", "", Kind::Folder, false),
    ] {
        let found = Exclusions::new(&[pattern.into()]).unwrap().has(path.as_ref(), kind);
        assert_eq!(found, expected, "{pattern} {path}");
    }
    assert!(Exclusions::new(&["[a".into()]).is_err());
}
