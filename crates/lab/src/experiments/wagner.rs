//! §3 of the π-Cipher paper: a second message with the same tag, for someone who holds the key.
//!
//! A tag is the sum of its blocks' tags. So the task is to pick one change for each block, such that the
//! changes to the tag add up to zero, and Wagner's generalised birthday algorithm does that.

use bestiary_base::Result;
use bestiary_ciphers::pi::{CommonState, Params, PiCipher, Variant, Version};

use crate::report::{Report, Row};
use crate::sampling::{Dice, Run};

/// The bytes in a block and in a tag of π16.
const BLOCK: usize = 16;
/// The message has 2¹¹ blocks, and 2¹¹ changes are tried in each.
const LEVELS: u32 = 11;
const CHANGES: usize = 1 << 11;
/// The first level doubles the lists. Cutting them to this length keeps them from dying out by chance.
const LONGEST: usize = 2 * CHANGES;
/// The widest state that we have, and the bytes in its block.
const WIDE: (usize, usize) = (1024, 4096);

/// A tag, or a change in one: eight words of 16 bits.
#[derive(Clone, Copy, PartialEq)]
struct Tag(u128);

impl Tag {
    const TOP_BITS: u128 = u128::MAX / 0xffff * 0x8000;

    /// ⊞, with no carry from one word to the next.
    fn plus(self, other: Self) -> Self {
        Self(
            ((self.0 & !Self::TOP_BITS) + (other.0 & !Self::TOP_BITS))
                ^ (self.0 ^ other.0) & Self::TOP_BITS,
        )
    }

    fn negated(self) -> Self {
        Self(!self.0).plus(Self(Self::TOP_BITS >> 15))
    }
}

/// How each sum in a list was made.
enum Origin {
    /// Sum i comes from change i to this block.
    Block(usize),
    /// It comes from these places in two other lists.
    Pairs(Vec<[u16; 2]>, Box<[Origin; 2]>),
}

fn change(block: &mut [u8], number: usize) {
    // No change is empty, so the message that is found is never the first.
    block.iter_mut().zip((number + 1).to_le_bytes()).for_each(|(byte, mask)| *byte ^= mask);
}

impl Origin {
    /// Makes the changes that gave the sum at `place`.
    fn apply(&self, place: usize, message: &mut [[u8; BLOCK]]) {
        match self {
            Self::Block(index) => change(&mut message[*index], place),
            Self::Pairs(pairs, halves) => {
                halves
                    .iter()
                    .zip(pairs[place])
                    .for_each(|(half, place)| half.apply(place.into(), message));
            }
        }
    }
}

struct Search<'a> {
    state: &'a CommonState,
    message: &'a [[u8; BLOCK]],
    ciphertext: &'a [[u8; BLOCK]],
    block_tags: u64,
}

impl Search<'_> {
    /// What each change to one block adds to the tag.
    fn changes(&mut self, index: usize) -> Vec<Tag> {
        self.block_tags += CHANGES as u64;
        let added = |number| {
            let (mut block, mut new, mut tag) =
                (self.ciphertext[index], self.message[index], [0; BLOCK]);
            change(&mut new, number);
            self.state
                .update_block(None, index as u64, &mut block, &new, &mut tag)
                .expect("that is a whole block");
            Tag(u128::from_le_bytes(tag))
        };
        (0..CHANGES).map(added).collect()
    }

    /// Sums of one change to each of 2^`level` blocks. Each level clears 11 more of their low bits, and the last
    /// all the rest. The words' carries run upwards, so bits that are cleared stay so.
    fn sums(&mut self, first: usize, level: u32) -> (Vec<Tag>, Origin) {
        if level == 0 {
            return (self.changes(first), Origin::Block(first));
        }
        let (left, from_left) = self.sums(first, level - 1);
        let (right, from_right) = self.sums(first + (1 << (level - 1)), level - 1);
        let mask = if level == LEVELS { u128::MAX } else { (1 << (11 * level - 1)) - 1 };
        let mut wanted = Vec::from_iter(right.iter().map(|tag| tag.negated().0 & mask).zip(0..));
        wanted.sort_unstable();
        let partners = |(tag, i): (&Tag, u16)| {
            let key = tag.0 & mask;
            let from = &wanted[wanted.partition_point(|other| other.0 < key)..];
            from.iter().take_while(move |other| other.0 == key).map(move |other| [i, other.1])
        };
        let pairs = Vec::from_iter(left.iter().zip(0..).flat_map(partners).take(LONGEST));
        let sums = pairs.iter().map(|&[i, j]| left[usize::from(i)].plus(right[usize::from(j)]));
        (sums.collect(), Origin::Pairs(pairs, Box::new([from_left, from_right])))
    }
}

fn state(dice: &mut Dice, width: usize) -> CommonState {
    let params = Params::new(Variant::Pi16K128, Version::V2)
        .with_width(width)
        .and_then(|it| it.with_tag_len(BLOCK));
    let cipher = params.and_then(|params| PiCipher::new(params, &dice.bytes::<16>()));
    cipher
        .and_then(|cipher| cipher.initialize(&dice.bytes::<4>()))
        .expect("the sizes are the variant's")
        .associate(b"")
}

fn seal(state: &CommonState, message: &[u8]) -> (Vec<u8>, Tag) {
    let (mut data, mut tag) = (message.to_vec(), [0; BLOCK]);
    state.seal(None, &mut data, &mut tag).expect("the tag has its length");
    (data, Tag(u128::from_le_bytes(tag)))
}

/// What the attack rests on: whether two changes, to different 16 bytes of a message, add up in its tag.
fn changes_add_up(state: &CommonState, dice: &mut Dice) -> bool {
    let (message, places) = (dice.vec(WIDE.1), WIDE.1 / BLOCK);
    let one = dice.below(places);
    let other = (one + 1 + dice.below(places - 1)) % places;
    let tag = |changed: &[usize]| {
        let mut message = message.clone();
        changed.iter().for_each(|place| change(&mut message[place * BLOCK..], 0));
        seal(state, &message).1
    };
    tag(&[one]).plus(tag(&[other])) == tag(&[one, other]).plus(tag(&[]))
}

pub(super) fn second_preimage(run: &Run<'_>) -> Result<Report> {
    const TRIALS: u64 = 100;
    let [found, block_tags, narrow, wide] = run.sum(|dice| {
        let (narrow, wide, message) =
            (state(dice, 4), state(dice, WIDE.0), dice.vec(BLOCK << LEVELS));
        let (ciphertext, tag) = seal(&narrow, &message);
        let (blocks, ciphertext) = (message.as_chunks().0, ciphertext.as_chunks().0);
        let mut search = Search { state: &narrow, message: blocks, ciphertext, block_tags: 0 };
        let ((sums, origin), mut second) = (search.sums(0, LEVELS), message.clone());
        if !sums.is_empty() {
            origin.apply(0, second.as_chunks_mut().0);
        }
        let is_found = second != message && seal(&narrow, &second).1 == tag;
        let mut count = |state| (0..TRIALS).filter(|_| changes_add_up(state, dice)).count() as u64;
        [is_found.into(), search.block_tags, count(&narrow), count(&wide)]
    })?;
    let rows = [
        Row::fraction("keys with a second message found", found, run.samples),
        Row::count("log₂ of its blocks", LEVELS.into()).printed("11"),
        Row::cost("log₂ of the blocks' tags computed", block_tags, run.samples).printed("22"),
        Row::fraction(
            "in blocks of 16 bytes: two changes add up in the tag",
            narrow,
            TRIALS * run.samples,
        ),
        Row::fraction("in one block of 4,096 bytes: the same", wide, TRIALS * run.samples),
    ];
    Ok(Report::of(rows)
        .note("The cipher is pi16-128-v2, and the attacker holds its key. The second message differs from the first in every block.")
        .note("The attack needs changes to add up, which they do not within a block. So a message of one wide block (N = 1,024) leaves only trying messages, at 2¹²⁸ for a tag of this length."))
}
