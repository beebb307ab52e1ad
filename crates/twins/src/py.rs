//! Biham and Seberry, *Py (Roo): A Fast and Secure Stream Cipher using Rolling Arrays*, with the
//! designers' later Pypy and T versions. The arrays really roll, one entry at a time.

use crate::trace::{note, step};

/// Figure 4: the internal permutation.
pub const T: [u8; 256] = [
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
    u32::from(T[x as usize % 256])
}

/// A member of the family.
#[derive(Clone, Copy, Debug)]
pub struct Variant {
    /// The entries in P: 256, or 64 in Py6 (§7).
    pub n: usize,
    /// Whether the IV set-up is that of the T versions.
    pub repaired: bool,
    /// Whether each step drops its first output word, as Pypy does.
    pub halved: bool,
}

impl Variant {
    /// The variant called `py`, `py6`, `pypy`, `tpy`, `tpy6` or `tpypy`.
    pub fn named(name: &str) -> Self {
        let n = if name.ends_with('6') { 64 } else { 256 };
        Self { n, repaired: name.starts_with('t'), halved: name.ends_with("pypy") }
    }
}

/// The state of a stream. The paper's Y\[i\] is `y[i + 3]`.
#[derive(Clone)]
pub struct Py {
    variant: Variant,
    /// The permutation.
    pub p: Vec<u8>,
    /// The words Y\[-3\] to Y\[n\].
    pub y: Vec<u32>,
    /// The word s.
    pub s: u32,
}

/// §4, Figure 5: Y as the key leaves it.
pub fn key_setup(n: usize, key: &[u8], iv_len: usize) -> Vec<u32> {
    let k = key.len();
    let mut s = 0;
    for x in [k as u32 - 1, iv_len as u32 - 1, key[0].into(), key[k - 1].into()] {
        s = s << 8 | t(s ^ x);
    }
    step!("4", "key setup");
    note!("s at the start" = s);
    for &x in key {
        let u = s.wrapping_add(x.into());
        s = u.rotate_left(8) ^ t(u);
    }
    note!("s after pass 1" = s);
    for &x in key {
        let u = s.wrapping_add(x.into());
        s = u ^ u.rotate_left(8).wrapping_add(t(u));
    }
    note!("s after pass 2" = s);
    let next = |j: usize| {
        let u = s.wrapping_add(key[j % k].into());
        s = u.rotate_left(8) ^ t(u);
        s
    };
    (0..n + 4).map(next).collect()
}

/// §5, Figure 6: the first P, the array EIV and s.
pub fn iv_setup_part_1(variant: Variant, y: &[u32], iv: &[u8]) -> (Vec<u8>, Vec<u8>, u32) {
    let (n, l) = (variant.n, iv.len());
    let b = n.ilog2();
    let v = (u32::from(iv[0]) ^ y[3] >> 16) % n as u32;
    let d = ((u32::from(iv[1 % l]) ^ y[4] >> 16) % 256) | 1;
    let entry = |j: u32| if n == 256 { t(v + j * d) as u8 } else { ((v + j * d) % 64) as u8 };
    let p: Vec<u8> = (0..n as u32).map(entry).collect();
    let at = |x: u32| p[x as usize % n];
    let mut s =
        u32::from_be_bytes([v as u8, d as u8, p[n - 2], p[n - 1]]) ^ y[0].wrapping_add(y[n + 3]);

    step!("5", "IV setup, part 1");
    note!("v" = v as u8, "d" = d as u8, "P" = p, "s at the start" = s);

    let tpy6 = variant.repaired && n == 64;
    let mut e = vec![0; if tpy6 { 2 * l } else { l }];
    for j in 0..l {
        let u = s.wrapping_add(iv[j].into()).wrapping_add(y[j]);
        e[j] = at(u);
        s = if tpy6 {
            e[l + j] = at(u >> 2);
            u.rotate_left(12) ^ u32::from(e[j]) ^ u32::from(e[l + j]) << 6
        } else {
            u.rotate_left(b) ^ u32::from(e[j])
        };
    }
    note!("EIV after pass 1" = e, "s after pass 1" = s);
    for j in 0..e.len() {
        let byte = if variant.repaired { e[(j + e.len() - 1) % e.len()] } else { iv[j] };
        let u = s.wrapping_add(byte.into()).wrapping_add(y[n + 3 - j]);
        e[j] = ((usize::from(e[j]) + usize::from(at(u))) % n) as u8;
        s = u.rotate_left(b) ^ u32::from(at(u));
    }
    e.truncate(l);
    note!("EIV" = e, "s" = s);
    (p, e, s)
}

/// The fixed positions of a step, in the order in which Figure 3 uses them.
fn positions(n: usize) -> [usize; 7] {
    if n == 256 { [185, 72, 239, 116, 26, 208, 153] } else { [43, 18, 57, 26, 8, 21, 48] }
}

impl Py {
    /// §4 and §5, Figures 5 to 7.
    pub fn new(variant: Variant, key: &[u8], iv: &[u8]) -> Self {
        let n = variant.n;
        let mut y = key_setup(n, key, iv.len());
        note!("Y" = y);
        let (mut p, mut e, mut s) = iv_setup_part_1(variant, &y, iv);
        step!("5", "IV setup, part 2: x0, s and the new word of Y at each step");
        for i in 0..n + 4 {
            e[0] ^= (s as usize % n) as u8;
            let x = usize::from(e[0]);
            e.rotate_left(1);
            p.swap(0, x);
            p.rotate_left(1);
            if variant.repaired {
                s = s.rotate_left(8).wrapping_add(y[n + 3]);
                y[0] = y[0].wrapping_add(s ^ y[x + 3]);
            } else {
                s = (s ^ y[0]).wrapping_add(y[x + 3]);
                y[0] = s;
            }
            note!("step {i}" = [x as u32, s, y[0]]);
            y.rotate_left(1);
        }
        let [.., first, second, feed] = positions(n);
        s = s.wrapping_add(y[first + 3]).wrapping_add(y[second + 3]).wrapping_add(y[feed + 3]);
        if s == 0 {
            s = 0x8765_4321 + 8 * key.len() as u32 + ((8 * iv.len() as u32) << 16);
        }
        step!("5", "the state after the setup");
        note!("P" = p, "Y" = y, "s" = s);
        Self { variant, p, y, s }
    }

    /// §3, Figure 3.
    pub fn step(&mut self) -> [u32; 2] {
        let Self { variant: Variant { n, .. }, p, y, s } = self;
        let [swap, plus, minus, turn, first, second, feed] = positions(*n);
        p.swap(0, y[swap + 3] as usize % *n);
        p.rotate_left(1);
        let y_p = |i: usize| y[usize::from(p[i]) + 3];
        *s = s.wrapping_add(y_p(plus)).wrapping_sub(y_p(minus));
        *s = s.rotate_left((u32::from(p[turn]) + 18) % 32);
        let output = [
            (s.rotate_left(25) ^ y[*n + 3]).wrapping_add(y_p(first)),
            (*s ^ y[2]).wrapping_add(y_p(second)),
        ];
        y[0] = (s.rotate_left(14) ^ y[0]).wrapping_add(y_p(feed));
        note!("new P" = p[*n - 1], "s" = s, "outputs" = output, "new Y" = y[0]);
        y.rotate_left(1);
        output
    }

    /// The first `len` bytes of the stream.
    pub fn keystream(mut self, len: usize) -> Vec<u8> {
        let mut stream = Vec::new();
        while stream.len() < len {
            step!("3", "the step for byte {}", stream.len());
            let output = self.step();
            stream.extend(crate::bytes(&output[usize::from(self.variant.halved)..]));
        }
        stream[..len].to_vec()
    }
}
