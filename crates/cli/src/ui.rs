//! Words for the user. Nothing that came from outside reaches the terminal unescaped.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;

use bestiary_base::locked;

use crate::failure::{Failure, Outcome, while_trying};
use crate::signals;

/// The latest warnings, once they are being kept.
static KEPT: Mutex<Option<Vec<String>>> = Mutex::new(None);
const MOST_KEPT: usize = 50;

#[cfg(target_os = "linux")]
pub fn keep_warnings() {
    *locked(&KEPT) = Some(Vec::new());
}

#[cfg(target_os = "linux")]
pub fn kept_warnings() -> Vec<String> {
    locked(&KEPT).clone().unwrap_or_default()
}

/// Escapes whatever a terminal would act on or hide.
fn harmless(text: &str) -> String {
    let mut safe = String::new();
    for c in text.chars() {
        // After another character, `escape_debug` leaves accents alone.
        let shown: String = format!(" {c}").escape_debug().skip(1).collect();
        if matches!(c, '\'' | '"' | '\\') { safe.push(c) } else { safe.push_str(&shown) }
    }
    safe
}

/// A file's name, or any other text of the user's, fit to print.
pub fn name(text: impl AsRef<OsStr>) -> String {
    let chunks = text.as_ref().as_encoded_bytes().utf8_chunks();
    chunks
        .map(|chunk| format!("{}{}", harmless(chunk.valid()), chunk.invalid().escape_ascii()))
        .collect()
}

/// A word that a shell will read back as `text`, and that a terminal will not act on.
pub fn for_shell(text: &OsStr) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-+:,@%".contains(c);
    match text.to_str() {
        Some(text) if !text.is_empty() && text.chars().all(is_plain) => text.into(),
        Some(text) if harmless(text) == text => format!("'{}'", text.replace('\'', r"'\''")),
        _ => {
            let escape = |&byte: &u8| match byte {
                _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
                _ => format!("\\{byte:03o}"),
            };
            format!(
                "\"$(printf '{}')\"",
                String::from_iter(text.as_encoded_bytes().iter().map(escape))
            )
        }
    }
}

/// The same for a file's name, which must not be taken for a flag.
pub fn path_for_shell(path: &Path) -> String {
    let is_like_flag = path.as_os_str().len() > 1 && path.as_os_str().as_encoded_bytes()[0] == b'-';
    for_shell(Path::new(if is_like_flag { "." } else { "" }).join(path).as_os_str())
}

/// One line on standard error. If that is closed, there is nowhere left to say so.
pub fn tell(level: &str, message: &str) {
    if let Some(kept) = locked(&KEPT).as_mut().filter(|_| level == "warning") {
        kept.drain(..(kept.len() + 1).saturating_sub(MOST_KEPT));
        kept.push(message.into());
    }
    drop(writeln!(io::stderr(), "bestiary: {level}: {}", harmless(message)));
}

/// Prints a failure with its hints, and returns the exit code.
pub fn report(failure: Failure) -> u8 {
    if failure.closed_pipe {
        signals::die_of_closed_pipe();
    } else if !failure.message.is_empty() {
        tell("error", &failure.message);
        failure.hints.iter().for_each(|hint| tell("hint", hint));
    }
    failure.code
}

/// Several lines on standard error.
pub fn complain(text: &str) {
    text.lines().for_each(|line| drop(writeln!(io::stderr(), "{}", harmless(line))));
}

/// A line or more on standard output.
pub fn print(text: impl std::fmt::Display) -> Outcome {
    Ok(writeln!(io::stdout(), "{text}").map_err(while_trying("cannot write to standard output"))?)
}

/// JSON on standard output. Its own rules leave some characters that a terminal acts on, so all but
/// ASCII is escaped too.
pub fn print_json(value: &serde_json::Value) -> Outcome {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(ascii @ ..0x7f) => char::from(ascii).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    print(format!("{value:#}").encode_utf16().map(escape).collect::<String>())
}

/// Rows in columns as wide as their widest cell.
pub fn print_table(rows: &[Vec<String>]) -> Outcome {
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    rows.iter().try_for_each(|row| {
        let cells =
            row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}  ", width(column)));
        print(cells.collect::<String>().trim_end())
    })
}

/// A version, as it follows "ok".
pub fn version(id: bestiary::VersionId) -> String {
    match id.is_provisional() {
        true => "with changes in its log that have no version id yet".into(),
        false => format!("version {id}"),
    }
}

/// A range of plaintext, in the form that `--range` takes too.
pub fn range(range: &std::ops::Range<u64>) -> String {
    format!(
        "bytes {} to {} ({}:{})",
        range.start,
        range.end - 1,
        range.start,
        range.end - range.start
    )
}

#[test]
fn names_are_escaped() {
    assert_eq!(name("cafe\u{301} 'π' \\"), "cafe\u{301} 'π' \\");
    assert_eq!(name("a\n\x1b[2J\u{9b}\u{202e}"), r"a\n\u{1b}[2J\u{9b}\u{202e}");
    #[cfg(unix)]
    assert_eq!(name(<OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(b"a\xffb")), r"a\xffb");
}

/// Passes on a warning of the library's. The path is empty if it is about no one file.
pub fn warn_of(path: &std::path::Path, message: &str) {
    let about =
        if path.as_os_str().is_empty() { String::new() } else { format!("{}: ", name(path)) };
    tell("warning", &format!("{about}{message}"));
}
