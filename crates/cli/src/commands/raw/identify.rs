//! `bestiary raw identify`.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use bestiary_catalog::identify::{self, Candidate, Given, Iv, Reading};
use bestiary_file::secret_text;
use zeroize::Zeroizing;

use crate::failure::{About, Failure, Outcome};
use crate::files::Input;
use crate::{credentials, parse, ui};

/// Find the flags that decrypt Twofish data, given its key
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  bestiary raw identify --key-file key.txt column.b64

It tries the key as hex and as text, with every encoding, place of the IV, mode and padding, on the
whole input and on each line, and prints a command for each result that stands out, best first.
Where --key was given, the command has \"$KEY\". If nothing stands out, the exit code is 1. It guesses
no keys, and reads up to 64 MiB.")]
#[command(group = clap::ArgGroup::new("the_key").required(true))]
pub struct Args {
    /// The ciphertext [default: standard input]
    #[arg(value_name = "IN")]
    input: Option<PathBuf>,
    /// The key, as hex or as text; other users can see it in the process list
    #[arg(long, group = "the_key", allow_hyphen_values = true)]
    key: Option<OsString>,
    /// A file that holds the key, as hex or as one line of text
    #[arg(long, value_name = "FILE", group = "the_key")]
    key_file: Option<PathBuf>,
    /// The IV or nonce, as hex or as text, if you have one
    #[arg(long, visible_alias = "nonce", allow_hyphen_values = true)]
    iv: Option<OsString>,
}

/// Something that may be hex or text, in both readings.
struct Either {
    text: Zeroizing<Vec<u8>>,
    hex: Option<Zeroizing<Vec<u8>>>,
}

impl Either {
    fn of(text: Zeroizing<Vec<u8>>) -> Self {
        Self { hex: str::from_utf8(&text).ok().and_then(|text| parse::hex(text).ok()), text }
    }

    fn typed(text: &OsStr) -> Self {
        Self::of(text.as_encoded_bytes().to_vec().into())
    }

    fn given(&self) -> Given<'_> {
        Given { text: &self.text, hex: self.hex.as_ref().map(|hex| &hex[..]) }
    }

    /// Whether printing this would show some of `key`.
    fn overlaps(&self, key: &Self) -> bool {
        let forms = |of: &Self| {
            Vec::from_iter([Some(of.text.clone()), of.hex.clone()].into_iter().flatten())
        };
        let shares = |a: &[u8], b: &[u8]| {
            let len = a.len().min(b.len()).clamp(1, 8);
            a.windows(len).any(|run| b.windows(len).any(|other| other == run))
        };
        forms(self).iter().any(|own| forms(key).iter().any(|key| shares(own, key)))
    }
}

impl Args {
    pub fn run(self) -> Outcome {
        let input = Input::open(self.input.as_deref())?;
        let input = input.apart_from(&Vec::from_iter(self.key_file.as_deref()))?;
        let name = input.name.clone();
        if input.size().is_some_and(|len| len > identify::LIMIT as u64) {
            return Err(identify::too_long()).about(&name);
        }
        let key = match &self.key_file {
            Some(path) => {
                Either::of(credentials::read(path, |path| secret_text::read_trimmed(path, "key"))?)
            }
            None => Either::typed(self.key.as_deref().unwrap_or_default()),
        };
        let iv = self.iv.as_deref().map(Either::typed);
        let found = identify::identify(key.given(), iv.as_ref().map(Either::given), input)?;
        if found.is_empty() {
            return Err(Failure::new(1, format!("{name}: nothing stands out from garbage"))
                .hint("the key may be wrong, or its program may hash it first; a stream mode also needs its IV")
                .hint("short or compressed data cannot be told from garbage, unless it has a tag"));
        }
        // Some programs take the IV from the key.
        let hides_iv = iv.is_some_and(|iv| iv.overlaps(&key));
        for (rank, candidate) in (1..).zip(&found) {
            ui::print(self.command_for(candidate, hides_iv))?;
            ui::tell(&format!("candidate {rank}"), &candidate.reasons().join(", and "));
        }
        Ok(())
    }

    fn command_for(&self, candidate: &Candidate, hides_iv: bool) -> String {
        let mut words = vec![format!("bestiary raw decrypt --alg {}", candidate.algorithm.name())];
        let suffix = |reading| if reading == Reading::Text { "-text" } else { "" };
        words.push(match &self.key_file {
            Some(path) => {
                format!("--key{}-file {}", suffix(candidate.key), ui::path_for_shell(path))
            }
            None => format!("--key{} \"$KEY\"", suffix(candidate.key)),
        });
        let iv = self.iv.as_deref().filter(|_| !hides_iv).map_or("\"$IV\"".into(), ui::for_shell);
        match candidate.iv {
            Iv::Given(reading) => words.push(format!("--iv{} {iv}", suffix(reading))),
            Iv::First => words.push("--iv-first".into()),
            Iv::Zeros(len) => words.push(format!("--iv {}", "00".repeat(len))),
            Iv::None => {}
        }
        words.extend(candidate.choices().iter().map(|(flag, value)| format!("--{flag} {value}")));
        words.extend(
            candidate
                .lines
                .map(|escapes| if escapes { "--lines --escape" } else { "--lines" }.into()),
        );
        words.extend(self.input.as_deref().map(ui::path_for_shell));
        words.join(" ")
    }
}
