//! Finding out how bare Twofish ciphertext was made, given its key. No key is guessed.

mod column;
mod likeness;

use std::io::Read;

use bestiary_base::buffer::Buffer;
use bestiary_base::{Error, ErrorKind, Result};

use self::column::{Column, judge_column};
pub use self::column::{Columnar, ENOUGH_FOR_A_COLUMN, columnar};
use crate::keyed::Keyed;
use crate::mode::Mode;
use crate::{
    Algorithm, AlgorithmExt, Counter, Design, Encoding, Named, Padding, Parameters, ShortBlock,
    all, encoding,
};

/// The longest input, since it is held in memory.
pub const LIMIT: usize = 64 << 20;
/// How much of a long message is judged. It covers several of the largest sectors.
const SAMPLE: usize = 16 << 10;
/// A trial with a tag reads the whole message, so short tags are tried only up to this length.
const SHORT_TAGS_UP_TO: usize = 256 << 10;
/// The bits of evidence that a candidate needs. Some thousands of trials reach it by chance about once
/// in a million runs.
const CONVINCING: f64 = 32.0;
/// How far behind the best a candidate may be, in bits, and still be worth showing.
const MARGIN: f64 = 48.0;
const MOST_CANDIDATES: usize = 5;
/// A way to decrypt a column is tried on so many lines before any more.
const FIRST_LINES: usize = 8;
/// And this many of the best are tried on all of them.
const FINALISTS: usize = 12;

/// A key or an IV as the user gave it.
#[derive(Clone, Copy)]
pub struct Given<'a> {
    /// Its own bytes.
    pub text: &'a [u8],
    /// The bytes that it spells, if it is hex.
    pub hex: Option<&'a [u8]>,
}

/// How a [`Given`] was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Reading {
    Hex,
    Text,
}

impl<'a> Given<'a> {
    fn readings(self) -> impl Iterator<Item = (Reading, &'a [u8])> {
        self.hex.map(|hex| (Reading::Hex, hex)).into_iter().chain([(Reading::Text, self.text)])
    }
}

/// Where the IV came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Iv {
    /// It was given.
    Given(Reading),
    /// It stands before the ciphertext.
    First,
    /// It is this many zeros.
    Zeros(usize),
    /// There is none.
    None,
}

/// One way to decrypt the input.
pub struct Candidate {
    /// The algorithm.
    pub algorithm: &'static Algorithm,
    /// How the key is read.
    pub key: Reading,
    /// Where the IV comes from.
    pub iv: Iv,
    /// Everything else.
    pub parameters: Parameters<'static>,
    /// If each line is a message of its own, whether any of those has a line break.
    pub lines: Option<bool>,
    evidence: Evidence,
}

struct Evidence {
    bits: f64,
    reasons: Vec<String>,
    /// The part of the plaintext that was judged, by which equal results are told.
    sample: Buffer,
}

impl Candidate {
    /// The evidence for it, in words.
    pub fn reasons(&self) -> &[String] {
        &self.evidence.reasons
    }

    /// The choices besides the key and the IV, each under the name of its flag.
    pub fn choices(&self) -> Vec<(&'static str, String)> {
        let p = &self.parameters;
        let choices = [
            ("encoding", p.encoding.map(|choice| choice.name().into())),
            ("padding", p.padding.map(|choice| choice.name().into())),
            ("short-block", p.short_block.map(|choice| choice.name().into())),
            ("counter", p.counter.map(|choice| choice.name().into())),
            ("sector-size", p.sector_size.map(|size| size.to_string())),
            ("tweak-step", p.tweak_step.map(|step| step.to_string())),
            ("tag-bits", p.tag_bits.map(|bits| bits.to_string())),
        ];
        choices.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}

/// The ways to decrypt `input` that stand out, best first. There may be none.
pub fn identify(key: Given<'_>, iv: Option<Given<'_>>, input: impl Read) -> Result<Vec<Candidate>> {
    search(key, iv, input, true)
}

/// The same for text that is known to be a column, with a value in hex or Base64 on each of its several lines.
pub fn identify_column(
    key: Given<'_>,
    iv: Option<Given<'_>>,
    lines: impl Read,
) -> Result<Vec<Candidate>> {
    search(key, iv, lines, false)
}

fn search(
    key: Given<'_>,
    iv: Option<Given<'_>>,
    input: impl Read,
    may_be_one: bool,
) -> Result<Vec<Candidate>> {
    if !key.readings().any(|(_, key)| matches!(key.len(), 1..=32 | 48 | 64)) {
        return Err(Error::invalid(
            "neither as hex nor as text is this a Twofish key, of 1 to 32, 48 or 64 bytes",
        )
        .with_hint("a passphrase is not a key until it has been hashed as its program does"));
    }
    let mut text = Vec::new();
    input.take(LIMIT as u64 + 1).read_to_end(&mut text)?;
    if text.len() > LIMIT {
        return Err(too_long());
    }
    let mut found = Vec::new();
    for encoding in [None, Some(Encoding::Hex), Some(Encoding::Base64)] {
        let mut bytes = Vec::new();
        if may_be_one && encoding::read(encoding, &mut &text[..]).read_to_end(&mut bytes).is_ok() {
            found.extend(
                ways(key, iv, encoding, bytes.len()).filter_map(|way| way.on_message(&bytes)),
            );
        }
    }
    let as_one = found.iter().map(|found| found.evidence.bits).fold(0.0, f64::max);
    let mut as_columns = Vec::new();
    for encoding in [Encoding::Hex, Encoding::Base64] {
        if let Some(column) = Column::of(encoding, &text) {
            as_columns.extend(as_column(&column, ways(key, iv, Some(encoding), 0), as_one));
        }
    }
    Ok(shortlist(if as_columns.is_empty() { found } else { as_columns }))
}

/// The ways that decrypt a column, if its start has more evidence that way than it has `as_one` message.
fn as_column<'a>(
    column: &Column,
    ways: impl Iterator<Item = Way<'a>>,
    as_one: f64,
) -> Vec<Candidate> {
    let sample = column.sample();
    let promising =
        ways.filter(|way| way.on_column(&sample[..sample.len().min(FIRST_LINES)]).is_some());
    let mut ranked = Vec::from_iter(
        promising.filter_map(|way| Some((way.on_column(sample)?.evidence.bits, way))),
    );
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    // In ECB the two readings can have the same evidence, and then the shape of the lines decides.
    let needed = as_one + if column.may_be_wrapped { CONVINCING } else { -1.0 };
    if ranked.first().is_none_or(|(bits, _)| *bits < needed.max(CONVINCING)) {
        return Vec::new();
    }
    let finalists =
        ranked.iter().take(FINALISTS).filter_map(|(_, way)| way.on_column(column.all()));
    finalists.filter(|found| found.evidence.bits >= CONVINCING).collect()
}

/// One thing to try.
struct Way<'a> {
    algorithm: &'static Algorithm,
    key: (Reading, &'a [u8]),
    iv: (Iv, Option<&'a [u8]>),
    /// All but those two.
    parameters: Parameters<'static>,
}

/// Everything to try on a message of `len` bytes.
fn ways<'a>(
    key: Given<'a>,
    iv: Option<Given<'a>>,
    encoding: Option<Encoding>,
    len: usize,
) -> impl Iterator<Item = Way<'a>> {
    let keyed =
        all().iter().flat_map(move |algorithm| key.readings().map(move |key| (algorithm, key)));
    let started = keyed.flat_map(move |(algorithm, key)| {
        ivs(algorithm, iv).into_iter().map(move |iv| (algorithm, key, iv))
    });
    started.flat_map(move |(algorithm, key, iv)| {
        variants(algorithm, len).into_iter().map(move |variant| {
            let parameters = Parameters { encoding, nonce_first: iv.0 == Iv::First, ..variant };
            Way { algorithm, key, iv, parameters }
        })
    })
}

impl Way<'_> {
    fn on_message(&self, bytes: &[u8]) -> Option<Candidate> {
        let front = self.algorithm.front_nonce_len(&self.parameters);
        let (first, body) = bytes.split_at_checked(front.unwrap_or(0))?;
        let nonce = front.map(|_| first).or(self.iv.1);
        let trial = Parameters { key: Some(self.key.1), nonce, ..self.parameters };
        let evidence = judge(self.algorithm, &trial, body, &sample_of(self.algorithm, body))?;
        Some(self.candidate(evidence, None)).filter(|found| found.evidence.bits >= CONVINCING)
    }

    fn on_column(&self, values: &[Vec<u8>]) -> Option<Candidate> {
        let trial = Parameters { key: Some(self.key.1), nonce: self.iv.1, ..self.parameters };
        let (evidence, has_breaks) = judge_column(self.algorithm, &trial, values)?;
        Some(self.candidate(evidence, Some(has_breaks)))
    }

    fn candidate(&self, mut evidence: Evidence, lines: Option<bool>) -> Candidate {
        let &Self { algorithm, key: (key, _), iv: (iv, _), parameters } = self;
        // Someone who gives an IV expects it to be used.
        evidence.bits += if matches!(iv, Iv::Given(_)) { 8.0 } else { 0.0 };
        Candidate { algorithm, key, iv, parameters, lines, evidence }
    }
}

/// The refusal of an input over [`LIMIT`].
pub fn too_long() -> Error {
    Error::new(
        ErrorKind::Limit,
        "identifying holds the ciphertext in memory, and the limit is 64 MiB",
    )
    .with_hint("its first MiB shows all but the padding and the tag: try `head -c 1M`")
}

fn shortlist(mut found: Vec<Candidate>) -> Vec<Candidate> {
    found.sort_by(|a, b| b.evidence.bits.total_cmp(&a.evidence.bits));
    let mut best: Vec<Candidate> = Vec::new();
    for candidate in found {
        let is_close = best
            .first()
            .is_none_or(|first| first.evidence.bits - candidate.evidence.bits <= MARGIN);
        let is_new = best.iter().all(|other| *other.evidence.sample != *candidate.evidence.sample);
        if is_close && is_new && best.len() < MOST_CANDIDATES {
            best.push(candidate);
        }
    }
    best
}

/// Each place that the IV may be in, with its bytes unless they stand before the ciphertext.
fn ivs<'a>(algorithm: &Algorithm, given: Option<Given<'a>>) -> Vec<(Iv, Option<&'a [u8]>)> {
    let mut ivs = vec![(Iv::None, None)];
    if let Some(usual) = algorithm.nonce.map(|lengths| lengths.usual) {
        let readings = given.into_iter().flat_map(Given::readings);
        ivs.extend(readings.map(|(reading, iv)| (Iv::Given(reading), Some(iv))));
        ivs.push((Iv::First, None));
        ivs.extend([0; 16].get(..usual).map(|zeros| (Iv::Zeros(usual), Some(zeros))));
    }
    ivs
}

/// The choices worth trying with one algorithm, the commonest first.
fn variants(algorithm: &Algorithm, len: usize) -> Vec<Parameters<'static>> {
    let Design::Twofish(mode) = algorithm.design else { return Vec::new() };
    let plain = Parameters::default();
    let mut variants = vec![plain];
    if matches!(mode, Mode::Ecb | Mode::Cbc) {
        use Padding::{Iso7816, Iso10126, Pkcs7, X923, ZeroStrip};
        let paddings = [Pkcs7, ZeroStrip, Iso7816, X923, Iso10126];
        variants.extend(paddings.map(|padding| Parameters { padding: Some(padding), ..plain }));
    }
    match mode {
        Mode::Cbc => variants.extend(
            ShortBlock::NAMES
                .iter()
                .map(|&(_, short)| Parameters { short_block: Some(short), ..plain }),
        ),
        Mode::Ctr => variants.push(Parameters { counter: Some(Counter::LittleEndian), ..plain }),
        Mode::Xts => {
            for size in [512, 1024, 2048, 4096] {
                let sectors = Parameters { sector_size: Some(size), ..plain };
                variants.extend([
                    sectors,
                    Parameters { tweak_step: Some(size as u64 / 512), ..sectors },
                ]);
            }
        }
        Mode::Gcm | Mode::Eax | Mode::Ocb | Mode::Ccm if len <= SHORT_TAGS_UP_TO => {
            variants.extend((4..16).map(|bytes| Parameters { tag_bits: Some(8 * bytes), ..plain }));
        }
        _ => {}
    }
    variants
}

/// Decrypts, and weighs the result, unless it fails.
/// `ciphertext` is the [sample](sample_of) of `body`.
fn judge(
    algorithm: &Algorithm,
    p: &Parameters<'_>,
    body: &[u8],
    ciphertext: &[u8],
) -> Option<Evidence> {
    let (mut bits, mut reasons) = (0.0, Vec::new());
    let mut sample = match algorithm.keyed(p).ok()? {
        Keyed::Digest(_) => return None,
        Keyed::Aead(aead) => {
            let parts = aead.split(body, false).ok()?;
            let mut plaintext = Buffer::from(&body[parts.body.clone()]);
            parts.open(&*aead, crate::streaming::message(p), &mut plaintext).ok()?;
            bits += 8.0 * aead.tag_len() as f64;
            reasons.push("its tag holds".into());
            Buffer::from(&plaintext[..plaintext.len().min(SAMPLE)])
        }
        Keyed::Plain(keyed) => {
            let mut sample = Buffer::from(ciphertext);
            keyed.start(p.nonce, true).ok()?.finish(&mut sample).ok()?;
            // Under one key in 256, OFB8 from a zero IV changes nothing, and encoded ciphertext is text.
            if body.starts_with(&sample) {
                return None;
            }
            sample
        }
    };
    if let Some(padding) = p.padding {
        let len = padding.strip(&sample).ok()?.len();
        if padding == Padding::ZeroStrip && !likeness::is_plain_text(&sample[..len.min(SAMPLE)]) {
            return None;
        }
        let evidence = likeness::of_padding(padding, &sample[len..]);
        bits += evidence;
        reasons.extend((evidence > 0.0).then(|| "its padding is valid".into()));
        sample.resize(len);
    }
    let (evidence, reason) = likeness::of_content(&sample, ciphertext);
    reasons.extend(reason.map(|reason| format!("it {reason}")));
    Some(Evidence { bits: bits + evidence, reasons, sample })
}

/// The start of a long ciphertext, joined to its last few blocks in the modes that can skip to them.
fn sample_of(algorithm: &Algorithm, body: &[u8]) -> Buffer {
    if body.len() <= 2 * SAMPLE {
        return body.into();
    }
    let mut sample = Buffer::from(&body[..SAMPLE]);
    if matches!(algorithm.design, Design::Twofish(Mode::Ecb | Mode::Cbc)) {
        let end = &body[body.len() / 16 * 16 - 64..];
        sample.extend(end.len()).copy_from_slice(end);
    }
    sample
}
