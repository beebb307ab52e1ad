//! Random inputs for a Twofish mode, and the comparison with a peer library on them.

use std::ops::RangeInclusive;

use bestiary::catalog::{self, Keying, Kind, Parameters};
use bestiary_testkit::seeded;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;

/// A little over three batches of the vector kernel.
const LONGEST: usize = 1600;

const KEYINGS: &[Keying] = &[Keying::Full, Keying::Partial, Keying::Minimal, Keying::Zero];

/// The inputs of one message.
#[derive(Clone, Debug)]
pub struct Case {
    pub key: Vec<u8>,
    pub nonce: Option<Vec<u8>>,
    pub aad: Option<Vec<u8>>,
    pub message: Vec<u8>,
    keying: Option<Keying>,
}

/// A mode, with the lengths that both we and the peer accept.
pub struct Shared {
    alg: &'static str,
    keys: &'static [usize],
    nonces: Option<RangeInclusive<usize>>,
    shortest: usize,
    unit: usize,
    choices: Parameters<'static>,
}

/// Half of these lie within three blocks of `shortest`, where the special cases are.
fn text(shortest: usize, unit: usize) -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![shortest..=shortest + 48, shortest..=LONGEST]
        .prop_flat_map(move |len| vec(any::<u8>(), len.next_multiple_of(unit)))
}

/// Ends in a run of 0xff before the last byte, so that a counter carries over every distance.
fn nonce(len: usize) -> impl Strategy<Value = Vec<u8>> {
    (vec(any::<u8>(), len), 0..=len).prop_map(|(mut nonce, run)| {
        nonce.iter_mut().rev().take(run).skip(1).for_each(|byte| *byte = 0xff);
        nonce
    })
}

impl Shared {
    /// The catalogue's `alg`, with keys of these lengths, no nonce and messages of any length.
    pub fn new(alg: &'static str, keys: &'static [usize]) -> Self {
        Self { alg, keys, nonces: None, shortest: 0, unit: 1, choices: Parameters::default() }
    }

    pub fn nonces(self, lengths: RangeInclusive<usize>) -> Self {
        Self { nonces: Some(lengths), ..self }
    }

    pub fn whole_blocks(self) -> Self {
        Self { unit: 16, ..self }
    }

    pub fn at_least(self, shortest: usize) -> Self {
        Self { shortest, ..self }
    }

    /// Sets a padding, a tag's length or the like.
    pub fn with(mut self, choose: impl FnOnce(&mut Parameters<'static>)) -> Self {
        choose(&mut self.choices);
        self
    }

    /// Tests every pair of a key length and a nonce length, on some hundreds of cases in all.
    fn for_each(&self, test: impl Fn(&Case, &Parameters<'_>) -> Result<(), TestCaseError>) {
        let has_aad = catalog::find(self.alg).unwrap().kind() == Kind::Authenticated;
        let nonce_lens = self.nonces.clone().map_or(vec![None], |lens| lens.map(Some).collect());
        let each = 400usize.div_ceil(self.keys.len() * nonce_lens.len());
        let mut rng = TestRunner::new(seeded(1));
        for (&key_len, &nonce_len) in
            self.keys.iter().flat_map(|key| nonce_lens.iter().map(move |nonce| (key, nonce)))
        {
            let cases = (
                vec(any::<u8>(), key_len),
                nonce(nonce_len.unwrap_or(0)),
                text(0, 1),
                text(self.shortest, self.unit),
                proptest::option::weighted(0.25, select(KEYINGS)),
            )
                .prop_map(|(key, nonce, aad, message, keying)| Case {
                    key,
                    nonce: nonce_len.and(Some(nonce)),
                    aad: has_aad.then_some(aad),
                    message,
                    keying,
                });
            // A fresh seed each time would give every pair the same few message lengths.
            let mut runner = TestRunner::new_with_rng(seeded(each as u32), rng.new_rng());
            let outcome = runner.run(&cases, |case| {
                let mut p = self.choices;
                (p.key, p.nonce, p.aad) =
                    (Some(&case.key[..]), case.nonce.as_deref(), case.aad.as_deref());
                p.keying = case.keying;
                test(&case, &p)
            });
            outcome.unwrap_or_else(|failure| panic!("{}: {failure}", self.alg));
        }
    }

    /// The peer must encrypt to the same bytes, and each side must decrypt the other's.
    pub fn check_cipher(
        &self,
        encrypt: impl Fn(&Case) -> Vec<u8>,
        decrypt: impl Fn(&Case, &[u8]) -> Vec<u8>,
    ) {
        let algorithm = catalog::find(self.alg).unwrap();
        self.for_each(|case, p| {
            let (theirs, mut ours, mut opened) = (encrypt(case), Vec::new(), Vec::new());
            algorithm.encrypt(p, &case.message[..], &mut ours)?;
            prop_assert_eq!(hex::encode(&ours), hex::encode(&theirs));
            prop_assert_eq!(&decrypt(case, &ours), &case.message, "the peer decrypting ours");
            algorithm.decrypt(p, &theirs[..], &mut opened)?;
            prop_assert_eq!(&opened, &case.message, "us decrypting the peer's");
            Ok(())
        });
    }

    /// The peer must compute the same MAC.
    pub fn check_mac(&self, mac: impl Fn(&Case) -> Vec<u8>) {
        let algorithm = catalog::find(self.alg).unwrap();
        self.for_each(|case, p| {
            prop_assert_eq!(algorithm.digest(p, &case.message[..])?, mac(case));
            Ok(())
        });
    }
}
