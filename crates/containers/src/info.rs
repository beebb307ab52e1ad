//! What is known of a container, for its user.

use std::fmt::Display;

/// Facts about a container, none of them secret.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Info {
    /// Labels and values in words, starting with `format`. Their wording may change.
    pub facts: Vec<(String, String)>,
    /// The plaintext's length, where it is known.
    pub len: Option<u64>,
    /// Whether tampering would have been detected.
    pub is_authenticated: bool,
    /// What the user should be told along with the plaintext.
    pub warnings: Vec<String>,
}

impl Info {
    pub(crate) fn new(format: impl Display) -> Self {
        let facts = vec![("format".into(), format.to_string())];
        Self { facts, len: None, is_authenticated: false, warnings: Vec::new() }
    }

    pub(crate) fn add(&mut self, label: impl Display, value: impl Display) {
        self.facts.push((label.to_string(), value.to_string()));
    }

    /// Notes that nothing protects the data, which is so of every disk.
    pub(crate) fn of_disk(&mut self, len: u64) {
        self.len = Some(len);
        self.warnings.push(
            "nothing authenticates a disk's data: damage or tampering gives wrong bytes, unnoticed"
                .into(),
        );
    }
}
