//! §4 and §5: key and IV set-up.

use super::Variant;
use super::arrays::{Arrays, positions};
use crate::secret::wipe;
use crate::simd::Lanes;

/// Figure 4: the internal permutation.
static T: [u8; 256] = [
    0xb3, 0x99, 0x0d, 0x24, 0x41, 0x7f, 0xe6, 0x21, 0x77, 0x2f, 0xfb, 0xa9, 0xc0, 0xe0, 0x37, 0x11,
    0xa4, 0x94, 0x38, 0x95, 0x97, 0x22, 0xcd, 0x8f, 0xd8, 0x43, 0xb2, 0xd7, 0x16, 0x20, 0xc2, 0x55,
    0xc5, 0x8c, 0x96, 0x1a, 0xfe, 0x4f, 0x9c, 0x02, 0x7c, 0xbc, 0x04, 0xe1, 0x46, 0x6a, 0x70, 0xff,
    0xeb, 0xc7, 0x1c, 0x05, 0x19, 0x83, 0x13, 0x28, 0xb9, 0xc3, 0x12, 0x89, 0x98, 0x6f, 0x4d, 0xb8,
    0x45, 0xaa, 0xf6, 0x9b, 0x36, 0x26, 0xfd, 0x56, 0xd4, 0x6e, 0x2b, 0x7d, 0xac, 0xdb, 0xce, 0xf0,
    0x92, 0xd3, 0x5c, 0x09, 0xe5, 0x71, 0x65, 0x3e, 0x9e, 0x60, 0x7e, 0x6b, 0xbd, 0x23, 0xcf, 0x2e,
    0x4b, 0xf5, 0x62, 0x3d, 0x00, 0x9d, 0xf1, 0x5f, 0x50, 0x61, 0xdf, 0xb4, 0xa3, 0x17, 0xed, 0x88,
    0x30, 0xf9, 0xf3, 0x48, 0x06, 0xee, 0x39, 0x42, 0x64, 0x79, 0x73, 0x5e, 0x93, 0xa0, 0x32, 0x8a,
    0x8d, 0xb0, 0x0f, 0xba, 0x4c, 0xbb, 0xfc, 0xb1, 0x85, 0x86, 0xf2, 0xa7, 0x15, 0x87, 0xd1, 0x63,
    0xf4, 0xb5, 0xf7, 0x40, 0xec, 0xdc, 0x58, 0x81, 0x31, 0x5a, 0xc6, 0xc4, 0x4a, 0x57, 0xb7, 0xea,
    0x35, 0xe7, 0x0e, 0xa1, 0x51, 0x34, 0x0b, 0x9f, 0xc9, 0xe8, 0xa6, 0xdd, 0xda, 0x1f, 0xf8, 0xc8,
    0x07, 0x4e, 0xa8, 0x0a, 0xe4, 0x03, 0x75, 0x78, 0xab, 0xe3, 0x2c, 0x0c, 0xd0, 0x2a, 0x8e, 0x10,
    0xe9, 0xcc, 0x54, 0xae, 0x3b, 0x6d, 0xd6, 0x3a, 0x90, 0x47, 0x8b, 0x25, 0x84, 0x66, 0x01, 0xa5,
    0x76, 0x3c, 0x49, 0x82, 0x1b, 0xd5, 0xd9, 0x6c, 0x7b, 0xe2, 0x18, 0x91, 0x2d, 0x67, 0x7a, 0x68,
    0x80, 0x14, 0xaf, 0x27, 0xca, 0x72, 0x9a, 0x5d, 0xad, 0xef, 0x5b, 0x69, 0xde, 0x3f, 0xa2, 0x59,
    0x08, 0x74, 0xcb, 0xbf, 0x52, 0x53, 0x33, 0xc1, 0x44, 0x1e, 0xd2, 0x29, 0x1d, 0xfa, 0xbe, 0xb6,
];

fn t(x: u32) -> u32 {
    T[usize::from(x as u8)].into()
}

/// Figure 5: fills `y`, which is Y\[-3\] to Y\[n\].
pub(super) fn key_setup(key: &[u8], iv_len: usize, y: &mut [u32]) {
    let sizes = [(key.len() - 1) as u8, (iv_len - 1) as u8, key[0], key[key.len() - 1]];
    let mut s = sizes.into_iter().fold(0, |s, x| s << 8 | t(s ^ u32::from(x)));
    let stir = |s: u32, x: &u8| {
        let u = s.wrapping_add((*x).into());
        u.rotate_left(8) ^ t(u)
    };
    s = key.iter().fold(s, stir);
    for &x in key {
        let u = s.wrapping_add(x.into());
        s = u ^ u.rotate_left(8).wrapping_add(t(u));
    }
    for (y, x) in y.iter_mut().zip(key.iter().cycle()) {
        s = stir(s, x);
        *y = s;
    }
}

/// Figures 6 and 7, for a P of `N` entries. `arrays.y` starts with what [`key_setup`] made.
pub(super) fn iv_setup<const N: usize>(
    variant: Variant,
    key_len: usize,
    iv: &[u8],
    arrays: &mut Arrays,
) {
    let Arrays { p, y, .. } = arrays;
    let (len, bits, repaired) = (iv.len(), N.ilog2(), variant.is_repaired());

    // An affine permutation, which the large variants pass through T.
    let v = (u32::from(iv[0]) ^ y[3] >> 16) % N as u32;
    let d = ((u32::from(iv[1 % len]) ^ y[4] >> 16) % 256) | 1;
    for (j, p) in (0..).zip(&mut p[..N]) {
        *p = if N == 256 { t(v + j * d) } else { (v + j * d) % 64 } as u8;
    }
    let mut s =
        u32::from_be_bytes([v as u8, d as u8, p[N - 2], p[N - 1]]) ^ y[0].wrapping_add(y[N + 3]);

    // Two passes over the IV make EIV. TPy6 keeps twice as many of its six-bit values.
    let doubled = variant == Variant::TPy6;
    let (mut eiv, eiv_len) = ([0; 64], if doubled { 2 * len } else { len });
    for j in 0..len {
        let u = s.wrapping_add(iv[j].into()).wrapping_add(y[j]);
        eiv[j] = p[u as usize % N];
        s = u32::from(eiv[j])
            ^ if doubled {
                eiv[len + j] = p[(u >> 2) as usize % N];
                u.rotate_left(12) ^ u32::from(eiv[len + j]) << 6
            } else {
                u.rotate_left(bits)
            };
    }
    // The repair: feeding EIV rather than the IV again keeps IV differences from cancelling.
    let fed = |j: usize, previous: u8| u32::from(if repaired { previous } else { iv[j] });
    let mut u = s.wrapping_add(fed(0, eiv[eiv_len - 1])).wrapping_add(y[N + 3]);
    // Each look-up waits for the one before. `index` is u modulo N, found without waiting for the
    // new EIV value to be reduced.
    let mut index = u;
    #[allow(clippy::needless_range_loop, reason = "j also places the next step's inputs")]
    for j in 0..eiv_len {
        let (entry, before) = (p[index as usize % N], eiv[j]);
        eiv[j] = before.wrapping_add(entry) & (N - 1) as u8;
        s = u.rotate_left(bits) ^ u32::from(entry);
        let next = (j + 1).min(eiv_len - 1);
        let known = y[N + 3 - next].add_here(fed(next, before));
        index = s.wrapping_add(known.add_here(if repaired { entry.into() } else { 0 }));
        u = s.wrapping_add(fed(next, eiv[j])).wrapping_add(y[N + 3 - next]);
    }

    // N + 4 steps of mixing. TPy6 drops the second half of its EIV here, as the designers' code does.
    s = if repaired {
        mix::<N, true>(s, &mut eiv[..len], p, y)
    } else {
        mix::<N, false>(s, &mut eiv[..len], p, y)
    };
    wipe(&mut eiv, 0);

    let at = positions(N);
    s = [at.first, at.second, at.feed].iter().fold(s, |s, i| s.wrapping_add(y[N + 4 + i + 3]));
    // An all-zero state would stay so for ever.
    arrays.s = if s == 0 { 0x8765_4321 + 8 * key_len as u32 + ((8 * len as u32) << 16) } else { s };
    arrays.start = N + 4;
}

/// The last part of Figure 7. Returns s.
///
/// Each step's look-up in Y waits for that of an earlier one, so whatever does not depend on the
/// look-up is added first, and pinned there.
#[inline(always)]
fn mix<const N: usize, const REPAIRED: bool>(
    mut s: u32,
    eiv: &mut [u8],
    p: &mut [u8],
    y: &mut [u32],
) -> u32 {
    let (mut j, mut next_s) = (0, s.rotate_left(8).wrapping_add(y[N + 3]));
    for i in 0..N + 4 {
        let (p, y) = (&mut p[i..i + 257], &mut y[i..i + 261]);
        let x = (u32::from(eiv[j]) ^ s) as usize % N;
        eiv[j] = x as u8;
        j = if j + 1 == eiv.len() { 0 } else { j + 1 };
        p[N] = p[x];
        p[x] = p[0];
        y[N + 4] = if REPAIRED {
            s = next_s;
            let term = s ^ y[x + 3];
            next_s = s.rotate_left(8).add_here(y[0]).wrapping_add(term);
            y[0].wrapping_add(term)
        } else {
            s = (s ^ y[0]).wrapping_add(y[x + 3]);
            s
        };
    }
    s
}
