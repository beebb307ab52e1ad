//! Batches of independent messages. One message is serial; several need not be.

use super::lanes::{AllSets, LANES, Message, OneSet, Slot};
use super::message::Stream;
use super::state::GROUP;
use super::{Phelix, Tag};
use crate::Error;
use crate::secret::verify;
use crate::simd::Backend;

/// How many messages run side by side, which depends on the CPU. Batches of a multiple of
/// this, with messages of about one length, go fastest.
pub fn lanes() -> usize {
    let backend = Backend::current();
    backend.sets() * backend.width() / 4
}

/// With fewer lanes in use than this, the scalar code is quicker.
const WORTHWHILE: usize = 3;

/// A message with fewer groups left than this is finished sooner than it is moved into a lane.
const FEWEST_GROUPS: usize = 2;

/// A message of this many bytes repays a head start, and the setting up of several sets of lanes.
const LONG: usize = 16 << 10;

/// The bytes in a line of the cache.
const LINE: usize = 64;

/// How many messages may share a set of the cache.
const SHARING: usize = 4;

/// How much further on each set of lanes starts than the one before. That leaves room in the cache for
/// the lines that a set has just written, and those that it has asked for.
const APART: usize = 8 * LINE;

impl Phelix {
    /// Prepares `data` for [`seal_batch`] or [`open_batch`].
    pub fn message<'a>(
        &self,
        nonce: &[u8; 16],
        aad: &[u8],
        data: &'a mut [u8],
    ) -> Result<Message<'a>, Error> {
        let mut message = Message { stream: Stream::new(self, nonce), data };
        message.stream.begin(aad).map(|()| message)
    }
}

/// Encrypts each message in place, as [`Phelix::seal`] would, and passes the tags to `each` in order.
pub fn seal_batch<'a>(messages: impl IntoIterator<Item = Message<'a>>, each: impl FnMut(Tag)) {
    run::<false, _, _>(messages.into_iter().map(|message| (message, ())), |tag, _, ()| tag, each);
}

/// Decrypts each message in place against its tag, as [`Phelix::open`] would, and passes the results
/// to `each` in order. A message that fails is blanked, and the others are not affected.
pub fn open_batch<'a, T: AsRef<[u8]>>(
    messages: impl IntoIterator<Item = (Message<'a>, T)>,
    each: impl FnMut(Result<(), Error>),
) {
    let messages = messages.into_iter().map(|(message, tag)| (message, Tag::copy_of(tag.as_ref())));
    run::<true, _, _>(messages, |computed, data, tag| verify(&computed, &tag, data), each);
}

/// The caller's code runs only between batches, so its panic cannot leave plaintext unverified.
fn run<'a, const DECRYPT: bool, T, R>(
    messages: impl Iterator<Item = (Message<'a>, T)>,
    finish: impl Fn(Tag, &mut [u8], T) -> R,
    mut each: impl FnMut(R),
) {
    let (backend, lanes, mut messages) = (Backend::current(), lanes(), messages.fuse());
    let (mut batch, mut results) = ([const { None }; LANES], [const { None }; LANES]);
    loop {
        let slots = batch[..lanes].iter_mut();
        let n = slots.zip(&mut messages).map(|(slot, message)| *slot = Some(message)).count();
        if n == 0 {
            return;
        }
        if n >= WORTHWHILE && !matches!(backend, Backend::Portable) {
            let mut active = [const { None }; LANES];
            for (active, (message, _)) in active.iter_mut().zip(batch[..n].iter_mut().flatten()) {
                *active = Some(message);
            }
            together::<DECRYPT>(backend, &mut active[..n]);
        }
        for (slot, result) in batch[..n].iter_mut().zip(&mut results) {
            *result = slot.take().map(|(mut message, extra)| {
                message.advance_to::<DECRYPT>(message.data.len());
                finish(message.stream.tag(), message.data, extra)
            });
        }
        results[..n].iter_mut().filter_map(Option::take).for_each(&mut each);
    }
}

/// Advances messages side by side for as long as enough of them have whole groups left.
fn together<const DECRYPT: bool>(backend: Backend, messages: &mut [Slot<'_, '_>]) {
    let set = backend.width() / 4;
    let are_long = messages.iter().flatten().all(|message| message.data.len() >= LONG);
    let in_sets = backend.sets() > 1 && messages.len() == LANES && are_long;
    for messages in messages.chunks_mut(set) {
        give_head_starts::<DECRYPT>(messages, in_sets);
    }
    if in_sets {
        for (m, messages) in messages.chunks_mut(set).enumerate().skip(1) {
            let groups = groups_in_all(messages).min(m * APART / GROUP);
            backend.run(OneSet::<DECRYPT> { messages, groups });
        }
        backend.run(AllSets::<DECRYPT> { groups: groups_in_all(messages), messages });
    }
    for mut messages in messages.chunks_mut(set) {
        loop {
            messages = keep(messages, |message| message.groups_left() >= FEWEST_GROUPS);
            if messages.len() < WORTHWHILE {
                break;
            }
            backend.run(OneSet::<DECRYPT> { groups: groups_in_all(messages), messages });
        }
    }
}

/// Messages that lie a multiple of 4 KiB apart share the cache's sets, and sixteen of them evict
/// each other. So such messages are given different head starts, if they are long enough to repay it.
/// `to_line` also takes each to the start of a line, as far as whole words can.
fn give_head_starts<const DECRYPT: bool>(messages: &mut [Slot<'_, '_>], to_line: bool) {
    let mut first = None;
    for (i, message) in messages.iter_mut().flatten().enumerate() {
        let offset = message.data.as_ptr().addr() % 4096;
        let shares = offset == *first.get_or_insert(offset) && message.data.len() >= LONG;
        let lines = if shares { i / SHARING } else { 0 };
        let words = if to_line { offset.wrapping_neg() % LINE / 4 } else { 0 };
        if lines + words > 0 {
            message.advance_to::<DECRYPT>(LINE * lines + 4 * words);
        }
    }
}

fn groups_in_all(messages: &[Slot<'_, '_>]) -> usize {
    messages.iter().flatten().map(|message| message.groups_left()).min().unwrap_or(0)
}

/// Moves the messages that are `wanted` to the front, and returns them.
fn keep<'a, 'b, 'c>(
    messages: &'c mut [Slot<'a, 'b>],
    wanted: impl Fn(&Message<'_>) -> bool,
) -> &'c mut [Slot<'a, 'b>] {
    let mut kept = 0;
    for i in 0..messages.len() {
        if messages[i].as_deref().is_some_and(&wanted) {
            messages.swap(kept, i);
            kept += 1;
        }
    }
    &mut messages[..kept]
}

#[test]
fn the_counter_s_high_bits_count_in_lanes_and_out() {
    use bestiary_testkit::pattern;
    let (key, nonce) = (pattern(20), [3; 16]);
    let starts = [1 << 31, 1 << 32, 1 << 40]
        .into_iter()
        .flat_map(|c: u64| (0..48).step_by(5).map(move |gap| c - gap));
    let expected = starts.clone().map(|c| {
        let mut twin = bestiary_twins::phelix::Phelix::new(&key, &nonce, 128);
        twin.c = c;
        twin.encrypt(b"", &pattern(301))
    });
    let expected: std::vec::Vec<_> = expected.collect();
    crate::simd::on_each_backend(|| {
        let phelix = Phelix::with_key(&key).unwrap();
        let (mut buffers, mut tags) = (std::vec![pattern(301); expected.len()], std::vec![]);
        let messages = buffers.iter_mut().zip(starts.clone()).map(|(data, c)| {
            let mut message = phelix.message(&nonce, b"", data).unwrap();
            message.stream.state.jump_to(c);
            message
        });
        seal_batch(messages, |tag| tags.push(tag));
        assert!(
            buffers
                .iter()
                .zip(tags)
                .map(|(data, tag)| [data, &tag[..]].concat())
                .eq(expected.iter().cloned())
        );
    });
}

#[test]
fn the_counter_s_high_bits_count_in_all_the_sets_together() {
    use bestiary_testkit::pattern;
    let (key, nonce) = (pattern(20), [3; 16]);
    // The epoch ends during the head starts, just as they end, or among the stretches.
    for gap in [1, 16, 2 * APART as u64 / 4, 3000] {
        let mut twin = bestiary_twins::phelix::Phelix::new(&key, &nonce, 128);
        twin.c = (1 << 31) - gap;
        let expected = twin.encrypt(b"", &pattern(LONG));
        crate::simd::on_each_backend(|| {
            let (phelix, mut all) = (Phelix::with_key(&key).unwrap(), pattern(LONG).repeat(LANES));
            let messages = all.chunks_mut(LONG).map(|data| {
                let mut message = phelix.message(&nonce, b"", data).unwrap();
                message.stream.state.jump_to((1 << 31) - gap);
                message
            });
            seal_batch(messages, |tag| assert_eq!(tag[..], expected[LONG..]));
            assert!(all.chunks(LONG).all(|data| data == &expected[..LONG]));
        });
    }
}

#[test]
#[cfg_attr(not(panic = "unwind"), ignore = "a panic cannot be caught here")]
fn a_panic_in_the_callback_leaves_no_unverified_plaintext() {
    let (phelix, mut buffers) = (Phelix::with_key(b"key").unwrap(), [[0; 256]; LANES]);
    let messages = buffers.iter_mut().map(|data| phelix.message(&[0; 16], b"", data).unwrap());
    let open = || open_batch(messages.zip([[0; 16]; LANES]), Result::unwrap);
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(open)).is_err());
    assert_eq!(buffers, [[0; 256]; LANES]);
}
