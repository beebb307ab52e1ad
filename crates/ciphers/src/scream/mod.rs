//! Scream (Halevi, Coppersmith and Jutla), the stream cipher of 2002.
//!
//! Scream and Scream-F are **for research**; **Scream-0 is broken**, as its own paper shows. None
//! authenticates, and none is constant time: indexing by secrets is the design. See
//! `docs/ciphers/scream.md`.

mod round;

use cipher::consts::U16;
use zeroize::Zeroizing;

use self::round::{Block, Tables};
use crate::keystream::{Generator, Keystream, stream_cipher};
use crate::secret::opaque;
use crate::simd::Lanes;

/// A member of the family.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    /// §2.1: a keyed S-box. The paper's appendix calls it Scream-S.
    Scream,
    /// §2: the toy, with a fixed S-box. **Broken.**
    Scream0,
    /// §5: a fixed S-box, and a step through the secret mask table.
    ScreamF,
}

/// The first 16 bytes of π's fraction.
const PI: [u8; 16] = 0x243f_6a88_85a3_08d3_1319_8a2e_0370_7344_u128.to_be_bytes();

fn columns(bytes: &[u8; 16]) -> Block {
    [0, 1, 2, 3].map(|j| u32::from_le_bytes(bytes.as_chunks().0[j]))
}

/// A key after its set-up, which serves any number of nonces, for 2^64 bytes in all.
#[derive(Clone)]
pub struct Key {
    variant: Variant,
    tables: Tables,
    w0: Zeroizing<[Block; 16]>,
}
opaque!(Key);

impl Key {
    /// Figure 4.
    pub fn new(variant: Variant, seed: &[u8; 16]) -> Self {
        let tables = Tables::new((variant == Variant::Scream).then_some(seed));
        let mut a = columns(seed);
        let b = tables.f(a.xor(columns(&PI)));
        let w0 = Zeroizing::new([(); 16].map(|()| {
            a = (0..4).fold(a, |a, _| tables.f(a)).xor(b);
            a
        }));
        Self { variant, tables, w0 }
    }

    /// Figure 5: starts the stream of one nonce, which must never be used again with this key.
    pub fn stream(&self, nonce: &[u8; 16]) -> Stream {
        let (f, w0) = (|x| self.tables.f(x), &self.w0);
        let z = f(f(columns(nonce).xor(w0[1])));
        let y = f(f(z.xor(w0[3])));
        let a = f(f(y.xor(w0[5])));
        let x = f(a.xor(w0[7]));
        let (mut b, mut w) = (x, w0.clone());
        for [even, odd] in w.as_chunks_mut().0 {
            b = f(b.xor(*even));
            (*even, *odd) = (even.xor(a), odd.xor(b));
        }
        let table_step = self.variant == Variant::ScreamF;
        let state =
            State { table_step, tables: self.tables.clone(), xyz: [x, y, z].into(), w, i_w: 0 };
        Stream(Keystream::new(state, 1 << 64))
    }
}

#[derive(Clone)]
struct State {
    table_step: bool,
    tables: Tables,
    xyz: Zeroizing<[Block; 3]>,
    w: Zeroizing<[Block; 16]>,
    i_w: usize,
}

impl State {
    /// Figure 3, lines 2 to 17: sixteen blocks.
    #[inline(always)]
    fn pass<const TABLE_STEP: bool>(&mut self, data: &mut [u8; 256]) {
        let [mut x, mut y, z] = *self.xyz;
        let (quads, _) = data.as_chunks_mut::<4>().0.as_chunks_mut::<4>().0.as_chunks_mut::<4>();
        for (quad, (blocks, masks)) in quads.iter_mut().zip(self.w.as_chunks::<4>().0).enumerate() {
            // The rotations by 8 and 4 bytes only reorder columns: step i reads column j ^ order.
            macro_rules! step {
                ($i:literal, $order:literal) => {
                    x = self.tables.f(x.xor([y[$order], y[1 ^ $order], y[2 ^ $order], y[3 ^ $order]]));
                    if TABLE_STEP {
                        // §5, lines 3a to 3e. They run in order: the last sees what the first wrote.
                        for j in 0..4 {
                            x[j] ^= self.w.as_flattened()[(x[(j + 1) % 4] & 0x3e) as usize + 1 - j % 2];
                        }
                    }
                    x = x.xor(z);
                    for (j, bytes) in blocks[$i].iter_mut().enumerate() {
                        *bytes = (u32::from_le_bytes(*bytes) ^ masks[$i][j] ^ x[j]).to_le_bytes();
                    }
                };
            }
            step!(0, 0);
            step!(1, 2);
            step!(2, 3);
            step!(3, 1);
            y = [y[1], y[0], y[3], y[2]];
            if quad < 3 {
                // Each half moves right by three bytes, which in little-endian words is a shift up.
                y = [0, 1, 2, 3].map(|j| y[j] << 24 | y[j ^ 1] >> 8);
            }
        }
        y = self.tables.f(y.xor(z));
        *self.xyz = [x, y, self.tables.f(z.xor(y))];
        self.w[self.i_w % 16] = self.tables.f(self.w[self.i_w % 16]);
        self.i_w = (self.i_w + 1) % 16;
    }
}

impl Generator<256> for State {
    fn apply(&mut self, units: &mut [[u8; 256]]) {
        for unit in units {
            if self.table_step { self.pass::<true>(unit) } else { self.pass::<false>(unit) }
        }
    }
}

/// A `StreamCipher` of any variant. It ends after 2^64 bytes.
#[derive(Clone)]
pub struct Stream(Keystream<State, 256>);
opaque!(Stream);
stream_cipher!([] Stream, 0);

macro_rules! named {
    ($($name:ident),*) => {$(
        #[doc = concat!("A [`Stream`] of [`Variant::", stringify!($name), "`], with `KeyIvInit`.")]
        #[derive(Clone)]
        pub struct $name(Stream);
        opaque!($name);
        stream_cipher!([] $name, 0.0);

        impl cipher::KeySizeUser for $name {
            type KeySize = U16;
        }

        impl cipher::IvSizeUser for $name {
            type IvSize = U16;
        }

        impl cipher::KeyIvInit for $name {
            fn new(key: &cipher::Key<Self>, nonce: &cipher::Iv<Self>) -> Self {
                Self(Key::new(Variant::$name, key.as_ref()).stream(nonce.as_ref()))
            }
        }
    )*};
}
named!(Scream, Scream0, ScreamF);

#[cfg(test)]
mod tests {
    use bestiary_testkit::seeded;
    use bestiary_twins::scream as twin;
    use cipher::{KeyIvInit, StreamCipher};
    use proptest::prelude::*;

    use super::*;

    fn check<S: KeyIvInit + StreamCipher>(
        name: &str,
        key: &[u8],
        nonce: &[u8],
        len: usize,
        piece: usize,
    ) {
        let (mut stream, mut data) = (S::new_from_slices(key, nonce).unwrap(), std::vec![0; len]);
        data.chunks_mut(piece).for_each(|piece| stream.apply_keystream(piece));
        assert!(
            data == twin::Scream::new(twin::Variant::named(name), key).keystream(nonce, len),
            "{name}"
        );
        assert!(
            S::new_from_slices(&key[1..], nonce).is_err()
                && S::new_from_slices(key, &nonce[1..]).is_err()
        );
    }

    proptest! {
        #![proptest_config(seeded(24))]

        #[test]
        fn any_split_agrees_with_the_twin(key: [u8; 16], nonce: [u8; 16], len in 0..9000usize, piece in 1..700usize) {
            check::<Scream>("scream", &key, &nonce, len, piece);
            check::<Scream0>("scream-0", &key, &nonce, len, piece);
            check::<ScreamF>("scream-f", &key, &nonce, len, piece);
        }
    }
}
