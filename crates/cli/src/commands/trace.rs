//! `bestiary trace`.

use std::io::Read;
use std::path::PathBuf;

use bestiary_lab::{Step, TRACE_LIMIT};
use serde_json::{Map, Value, json};

use crate::cipher::Cipher;
use crate::failure::Outcome;
use crate::files::Input;
use crate::ui;

/// Print every value inside a cipher, for its key set-up and a short message
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  head -c 16 /dev/zero | bestiary trace --alg twofish-ecb --key 00112233445566778899aabbccddeeff

Names and sections are those of the cipher's paper. Words are written as numbers, and strings of
bytes in their order. A trace shows the key. The message may have up to 1024 bytes.")]
pub struct Args {
    /// The message to encrypt [default: standard input]
    #[arg(value_name = "IN")]
    input: Option<PathBuf>,
    /// Print JSON: an array with an object for each step
    #[arg(long)]
    json: bool,
    /// π-Cipher's secret message number, one block long
    #[arg(long, value_name = "HEX")]
    smn: Option<String>,
    #[command(flatten)]
    cipher: Cipher,
}

impl Args {
    pub fn run(self) -> Outcome {
        let input = Input::open(self.input.as_deref())?.apart_from(&self.cipher.key_files())?;
        let steps = self.cipher.with(self.smn.as_deref(), |algorithm, p| {
            let mut message = Vec::new();
            input.take(TRACE_LIMIT as u64 + 1).read_to_end(&mut message)?;
            Ok(bestiary_lab::trace(algorithm, &p, &message)?)
        })?;
        ui::tell("warning", "a trace shows the key; never trace one that protects anything");
        if self.json {
            ui::print_json(&steps.iter().map(to_json).collect())
        } else {
            steps.iter().try_for_each(print)
        }
    }
}

fn to_json(step: &Step) -> Value {
    let values =
        Map::from_iter(step.values.iter().map(|(name, value)| (name.clone(), json!(value))));
    json!({ "section": Some(step.section).filter(|section| !section.is_empty()), "title": step.title, "values": values })
}

fn print(step: &Step) -> Outcome {
    let section =
        if step.section.is_empty() { String::new() } else { format!("§{} ", step.section) };
    let mut text = format!("{section}{}", step.title);
    let width = step.values.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
    for (name, value) in &step.values {
        text +=
            format!("\n  {name:width$}  {}", lines(value).join(&format!("\n{:1$}", "", width + 4)))
                .trim_end();
    }
    ui::print(text)
}

/// Cuts a value into lines of 64 digits.
fn lines(value: &str) -> Vec<String> {
    let words = Vec::from_iter(value.split(' '));
    match words[..] {
        [bytes] => {
            bytes.as_bytes().chunks(64).map(|line| String::from_utf8_lossy(line).into()).collect()
        }
        _ => words.chunks(64 / words[0].len()).map(|line| line.join(" ")).collect(),
    }
}
