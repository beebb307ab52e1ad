//! What a user should be told before a weak choice takes effect.

use crate::{Algorithm, Design, Kind, Parameters, Standing};

impl Algorithm {
    /// Warnings for making new ciphertext with a broken cipher, or with parameters that break one.
    pub fn warnings_to_encrypt(&self, p: &Parameters<'_>) -> Vec<String> {
        let full_rounds = if matches!(self.design, Design::Pi(..)) { 3 } else { 16 };
        let weaknesses = [
            (
                p.rounds.is_some_and(|rounds| rounds < full_rounds),
                "with fewer rounds, it is for study",
            ),
            (p.tag_bits.is_some_and(|bits| bits < 64), "a tag of under 64 bits can be guessed"),
            (
                self.design == Design::Phelix && p.key == Some(&[]),
                "an empty key keeps nothing secret",
            ),
        ];
        let found = weaknesses.into_iter().filter(|&(applies, _)| applies);
        let found = found.map(|(_, weakness)| format!("{}: {weakness}", self.name));
        self.warning_if_broken().into_iter().chain(found).collect()
    }

    /// The same for many messages at once.
    pub fn warnings_to_encrypt_many(&self, p: &Parameters<'_>) -> Vec<String> {
        let is_shared = p.nonce.is_some() && self.bears_a_repeated_nonce();
        let shared = is_shared.then(|| {
            format!("{}: with one nonce for all, values that start alike, or in XTS share a block, show it", self.name)
        });
        self.warnings_to_encrypt(p).into_iter().chain(shared).collect()
    }

    /// Reading old data is what a broken cipher is kept for, so this warns only where a tag that holds
    /// might be trusted.
    pub fn warnings_to_decrypt(&self) -> Vec<String> {
        Vec::from_iter(self.warning_if_broken().filter(|_| self.kind() == Kind::Authenticated))
    }

    fn warning_if_broken(&self) -> Option<String> {
        (self.standing == Standing::Broken)
            .then(|| format!("{} is broken: {}", self.name, self.caveat))
    }
}
