//! Judging text as a column, in which each line is a message of its own.

use std::collections::HashSet;
use std::io::Write;

use bestiary_base::buffer::Buffer;

use super::{CONVINCING, Evidence, SAMPLE, judge, likeness, sample_of};
use crate::lines::{for_each_line, has_line_break};
use crate::mode::Mode;
use crate::{Algorithm, Design, Encoding, Kind, Padding, Parameters, encoding};

/// The widths at which `od`, `xxd`, PEM, MIME and others wrap one message.
const WRAPS: [usize; 6] = [32, 60, 64, 72, 76, 80];
/// What a line that fails takes from the evidence. A heading or a NULL is no surprise.
const FAILURE: f64 = 8.0;

/// The ciphertexts on the lines of some text.
pub(super) struct Column {
    /// Each only once, since a repeat is no new evidence.
    values: Vec<Vec<u8>>,
    /// Whether its lines are as a program would wrap one message.
    pub(super) may_be_wrapped: bool,
}

impl Column {
    /// Nothing, unless most lines are in this encoding, and at least two.
    pub(super) fn of(encoding: Encoding, text: &[u8]) -> Option<Self> {
        let (mut values, mut widths, mut others) = (Vec::new(), Vec::new(), 0);
        let read = for_each_line(text, |line| {
            let mut value = Vec::new();
            match line
                .and_then(|line| encoding::decode(Some(encoding), line, &mut value).map(|()| line))
            {
                Err(_) => others += 1,
                Ok(_) if value.is_empty() => {}
                Ok(line) => {
                    // What stands between the digits of hex does not count.
                    widths.push(if encoding == Encoding::Hex {
                        2 * value.len()
                    } else {
                        line.trim_ascii().len()
                    });
                    values.push(value);
                }
            }
            Ok(())
        });
        let (last, full) =
            widths.split_last().filter(|_| read.is_ok() && values.len() > others.max(1))?;
        let may_be_wrapped = WRAPS.contains(&full[0])
            && full.iter().all(|width| *width == full[0])
            && *last <= full[0];
        let mut seen = HashSet::new();
        let are_new = Vec::from_iter(values.iter().map(|value| seen.insert(value)));
        let values =
            values.into_iter().zip(are_new).filter_map(|(value, is_new)| is_new.then_some(value));
        Some(Self { values: values.collect(), may_be_wrapped })
    }

    pub(super) fn all(&self) -> &[Vec<u8>] {
        &self.values
    }

    /// As much as is judged of a single message, so that the two can be compared.
    pub(super) fn sample(&self) -> &[Vec<u8>] {
        let mut total = 0;
        let ends = Vec::from_iter(self.values.iter().map(|value| {
            total += value.len();
            total
        }));
        let most = if total <= 2 * SAMPLE { total } else { SAMPLE };
        &self.values[..(ends.partition_point(|&end| end < most) + 1).min(ends.len())]
    }
}

/// The evidence that `p` decrypts `values`, and whether any has a line break. Nothing, if a good part of them fail.
pub(super) fn judge_column(
    algorithm: &Algorithm,
    p: &Parameters<'_>,
    values: &[Vec<u8>],
) -> Option<(Evidence, bool)> {
    let (mut bits, mut sound, mut has_breaks) = (0.0, 0, false);
    let (mut plaintext, mut blocks, mut ciphertext) =
        (Buffer::default(), Buffer::default(), Vec::new());
    let is_by_blocks = matches!(algorithm.design, Design::Twofish(Mode::Ecb | Mode::Cbc));
    let front = algorithm.front_nonce_len(p);
    let (mut inputs, mut nonces) = (values.iter(), HashSet::new());
    let note = |result: bestiary_base::Result<&[u8]>| {
        let input = inputs.next().expect("each value has one result");
        let stripped =
            |padded| p.padding.map_or(Some(padded), |padding| padding.strip(padded).ok());
        // Under one key in 256, OFB8 from a zero IV changes nothing.
        let result = result.ok().filter(|padded| !input.ends_with(padded));
        let Some((padded, value)) = result.and_then(|padded| Some((padded, stripped(padded)?)))
        else {
            return Ok(());
        };
        bits +=
            p.padding.map_or(0.0, |padding| likeness::of_padding(padding, &padded[value.len()..]));
        (sound, has_breaks) = (sound + 1, has_breaks || has_line_break(value));
        // Under a wrong key, values that share a keystream still share their skew, so theirs does not count.
        let is_apart = match front {
            _ if is_by_blocks => padded.len().is_multiple_of(16),
            Some(len) => blocks.len() < 2 * SAMPLE && nonces.insert(&input[..len]),
            None => false,
        };
        if is_apart && blocks.len() < 2 * SAMPLE {
            // With its padding, or leaving that in would count as skew, and seem better than taking it off.
            blocks.write_all(padded)?;
            ciphertext.extend(&input[input.len() - padded.len()..]);
        }
        Ok(plaintext.write_all(value)?)
    };
    algorithm
        .decrypt_many(&Parameters { padding: None, encoding: None, ..*p }, values, note)
        .ok()?;

    let failed = values.len() - sound;
    if sound == 0
        || failed > 1 + values.len() / 10
        || (p.padding == Some(Padding::ZeroStrip) && !likeness::is_plain_text(&plaintext))
    {
        return None;
    }
    let mut reasons = Vec::from_iter((bits > 0.0).then(|| "their padding is valid".into()));
    if algorithm.kind() == Kind::Authenticated {
        bits += (sound * p.tag_bits.unwrap_or(128)) as f64;
        reasons.push("their tags hold".into());
    }
    let (content, reason) = likeness::of_values(&plaintext, &blocks, &ciphertext);
    reasons.extend(reason.map(String::from));
    reasons.insert(0, format!("{sound} of {} different lines decrypt", values.len()));
    let bits = bits + content - FAILURE * failed as f64;
    plaintext.resize(plaintext.len().min(2 * SAMPLE));
    Some((Evidence { bits, reasons, sample: plaintext }, has_breaks))
}

/// Whether text that is about to be decrypted as one message is a column instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Columnar {
    /// Nothing suggests it.
    No,
    /// Its lines are not as one message would be wrapped.
    Perhaps,
    /// Its lines decrypt one by one, and far better than together.
    Surely,
}

/// So much of a text's start is enough for [`columnar`].
pub const ENOUGH_FOR_A_COLUMN: usize = 16 << 10;

/// Judges the start of a text, or all of a short one. Without an encoding in `p`, it goes by the lines alone.
pub fn columnar(algorithm: &Algorithm, p: &Parameters<'_>, text: &[u8]) -> Columnar {
    let start = match text.get(..ENOUGH_FOR_A_COLUMN) {
        Some(start) => &start[..memchr::memrchr2(b'\n', b'\r', start).unwrap_or(0)],
        None => text,
    };
    let encoding = p.encoding.or_else(|| Encoding::guess(start));
    let Some(column) = encoding.and_then(|encoding| Column::of(encoding, start)) else {
        return Columnar::No;
    };
    let together = || {
        // The end may be missing, so no padding is looked for. Joined lines cannot have one tag, and fail by themselves.
        let (joined, unpadded) = (column.all().concat(), Parameters { padding: None, ..*p });
        let front = algorithm.front_nonce_len(p).unwrap_or(0);
        let (nonce, body) = joined.split_at_checked(front)?;
        let body = &body[..body.len() / 16 * 16];
        let p = Parameters { nonce: p.nonce.or((front > 0).then_some(nonce)), ..unpadded };
        judge(algorithm, &p, body, &sample_of(algorithm, body))
    };
    let apart = p.encoding.and_then(|_| judge_column(algorithm, p, column.all()));
    match apart {
        Some((apart, _)) if apart.bits >= CONVINCING + together().map_or(0.0, |it| it.bits) => {
            Columnar::Surely
        }
        _ if column.may_be_wrapped => Columnar::No,
        _ => Columnar::Perhaps,
    }
}
