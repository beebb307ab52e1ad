//! Forgeries against π-Cipher.

use bestiary_base::Result;
use bestiary_ciphers::pi::{CommonState, Params, PiCipher, Variant, Version};

use crate::report::{Report, Row};
use crate::sampling::Run;

/// The bytes in a block and in a tag of π64.
const BLOCK: usize = 64;

fn state(version: Version, key: &[u8; 32], pmn: &[u8; 16]) -> CommonState {
    let cipher = PiCipher::new(Params::new(Variant::Pi64K256, version), key);
    cipher
        .and_then(|cipher| cipher.initialize(pmn))
        .expect("the sizes are the variant's")
        .associate(b"")
}

fn seal(state: &CommonState, message: &[u8]) -> (Vec<u8>, [u8; BLOCK]) {
    let (mut data, mut tag) = (message.to_vec(), [0; BLOCK]);
    state.seal(None, &mut data, &mut tag).expect("the tag has a block");
    (data, tag)
}

fn accepts(state: &CommonState, ciphertext: &[u8], tag: &[u8]) -> u64 {
    state.open(None, &mut ciphertext.to_vec(), tag).is_ok().into()
}

fn fractions(run: &Run<'_>, counts: &[u64], labels: [&str; 4]) -> Report {
    Report::of(
        labels
            .into_iter()
            .zip(counts)
            .map(|(label, &hits)| Row::fraction(label, hits, run.samples)),
    )
}

pub(super) fn v1_forgery(run: &Run<'_>) -> Result<Report> {
    let counts = run.tally(4, |dice, _, counts| {
        let (key, pmn, kept) = (dice.bytes(), dice.bytes(), 1 + dice.below(BLOCK / 2 - 1));
        // A whole block that ends as a shorter one would after its padding.
        let mut message = [dice.vec(kept), vec![1]].concat();
        message.resize(BLOCK, 0);
        for (i, version) in [Version::V1, Version::V2].into_iter().enumerate() {
            let state = state(version, &key, &pmn);
            let (ciphertext, tag) = seal(&state, &message);
            counts[i] += accepts(&state, &ciphertext[..kept], &tag);
            counts[2 + i] += accepts(&state, b"", &[0; BLOCK]);
        }
    })?;
    let labels = [
        "v1 accepts a message cut short",
        "v2 accepts it",
        "v1 accepts an empty message with a tag of zeros",
        "v2 accepts it",
    ];
    Ok(fractions(run, &counts, labels)
        .note("v1 does not pad a whole block, so one that ends in 01 00 … 00 has the tag of the shorter message before those bytes. An empty message has no block at all, and so a tag of zeros under every key."))
}

/// The tag `a` ⊞ `b` ⊟ `c`.
fn combined([a, b, c]: [&[u8; BLOCK]; 3]) -> Vec<u8> {
    let words = |tag: &[u8; BLOCK]| {
        Vec::from_iter(tag.as_chunks().0.iter().copied().map(u64::from_le_bytes))
    };
    let (a, b, c) = (words(a), words(b), words(c));
    (0..a.len()).flat_map(|i| a[i].wrapping_add(b[i]).wrapping_sub(c[i]).to_le_bytes()).collect()
}

pub(super) fn update(run: &Run<'_>) -> Result<Report> {
    let counts = run.tally(4, |dice, _, counts| {
        // Three versions of a message of two blocks: the first block is changed, and then the second.
        let (key, [a, b, new_a, new_b]) = (dice.bytes(), [(); 4].map(|()| dice.bytes::<BLOCK>()));
        let states = [(); 3].map(|()| state(Version::V2, &key, &dice.bytes()));
        let mut updated = vec![seal(&states[0], &[a, b].concat())];
        for (index, block) in [new_a, new_b].iter().enumerate() {
            let (mut data, mut tag) = updated[index].clone();
            states[0]
                .update_block(
                    None,
                    index as u64,
                    &mut data[index * BLOCK..][..BLOCK],
                    block,
                    &mut tag,
                )
                .expect("that is a whole block");
            updated.push((data, tag));
        }
        let messages = [[a, b], [new_a, b], [new_a, new_b]];
        let fresh = Vec::from_iter(
            states.iter().zip(messages).map(|(state, blocks)| seal(state, &blocks.concat())),
        );

        for (i, versions) in [updated, fresh].iter().enumerate() {
            let [(first, t0), (second, t1), (third, t2)] = &versions[..] else {
                unreachable!("there are three")
            };
            counts[i] += u64::from((0..BLOCK).all(|j| first[j] ^ second[j] ^ a[j] == new_a[j]));
            let forged = [&first[..BLOCK], &third[BLOCK..]].concat();
            counts[2 + i] += states
                .iter()
                .map(|state| accepts(state, &forged, &combined([t0, t2, t1])))
                .sum::<u64>();
        }
    })?;
    let labels = [
        "updated: the old block gives away the new one",
        "encrypted again under a fresh nonce: the same",
        "updated: the second change without the first is accepted",
        "encrypted again under fresh nonces: the same",
    ];
    Ok(fractions(run, &counts, labels).note("An update reuses the nonce, and block tags only add up. That is why a bestiary file gives each rewritten record a new key."))
}
