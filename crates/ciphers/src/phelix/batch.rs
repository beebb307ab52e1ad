//! Independent messages across vector lanes. One message is serial; several need not be.

use super::message::Stream;
use super::state::{GROUP, Window};
use super::{Phelix, Tag};
use crate::Error;
use crate::secret::{opaque, verify};
use crate::simd::{Backend, Kernel, Packed, Vector, WIDEST, transpose};

/// The most lanes that any back end of this target has.
const LANES: usize = WIDEST / 4;

/// How many messages run side by side, which depends on the CPU. Batches of a multiple of
/// this, with messages of about one length, go fastest.
pub fn lanes() -> usize {
    Backend::current().width() / 4
}

/// With fewer lanes in use than this, the scalar code is quicker.
const WORTHWHILE: usize = 3;

/// A message with fewer groups left than this is finished sooner than it is moved into a lane.
const FEWEST_GROUPS: usize = 2;

/// One message of a batch. Each may have its own key and any length.
pub struct Message<'a> {
    stream: Stream,
    data: &'a mut [u8],
}
opaque!(Message<'a>);

impl Message<'_> {
    /// Takes the message on to byte `end`, alone.
    fn advance_to<const DECRYPT: bool>(&mut self, end: usize) {
        let rest = &mut self.data[self.stream.len as usize..end];
        self.stream.apply::<DECRYPT>(rest).expect("a slice is shorter than 2^64 bytes");
    }
}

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
    let (backend, mut messages) = (Backend::current(), messages.fuse());
    loop {
        let mut batch: [_; LANES] =
            core::array::from_fn(|i| if i < backend.width() / 4 { messages.next() } else { None });
        if batch[0].is_none() {
            return;
        }
        backend.run(Together::<DECRYPT>(
            batch.each_mut().map(|slot| slot.as_mut().map(|(message, _)| message)),
        ));
        let results = batch.map(|slot| {
            let (mut message, extra) = slot?;
            message.advance_to::<DECRYPT>(message.data.len());
            Some(finish(message.stream.tag(), message.data, extra))
        });
        results.into_iter().flatten().for_each(&mut each);
    }
}

/// Advances a message in each lane for as long as enough of them have whole groups left.
struct Together<'a, 'b, const DECRYPT: bool>([Option<&'a mut Message<'b>>; LANES]);

impl<const DECRYPT: bool> Together<'_, '_, DECRYPT> {
    /// Messages that lie a multiple of 4 KiB apart share the cache's sets, and sixteen of them evict
    /// each other. So such messages are given different head starts, if they are long enough to repay it.
    fn stagger(&mut self) {
        let mut first = None;
        for (i, message) in self.0.iter_mut().flatten().enumerate() {
            let offset = message.data.as_ptr().addr() % 4096;
            if offset == *first.get_or_insert(offset) && message.data.len() >= 16 << 10 {
                message.advance_to::<DECRYPT>(64 * (i / 4));
            }
        }
    }
}

impl<const DECRYPT: bool> Kernel for Together<'_, '_, DECRYPT> {
    type Output = ();

    #[inline(always)]
    fn vector<V: Vector>(mut self, cpu: V::Cpu) {
        let ready =
            |m: &Message<'_>| m.stream.state.groups_in(m.data.len() - m.stream.len as usize);
        self.stagger();
        loop {
            for slot in &mut self.0 {
                slot.take_if(|message| ready(message) < FEWEST_GROUPS);
            }
            if self.0.iter().flatten().count() < WORTHWHILE {
                return;
            }
            let groups = self.0.iter().flatten().map(|message| ready(message)).min().unwrap_or(0);
            advance::<V, DECRYPT>(cpu, &mut self.0, groups);
        }
    }

    fn portable(self) {}
}

/// One field of each lane's window, as lanes.
#[inline(always)]
fn gather<V: Vector, const N: usize>(cpu: V::Cpu, lanes: [[u32; N]; LANES]) -> [Packed<V, 32>; N] {
    let mut words = [Packed(V::splat::<32>(cpu, 0)); N];
    for (i, word) in words.iter_mut().enumerate() {
        let mut bytes = [0; WIDEST];
        for (bytes, lane) in bytes.as_chunks_mut().0.iter_mut().zip(&lanes) {
            *bytes = lane[i].to_le_bytes();
        }
        *word = Packed(V::load(cpu, &bytes));
    }
    words
}

/// The inverse of [`gather`].
#[inline(always)]
fn scatter<V: Vector, const N: usize>(words: [Packed<V, 32>; N]) -> [[u32; N]; LANES] {
    let mut lanes = [[0; N]; LANES];
    for (i, word) in words.iter().enumerate() {
        let mut bytes = [0; WIDEST];
        word.0.store(&mut bytes);
        for (&bytes, lane) in bytes.as_chunks().0.iter().zip(&mut lanes) {
            lane[i] = u32::from_le_bytes(bytes);
        }
    }
    lanes
}

#[inline(always)]
fn advance<V: Vector, const DECRYPT: bool>(
    cpu: V::Cpu,
    messages: &mut [Option<&mut Message<'_>>; LANES],
    groups: usize,
) {
    let idle = Window { z: [0; 5], old: [0; 4], x0: [0; 8], x1: [0; 8] };
    let windows =
        messages.each_ref().map(|slot| slot.as_ref().map_or(idle, |m| m.stream.state.window()));
    let mut window = Window {
        z: gather::<V, _>(cpu, windows.map(|w| w.z)),
        old: gather(cpu, windows.map(|w| w.old)),
        x0: gather(cpu, windows.map(|w| w.x0)),
        x1: gather(cpu, windows.map(|w| w.x1)),
    };

    // An idle lane has no data: it reads zeros, and what it writes is dropped.
    let data = messages.each_mut().map(|slot| match slot {
        Some(m) => m.data[m.stream.len as usize..].as_chunks_mut::<GROUP>().0,
        None => &mut [],
    });
    let zero = window.z[0].0;
    for g in 0..groups {
        // Piece p of a vector serves lanes 4p to 4p + 3, and takes half a group from each in turn.
        let mut words = [zero; 8];
        for (half, words) in words.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            for (i, row) in words.iter_mut().enumerate() {
                *row = V::load_pieces(
                    cpu,
                    #[inline(always)]
                    |p| &data[4 * p + i].get(g).unwrap_or(&[0; GROUP]).as_chunks().0[half],
                );
            }
            *words = transpose::<V, 32, 4>(*words);
        }
        window.group::<DECRYPT, V>(&mut words, |&word| Packed(word), |word| word.0);
        for (half, &words) in words.as_chunks().0.iter().enumerate() {
            for (i, row) in transpose::<V, 32, 4>(words).into_iter().enumerate() {
                for p in 0..V::PIECES {
                    if let Some(bytes) = data[4 * p + i].get_mut(g) {
                        row.store_piece(p, &mut bytes.as_chunks_mut().0[half]);
                    }
                }
            }
        }
    }

    let (z, old) = (scatter(window.z), scatter(window.old));
    for (i, slot) in messages.iter_mut().enumerate() {
        if let Some(message) = slot {
            message.stream.state.resume(z[i], old[i], groups);
            message.stream.len += (GROUP * groups) as u64;
        }
    }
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
#[cfg_attr(not(panic = "unwind"), ignore = "a panic cannot be caught here")]
fn a_panic_in_the_callback_leaves_no_unverified_plaintext() {
    let (phelix, mut buffers) = (Phelix::with_key(b"key").unwrap(), [[0; 256]; LANES]);
    let messages = buffers.iter_mut().map(|data| phelix.message(&[0; 16], b"", data).unwrap());
    let open = || open_batch(messages.zip([[0; 16]; LANES]), Result::unwrap);
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(open)).is_err());
    assert_eq!(buffers, [[0; 256]; LANES]);
}
