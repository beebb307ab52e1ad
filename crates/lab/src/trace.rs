//! Running an algorithm through its twin, with every value noted.

use std::sync::Arc;

use bestiary_base::{Error, ErrorKind, Result};
use bestiary_catalog::keyed::{Keyed, Message};
use bestiary_catalog::{Algorithm, AlgorithmExt, Parameters, padding_for};
use bestiary_ciphers::cipher::consts::{U1, U16};
use bestiary_ciphers::cipher::{
    Block, BlockCipherDecBackend, BlockCipherDecClosure, BlockCipherDecrypt, BlockCipherEncBackend,
    BlockCipherEncClosure, BlockCipherEncrypt, BlockSizeUser, InOut, ParBlocksSizeUser,
};
use bestiary_twins::trace::{Step, record};
use bestiary_twins::{phelix::Phelix, pi::Pi, py, scream, twofish::Twofish};

/// The most bytes in a traced message, and in its nonce and its associated data.
pub const TRACE_LIMIT: usize = 1024;

/// Every step of a key set-up and of encrypting `message`, or for a MAC or a hash, of digesting it.
/// The last step holds the output. **A trace shows the key.**
pub fn trace(algorithm: &Algorithm, p: &Parameters<'_>, message: &[u8]) -> Result<Vec<Step>> {
    if [Some(message), p.nonce, p.aad].into_iter().flatten().any(|bytes| bytes.len() > TRACE_LIMIT)
    {
        let message =
            format!("a traced message, nonce or associated data has at most {TRACE_LIMIT} bytes");
        return Err(Error::new(ErrorKind::Limit, message));
    }
    if p.nonce_first || p.encoding.is_some() || p.keying.is_some() {
        return Err(Error::invalid(
            "a trace has no encoding, no nonce in front and no choice of keying",
        ));
    }
    let mut p = *p;
    p.threads = 1;
    // The twins panic on a wrong size, so the fast code is the first to see the parameters.
    let fast = algorithm.keyed(&p)?;
    let padded = [message, &padding_for(&p, message.len())?].concat();
    let expected = whole(fast, &p, &padded)?;
    let (output, mut steps) = record(|| through_twin(algorithm, &p, &padded));
    assert!(output? == expected, "the twin of {} disagrees with the fast code", algorithm.name());
    let values = vec![("output".into(), hex::encode(expected))];
    steps.push(Step { section: "", title: "the result".into(), values });
    Ok(steps)
}

fn whole(keyed: Keyed, p: &Parameters<'_>, message: &[u8]) -> Result<Vec<u8>> {
    match keyed {
        Keyed::Plain(keyed) => {
            let mut output = message.to_vec();
            keyed.start(p.nonce, false)?.finish(&mut output).map(|()| output)
        }
        Keyed::Aead(aead) => {
            let mut output = vec![0; aead.sealed_len(p.smn, message)];
            let inputs = (Message { nonce: p.nonce, aad: p.aad.unwrap_or_default() }, p.smn);
            aead.seal_into(inputs, message, &mut output, usize::MAX, || Ok(())).map(|()| output)
        }
        Keyed::Digest(mut digest) => digest.update(message).map(|()| digest.finish()),
    }
}

fn through_twin(algorithm: &Algorithm, p: &Parameters<'_>, message: &[u8]) -> Result<Vec<u8>> {
    let (name, [key, nonce, aad]) =
        (algorithm.name(), [p.key, p.nonce, p.aad].map(Option::unwrap_or_default));
    if name == "twofish-dm" {
        return Ok(davies_meyer(message));
    }
    let schedule = |key: &[u8]| {
        let rounds = p.rounds.unwrap_or(16);
        let twofish = p.family_key.map_or_else(
            || Twofish::new(key, rounds),
            |family| Twofish::with_family_key(key, family, rounds),
        );
        Ok(Twin(Arc::new(twofish)))
    };
    if let Some(mode) = algorithm.keyed_over(p, schedule)? {
        return whole(mode, p, message);
    }
    let xor = |keystream: Vec<u8>| keystream.iter().zip(message).map(|(a, b)| a ^ b).collect();
    Ok(if name == "phelix" {
        Phelix::new(key, nonce, p.tag_bits.unwrap_or(128)).encrypt(aad, message)
    } else if let Some(omega) = name.strip_prefix("pi").and_then(|rest| rest[..2].parse().ok()) {
        let (version, rounds) = if name.ends_with("v1") { (1, 4) } else { (2, 3) };
        let pi =
            Pi { omega, version, rounds: p.rounds.unwrap_or(rounds), width: p.width.unwrap_or(4) };
        let mut output = pi.encrypt(key, nonce, aad, p.smn, message);
        output.truncate(output.len() - pi.rate() + p.tag_bits.map_or(pi.rate(), |bits| bits / 8));
        output
    } else if name.starts_with("scream") {
        xor(scream::Scream::new(scream::Variant::named(name), key).keystream(nonce, message.len()))
    } else {
        xor(py::Py::new(py::Variant::named(name), key, nonce).keystream(message.len()))
    })
}

/// §11.2: each 32 bytes of the padded message are a key.
fn davies_meyer(message: &[u8]) -> Vec<u8> {
    let mut padded = [message, &[0x80]].concat();
    padded.resize((padded.len() + 8).next_multiple_of(32) - 8, 0);
    padded.extend((8 * message.len() as u64).to_le_bytes());
    let step = |h: Vec<u8>, key| {
        Twofish::new(key, 16).encrypt(&h).iter().zip(h).map(|(a, b)| a ^ b).collect()
    };
    padded.chunks(32).fold(vec![0; 16], step)
}

/// Twofish's twin as a block cipher, so that the real modes can run over it.
#[derive(Clone)]
struct Twin(Arc<Twofish>);

impl BlockSizeUser for Twin {
    type BlockSize = U16;
}

impl ParBlocksSizeUser for Twin {
    type ParBlocksSize = U1;
}

impl BlockCipherEncBackend for Twin {
    fn encrypt_block(&self, mut block: InOut<'_, '_, Block<Self>>) {
        let output = self.0.encrypt(block.get_in());
        block.get_out().copy_from_slice(&output);
    }
}

impl BlockCipherDecBackend for Twin {
    fn decrypt_block(&self, mut block: InOut<'_, '_, Block<Self>>) {
        let output = self.0.decrypt(block.get_in());
        block.get_out().copy_from_slice(&output);
    }
}

impl BlockCipherEncrypt for Twin {
    fn encrypt_with_backend(&self, f: impl BlockCipherEncClosure<BlockSize = U16>) {
        f.call(self);
    }
}

impl BlockCipherDecrypt for Twin {
    fn decrypt_with_backend(&self, f: impl BlockCipherDecClosure<BlockSize = U16>) {
        f.call(self);
    }
}
