//! Ciphertext as hex or Base64, in the forms that people save it in.

use std::io::{self, BufRead, BufReader, Read, Write};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use bestiary_base::{Error, Result};

use crate::Encoding;

const BYTE_ORDER_MARKS: [&[u8]; 3] = [b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"];

/// The most text that is checked at once.
const RUN: usize = 4096;

/// Lets `fill` write bytes that reach `output` in this encoding, as one line.
pub(crate) fn write(
    encoding: Option<Encoding>,
    output: &mut dyn Write,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let Some(encoding) = encoding else { return fill(output) };
    let mut encoder = Encoder { encoding, output, pending: Vec::new() };
    fill(&mut encoder)?;
    encoder.emit(encoder.pending.len())?;
    Ok(output.write_all(b"\n")?)
}

/// `bytes` in this encoding, for which `text` has the room.
pub(crate) fn encode<'a>(
    encoding: Option<Encoding>,
    bytes: &'a [u8],
    text: &'a mut Vec<u8>,
) -> &'a [u8] {
    let Some(encoding) = encoding else { return bytes };
    text.resize(2 * bytes.len() + 4, 0);
    let len = match encoding {
        Encoding::Hex => const_hex::encode_to_slice(bytes, &mut text[..2 * bytes.len()])
            .ok()
            .map(|()| 2 * bytes.len()),
        Encoding::Base64 => STANDARD.encode_slice(bytes, text).ok(),
    };
    &text[..len.expect("there is room")]
}

/// Writes the bytes that a short text stands for.
pub(crate) fn decode(
    encoding: Option<Encoding>,
    text: &[u8],
    output: &mut impl Write,
) -> Result<()> {
    let Some(encoding) = encoding else { return Ok(output.write_all(text)?) };
    let mut digits = Digits::new(encoding);
    digits.digits.reserve(text.len());
    Ok(output.write_all(&digits.decode(text, true)?)?)
}

struct Encoder<'a> {
    encoding: Encoding,
    output: &'a mut dyn Write,
    pending: Vec<u8>,
}

impl Encoder<'_> {
    fn emit(&mut self, len: usize) -> io::Result<()> {
        let (bytes, mut text) = (self.pending.drain(..len), Vec::new());
        self.output.write_all(encode(Some(self.encoding), bytes.as_slice(), &mut text))
    }
}

impl Write for Encoder<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(48 << 10)];
        self.pending.extend(bytes);
        // Base64 takes three bytes at a time.
        self.emit(self.pending.len() / 3 * 3).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

/// The bytes that `input` stands for.
pub(crate) fn read<'a>(encoding: Option<Encoding>, input: &'a mut dyn Read) -> Box<dyn Read + 'a> {
    match encoding {
        None => Box::new(input),
        Some(encoding) => Box::new(Decoder {
            input: BufReader::with_capacity(64 << 10, input),
            digits: Digits::new(encoding),
            decoded: io::Cursor::default(),
        }),
    }
}

struct Decoder<R> {
    input: BufReader<R>,
    digits: Digits,
    decoded: io::Cursor<Vec<u8>>,
}

/// How far a text has been read.
struct Digits {
    encoding: Encoding,
    /// How many bytes of text have been read.
    position: u64,
    /// Whether the text began with a UTF-16 mark, so that every other byte is zero.
    is_wide: bool,
    /// Digits that have not been decoded yet.
    digits: Vec<u8>,
    /// Whether Base64's `=` has been seen, after which no digit may come.
    is_padded: bool,
    previous: u8,
}

impl Digits {
    fn new(encoding: Encoding) -> Self {
        Self {
            encoding,
            position: 0,
            is_wide: false,
            digits: Vec::new(),
            is_padded: false,
            previous: 0,
        }
    }

    fn fault(&self, what: &str) -> io::Error {
        let name = if self.encoding == Encoding::Hex { "hex" } else { "Base64" };
        Error::damaged(format!("the ciphertext is not {name}: {what}")).into()
    }

    /// Takes one byte of the text, and says whether it can stand there.
    fn take(&mut self, byte: u8) -> bool {
        let is_mark = |mark: &&[u8]| mark.get(self.position as usize) == Some(&byte);
        if self.position < 3 && BYTE_ORDER_MARKS.iter().any(is_mark) {
            self.is_wide |= byte >= 0xfe;
            return true;
        }
        if byte == 0 {
            return self.is_wide;
        }
        let (previous, is_between_bytes) =
            (std::mem::replace(&mut self.previous, byte), self.digits.len().is_multiple_of(2));
        match (self.encoding, byte) {
            // A line may be wrapped anywhere, even inside a byte.
            (_, b'\r' | b'\n') => {}
            (Encoding::Hex, _) if byte.is_ascii_hexdigit() => self.digits.push(byte),
            (Encoding::Hex, b'x' | b'X') if previous == b'0' && !is_between_bytes => {
                _ = self.digits.pop()
            }
            (Encoding::Hex, b'x') => return previous == b'\\',
            // Joining "1:2" into 0x12 would silently give other bytes.
            (Encoding::Hex, b' ' | b'\t' | b':' | b',' | b'-' | b'\\') => return is_between_bytes,
            (Encoding::Base64, b' ' | b'\t') => {}
            (Encoding::Base64, b'=') => self.is_padded = true,
            (Encoding::Base64, _) if self.is_padded => return false,
            (Encoding::Base64, b'+' | b'-') => self.digits.push(b'+'),
            (Encoding::Base64, b'/' | b'_') => self.digits.push(b'/'),
            (Encoding::Base64, _) if byte.is_ascii_alphanumeric() => self.digits.push(byte),
            _ => return false,
        }
        true
    }

    /// Takes `run` whole if it is nothing but plain digits, as most of a long text is.
    fn take_digits(&mut self, run: &[u8]) -> bool {
        // With no early way out, the compiler checks a vector of bytes at a time.
        let are_digits = match self.encoding {
            Encoding::Hex => run.iter().fold(true, |all, byte| all & byte.is_ascii_hexdigit()),
            Encoding::Base64 => run.iter().fold(!self.is_padded, |all, &byte| {
                all & (byte.is_ascii_alphanumeric() | (byte == b'+') | (byte == b'/'))
            }),
        };
        if are_digits {
            self.digits.extend_from_slice(run);
            (self.position, self.previous) = (self.position + run.len() as u64, run[run.len() - 1]);
        }
        are_digits
    }

    /// Decodes some more of the text.
    fn decode(&mut self, mut rest: &[u8], is_last: bool) -> io::Result<Vec<u8>> {
        // A run is a line, or a part of a long one, or Base64's padding.
        while !rest.is_empty() {
            let line = memchr::memchr3(b'\r', b'\n', b'=', &rest[..rest.len().min(RUN)])
                .unwrap_or(rest.len());
            let run = rest.split_off(..line.clamp(1, RUN)).expect("it is no longer than the rest");
            if self.take_digits(run) {
                continue;
            }
            for &byte in run {
                if !self.take(byte) {
                    let at = self.position + 1;
                    return Err(self.fault(&format!("byte {at} of it cannot stand there")));
                }
                self.position += 1;
            }
        }
        let whole = if is_last { self.digits.len() } else { self.digits.len() / 4 * 4 };
        let digits = &self.digits[..whole];
        let bytes = match self.encoding {
            Encoding::Hex => const_hex::decode(digits).ok(),
            Encoding::Base64 => STANDARD_PAD_INDIFFERENT.decode(digits).ok(),
        };
        self.digits.drain(..whole);
        bytes.ok_or_else(|| self.fault("it ends inside a byte"))
    }
}

impl<R: Read> Read for Decoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut is_last = false;
        while self.decoded.fill_buf()?.is_empty() && !is_last {
            let text = self.input.fill_buf()?;
            let len = text.len();
            is_last = len == 0;
            self.decoded = io::Cursor::new(self.digits.decode(text, is_last)?);
            self.input.consume(len);
        }
        self.decoded.read(buffer)
    }
}

impl Encoding {
    /// The encoding that the start of a ciphertext seems to be in. Not part of the public interface.
    pub fn guess(start: &[u8]) -> Option<Self> {
        // Sixteen random bytes pass for text about once in a billion times.
        [Self::Hex, Self::Base64].into_iter().find(|&encoding| {
            // In a column, Base64's padding is followed by more digits.
            let mut values = start[..start.len().min(4096)].split_inclusive(|&byte| byte == b'=');
            let mut digits = Digits::new(encoding);
            let fits = |value| {
                digits.is_padded = false;
                digits.digits.clear();
                digits.decode(value, false).is_ok()
            };
            start.len() >= 16 && values.all(fits)
        })
    }
}
