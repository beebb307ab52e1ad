//! A column of values as text, with one on each line.

use std::io::{BufWriter, Read, Write};

use bestiary_base::buffer::Buffer;
use bestiary_base::{Cause, Diagnosis, Error, ErrorKind, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::many::Many;
use crate::{Algorithm, Parameters};

/// A line is held in memory.
const LONGEST: usize = 16 << 20;
const PIECE: usize = 128 << 10;

fn too_long() -> Error {
    Error::new(ErrorKind::Limit, "a line may have at most 16 MiB, as plaintext and as ciphertext")
}

/// Passes each line of `input` to `each`, without its ending, or else why it cannot be read. Text with a byte order mark
/// comes as UTF-8.
pub(crate) fn for_each_line(
    input: impl Read,
    mut each: impl FnMut(Result<&[u8]>) -> Result<()>,
) -> Result<()> {
    let mut decoder = DecodeReaderBytesBuilder::new();
    let mut input = decoder
        .utf8_passthru(true)
        .strip_bom(true)
        .build_with_buffer(input, Scratch(Buffer::zeros(PIECE)))?;
    let (mut text, mut is_skipping) = (Buffer::default(), false);
    fn checked(line: &[u8]) -> Result<&[u8]> {
        match line.strip_suffix(b"\r").unwrap_or(line) {
            line if line.len() > LONGEST => Err(too_long()),
            // Programs disagree on whether this ends a line, so either reading could shift the rows.
            line if has_line_break(line) => {
                Err(Error::invalid("it has a carriage return inside it"))
            }
            line => Ok(line),
        }
    }
    loop {
        let seen = text.len();
        let is_last = text.read_from(&mut input, PIECE)? < PIECE;
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', &text[seen..]) {
            let line = &text[std::mem::replace(&mut start, seen + end + 1)..seen + end];
            if !std::mem::take(&mut is_skipping) {
                each(checked(line))?;
            }
        }
        let rest = &text[start..];
        // One more byte may be a carriage return.
        if !is_skipping && (is_last && !rest.is_empty() || rest.len() > LONGEST + 1) {
            each(checked(rest))?;
            is_skipping = true;
        }
        if is_last {
            return Ok(());
        }
        let left = if is_skipping { 0 } else { rest.len() };
        text.copy_within(start..start + left, 0);
        text.resize(left);
    }
}

/// Memory that is wiped, for UTF-16 on its way through.
struct Scratch(Buffer);

impl AsMut<[u8]> for Scratch {
    fn as_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

/// What follows a backslash, and what that stands for.
const ESCAPES: [(u8, u8); 3] = [(b'n', b'\n'), (b'r', b'\r'), (b'\\', b'\\')];

fn unescape(mut line: &[u8], value: &mut Buffer) -> Result<()> {
    value.resize(0);
    while let Some(at) = memchr::memchr(b'\\', line) {
        let meant = ESCAPES.iter().find(|(letter, _)| line.get(at + 1) == Some(letter));
        let (_, byte) = meant
            .ok_or_else(|| Error::invalid("a backslash must be followed by n, r or another"))?;
        value.write_all(&line[..at]).and_then(|()| value.write_all(&[*byte]))?;
        line = &line[at + 2..];
    }
    Ok(value.write_all(line)?)
}

fn escape(mut value: &[u8], output: &mut Buffer) -> Result<()> {
    while let Some(at) = memchr::memchr3(b'\n', b'\r', b'\\', value) {
        let (letter, _) =
            ESCAPES.iter().find(|(_, byte)| *byte == value[at]).expect("it is one of those");
        output.write_all(&value[..at]).and_then(|()| output.write_all(&[b'\\', *letter]))?;
        value = &value[at + 1..];
    }
    Ok(output.write_all(value)?)
}

pub(crate) fn has_line_break(value: &[u8]) -> bool {
    memchr::memchr2(b'\n', b'\r', value).is_some()
}

fn check_encoding(p: &Parameters<'_>) -> Result<()> {
    let message = "ciphertext on a line needs an encoding: hex or base64";
    p.encoding.map(drop).ok_or_else(|| Error::invalid(message))
}

/// Encrypts each line as a message of its own, in constant memory. If the lines `are_escaped`, `\n`, `\r` and `\\` in
/// them stand for a line break or a backslash. It stops at a line that fails.
pub fn encrypt(
    algorithm: &Algorithm,
    p: &Parameters<'_>,
    are_escaped: bool,
    input: impl Read,
    output: impl Write,
) -> Result<()> {
    check_encoding(p)?;
    let (mut many, mut output) =
        (Many::new(algorithm, p, false, None)?, BufWriter::with_capacity(PIECE, output));
    let (mut read, mut written, mut value) = (0, 0, Buffer::default());
    let mut write = |result: Result<&[u8]>| {
        written += 1;
        let result =
            result.and_then(|line| if line.len() > LONGEST { Err(too_long()) } else { Ok(line) });
        output.write_all(result.map_err(|error| error.within(&format!("line {written}")))?)?;
        Ok(output.write_all(b"\n")?)
    };
    for_each_line(input, |line| {
        read += 1;
        let within = |error: Error| error.within(&format!("line {read}"));
        let line = line.map_err(within)?;
        if are_escaped {
            unescape(line, &mut value).map_err(within)?;
        }
        many.push(None, if are_escaped { &value } else { line }, &mut write)
    })?;
    many.flush(&mut write)?;
    Ok(output.flush()?)
}

/// The inverse of [`encrypt`]. A line that fails comes out empty, so that the others keep their places, and `on_fault`
/// hears its number. Unless the lines `are_escaped`, so does one whose value has a line break.
pub fn decrypt(
    algorithm: &Algorithm,
    p: &Parameters<'_>,
    are_escaped: bool,
    input: impl Read,
    mut output: impl Write,
    mut on_fault: impl FnMut(u64, Error),
) -> Result<()> {
    check_encoding(p)?;
    let (mut many, mut number, mut text) =
        (Many::new(algorithm, p, true, None)?, 0, Buffer::default());
    let mut write = |result: Result<&[u8]>| {
        number += 1;
        match result {
            Ok(value) if are_escaped => escape(value, &mut text)?,
            Ok(value) if has_line_break(value) => {
                on_fault(
                    number,
                    Error::damaged("its value has a line break").caused_by(Cause::LineBreak),
                );
            }
            Ok(value) => text.write_all(value)?,
            Err(error) => on_fault(number, error),
        }
        text.write_all(b"\n")?;
        if text.len() >= PIECE {
            output.write_all(&text)?;
            text.resize(0);
        }
        Ok(())
    };
    for_each_line(input, |line| many.push_or_fail(None, line, &mut write))?;
    many.flush(&mut write)?;
    Ok(output.write_all(&text).and_then(|()| output.flush())?)
}
