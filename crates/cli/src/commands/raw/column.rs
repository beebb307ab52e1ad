//! Decrypting a column of values, and noticing one that is taken for a single message.

use std::io::{Cursor, Read, Write};

use bestiary::catalog::{Algorithm, Encoding, Parameters};
use bestiary_base::{Cause, Diagnosis};
use bestiary_catalog::identify::{Columnar, ENOUGH_FOR_A_COLUMN, columnar};
use bestiary_catalog::{Named, lines};

use crate::failure::{DAMAGED, Failure, Outcome};
use crate::ui;

/// Under a wrong key every line fails, and the first few say enough.
const MOST_NAMED: u64 = 20;

pub fn decrypt(
    algorithm: &Algorithm,
    p: &Parameters<'_>,
    are_escaped: bool,
    input: impl Read,
    output: impl Write,
) -> Outcome {
    let (mut failed, mut has_breaks) = (0, false);
    lines::decrypt(algorithm, p, are_escaped, input, output, |number, error| {
        failed += 1;
        has_breaks |= error.known_cause() == Some(Cause::LineBreak);
        if failed <= MOST_NAMED {
            ui::tell("error", &format!("line {number}: {error}"));
        }
    })?;
    if failed == 0 {
        return Ok(());
    }
    let failure = Failure::new(DAMAGED, format!("{failed} of the lines failed"))
        .hint("without -o, the others are written, and each of these is left empty");
    Err(if has_breaks { failure.hint("--escape writes a line break as \\n") } else { failure })
}

/// Looks at the start of `input`, and returns all of it, unless it is surely a column.
pub fn as_one_message<R: Read>(
    algorithm: &Algorithm,
    p: &Parameters<'_>,
    mut input: R,
) -> Outcome<impl Read + use<R>> {
    const HINT: &str = "--lines decrypts each line as a message of its own";
    let mut start = Vec::new();
    input.by_ref().take(ENOUGH_FOR_A_COLUMN as u64).read_to_end(&mut start)?;
    if let Some(name) = Encoding::guess(&start).filter(|_| p.encoding.is_none()).map(Named::name) {
        ui::tell("warning", &format!("the ciphertext looks like text; try --encoding {name}"));
    }
    match columnar(algorithm, p, &start) {
        Columnar::No => {}
        Columnar::Perhaps => {
            ui::tell("warning", &format!("the input may be a column of values; {HINT}"))
        }
        Columnar::Surely => {
            return Err(
                Failure::usage("the input is a column of values, not one message").hint(HINT)
            );
        }
    }
    Ok(Cursor::new(start).chain(input))
}
