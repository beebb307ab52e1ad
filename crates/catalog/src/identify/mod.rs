//! Finding out how bare Twofish ciphertext was made, given its key. No key is guessed.

mod likeness;

use std::io::Read;

use bestiary_base::buffer::Buffer;
use bestiary_base::{Error, ErrorKind, Result};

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
    /// The evidence for it, in words.
    pub reasons: Vec<String>,
    bits: f64,
    /// The part of the plaintext that was judged, by which equal results are told.
    sample: Buffer,
}

impl Candidate {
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
        if encoding::read(encoding, &mut &text[..]).read_to_end(&mut bytes).is_ok() {
            for (algorithm, (reading, key)) in
                all().iter().flat_map(|a| key.readings().map(move |key| (a, key)))
            {
                for (iv, nonce, body) in ivs(algorithm, iv, &bytes) {
                    let ciphertext = sample_of(algorithm, body);
                    for mut parameters in variants(algorithm, body.len()) {
                        let trial = Parameters { key: Some(key), nonce, ..parameters };
                        let Some((bits, reasons, sample)) =
                            judge(algorithm, &trial, body, &ciphertext)
                        else {
                            continue;
                        };
                        (parameters.encoding, parameters.nonce_first) = (encoding, iv == Iv::First);
                        // Someone who gives an IV expects it to be used.
                        let bits = bits + if matches!(iv, Iv::Given(_)) { 8.0 } else { 0.0 };
                        if bits >= CONVINCING {
                            found.push(Candidate {
                                algorithm,
                                key: reading,
                                iv,
                                parameters,
                                reasons,
                                bits,
                                sample,
                            });
                        }
                    }
                }
            }
        }
    }
    Ok(shortlist(found))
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
    found.sort_by(|a, b| b.bits.total_cmp(&a.bits));
    let mut best: Vec<Candidate> = Vec::new();
    for candidate in found {
        let is_close = best.first().is_none_or(|first| first.bits - candidate.bits <= MARGIN);
        let is_new = best.iter().all(|other| *other.sample != *candidate.sample);
        if is_close && is_new && best.len() < MOST_CANDIDATES {
            best.push(candidate);
        }
    }
    best
}

/// Where the IV is, its bytes, and the ciphertext that then remains.
type Split<'a> = (Iv, Option<&'a [u8]>, &'a [u8]);

/// Each place that the IV may be in.
fn ivs<'a>(algorithm: &Algorithm, given: Option<Given<'a>>, bytes: &'a [u8]) -> Vec<Split<'a>> {
    let mut ivs = vec![(Iv::None, None, bytes)];
    if let Some(usual) = algorithm.nonce.map(|lengths| lengths.usual) {
        let readings = given.into_iter().flat_map(Given::readings);
        ivs.extend(readings.map(|(reading, iv)| (Iv::Given(reading), Some(iv), bytes)));
        ivs.extend(bytes.split_at_checked(usual).map(|(iv, rest)| (Iv::First, Some(iv), rest)));
        ivs.extend([0; 16].get(..usual).map(|zeros| (Iv::Zeros(usual), Some(zeros), bytes)));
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

/// Decrypts, and returns the bits of evidence, the reasons and the plaintext judged, unless it fails.
/// `ciphertext` is the [sample](sample_of) of `body`.
fn judge(
    algorithm: &Algorithm,
    p: &Parameters<'_>,
    body: &[u8],
    ciphertext: &[u8],
) -> Option<(f64, Vec<String>, Buffer)> {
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
    Some((bits + evidence, reasons, sample))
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
