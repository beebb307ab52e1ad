//! Twofish's inner functions, and the simplified ciphers that its section 8 attacks.
//!
//! An attack calls these millions of times, so they go through tables, which the twin fills.

mod simplified;

use std::array::from_fn;
use std::sync::LazyLock;

use bestiary_base::{Error, Result};
use bestiary_twins::{gf_mul, twofish as twin};

pub use self::simplified::Twofish;

/// A function of bytes, as a table.
pub type Sbox = [u8; 256];

pub(crate) static Q: LazyLock<[Sbox; 2]> =
    LazyLock::new(|| [0, 1].map(|which| from_fn(|x| twin::q(which, x as u8))));

/// Column j of the MDS matrix, times each byte.
pub(crate) static MDS_COLUMNS: LazyLock<[[u32; 256]; 4]> =
    LazyLock::new(|| from_fn(|j| from_fn(|y| twin::mds(((y as u32) << (8 * j)).to_le_bytes()))));

/// §4.3.2: which q byte j passes through. Row i + 1 comes just before the XOR with L_i, and row 0
/// comes last.
pub(crate) const Q_ORDER: [[usize; 4]; 5] =
    [[1, 0, 1, 0], [0, 0, 1, 1], [0, 1, 0, 1], [1, 1, 0, 0], [1, 0, 0, 1]];

/// §4.3.5: the fixed permutation q0.
pub fn q0(x: u8) -> u8 {
    Q[0][usize::from(x)]
}

/// §4.3.5: the fixed permutation q1.
pub fn q1(x: u8) -> u8 {
    Q[1][usize::from(x)]
}

/// S-box `j`, made of these two boxes. `key` has byte j of each word of the list, from L_0 on.
#[inline]
pub(crate) fn keyed_sbox(q: &[Sbox; 2], j: usize, key: &[u8], x: u8) -> u8 {
    let stages = key.iter().zip(&Q_ORDER[1..]).rev();
    let y = stages.fold(x, |y, (byte, order)| q[order[j]][usize::from(y)] ^ byte);
    q[Q_ORDER[0][j]][usize::from(y)]
}

/// The same under a list of up to four words.
fn listed_sbox(q: &[Sbox; 2], j: usize, list: &[u32], x: u8) -> u8 {
    let key: [u8; 4] = from_fn(|i| list.get(i).map_or(0, |word| word.to_le_bytes()[j]));
    keyed_sbox(q, j, &key[..list.len()], x)
}

fn check_list(list: &[u32]) -> Result<()> {
    match list.len() {
        2..=4 => Ok(()),
        len => Err(Error::invalid(format!("the list has 2, 3 or 4 words, not {len}"))),
    }
}

/// §4.3.2: the S-box s_j, for j from 0 to 3, under a list of 2, 3 or 4 words. Only byte j of each counts.
pub fn sbox(j: usize, x: u8, list: &[u32]) -> Result<u8> {
    if j > 3 {
        return Err(Error::invalid(format!("the S-boxes are 0 to 3, not {j}")));
    }
    check_list(list).map(|()| listed_sbox(&Q, j, list, x))
}

/// §4.3.2: the function h, under a list of 2, 3 or 4 words.
pub fn h(x: u32, list: &[u32]) -> Result<u32> {
    check_list(list)?;
    Ok(mds(u32::from_le_bytes(from_fn(|j| listed_sbox(&Q, j, list, x.to_le_bytes()[j])))))
}

/// The XOR of what each table gives for its byte of `x`.
#[inline(always)]
fn through(columns: &[[u32; 256]; 4], x: u32) -> u32 {
    let column = |j: usize| columns[j][usize::from((x >> (8 * j)) as u8)];
    (column(0) ^ column(1)) ^ (column(2) ^ column(3))
}

/// §4.2: the MDS matrix times the four bytes of `y`, of which the lowest is y_0.
pub fn mds(y: u32) -> u32 {
    through(&MDS_COLUMNS, y)
}

/// The inverse of [`mds`].
pub fn mds_inverse(z: u32) -> u32 {
    static COLUMNS: LazyLock<[[u32; 256]; 4]> = LazyLock::new(|| {
        // Gauss-Jordan elimination, on pairs of an output and the input that gives it.
        let times =
            |a: u8, v: u32| u32::from_le_bytes(v.to_le_bytes().map(|b| gf_mul(a, b, 0x169)));
        let mut pairs: [[u32; 2]; 4] = from_fn(|j| [mds(1 << (8 * j)), 1 << (8 * j)]);
        for j in 0..4 {
            let entry = |pair: [u32; 2]| pair[0].to_le_bytes()[j];
            let inverse = (1..=255).find(|&a| gf_mul(a, entry(pairs[j]), 0x169) == 1);
            let pivot =
                pairs[j].map(|v| times(inverse.expect("no minor of an MDS matrix is zero"), v));
            pairs = pairs.map(|pair| from_fn(|i| pair[i] ^ times(entry(pair), pivot[i])));
            pairs[j] = pivot;
        }
        pairs.map(|[_, column]| from_fn(|byte| times(byte as u8, column)))
    });
    through(&COLUMNS, z)
}

/// §4.3: the RS matrix times eight bytes of a key, which gives a word of S.
pub fn rs(m: [u8; 8]) -> u32 {
    static COLUMNS: LazyLock<[[u32; 256]; 8]> = LazyLock::new(|| {
        from_fn(|j| from_fn(|byte| twin::rs(&((byte as u64) << (8 * j)).to_le_bytes())))
    });
    COLUMNS.iter().zip(m).fold(0, |sum, (column, byte)| sum ^ column[usize::from(byte)])
}
