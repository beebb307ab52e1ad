//! The fixed tables of §4, and what the fast code derives from them at compile time.

use crate::table;

/// §4.3.5: the 4-bit boxes t0 to t3 of q0 and of q1, entry 0 in the leftmost digit.
const T: [[u64; 4]; 2] = [
    [0x817d_6f32_0b59_eca4, 0xecb8_1235_f4a6_709d, 0xba5e_6d90_c8f3_2471, 0xd7f4_126e_9b30_85ca],
    [0x28bd_f76e_3194_0ac5, 0x1e2b_4c37_6da5_f908, 0x4c75_169a_0ed8_2b3f, 0xb951_c3de_647f_208a],
];

/// §4.3.2: which q byte j passes through. Row i + 1 comes just before the XOR with L_i, and row 0
/// comes last.
pub(super) const Q_ORDER: [[usize; 4]; 5] =
    [[1, 0, 1, 0], [0, 0, 1, 1], [0, 1, 0, 1], [1, 1, 0, 0], [1, 0, 0, 1]];

/// §4.2: v(x), without its x^8 term.
pub(super) const MDS_POLYNOMIAL: u8 = 0x69;

/// §4.2: the MDS matrix times x². Its entries 01, 5B and EF are 1, 1 + x⁻² and 1 + x⁻¹ + x⁻², so
/// they become x², x² + 1 and x² + x + 1. The constant-time code divides the S-boxes by x² to
/// match, and then needs no product but doubling.
pub(super) const SCALED_MDS: [[u8; 4]; 4] =
    [[4, 7, 5, 5], [5, 7, 7, 4], [7, 5, 4, 7], [7, 4, 7, 5]];

/// §4.3: w(x), without its x^8 term.
pub(super) const RS_POLYNOMIAL: u8 = 0x4d;

/// §4.3: the rows of the RS matrix, column 0 on the left.
pub(super) const RS: [u64; 4] =
    [0x01a4_5587_5a58_db9e, 0xa456_82f3_1ec6_68e5, 0x02a1_fcc1_47ae_3d19, 0xa455_875a_58db_9e03];

/// Entry `x` of box t_i of the permutation q_`which`.
pub(super) const fn t(which: usize, i: usize, x: u8) -> u8 {
    (T[which][i] >> (60 - 4 * x)) as u8 & 15
}

/// §4.3.5: the linear step of q. It takes the byte 16a + b to 16(a ⊕ b) + (a ⊕ ROR₄(b, 1) ⊕ 8a mod 16).
#[inline(always)]
pub(super) const fn mix(x: u8) -> u8 {
    let most = x.rotate_left(4) ^ x & 0xf0;
    most ^ (most & 0x10 | x & 0x0e) >> 1
}

/// Multiplies in the field of the MDS matrix. It branches, so it is for constants only.
pub(super) const fn product(a: u8, b: u8) -> u8 {
    if a == 0 { 0 } else { ((a & 1) * b) ^ product(a >> 1, b << 1 ^ ((b >> 7) * MDS_POLYNOMIAL)) }
}

/// Divides by x² in the field of the MDS matrix.
pub(super) const fn scale(y: u8) -> u8 {
    const fn halve(y: u8) -> u8 {
        y >> 1 ^ ((y & 1) * (0x80 | MDS_POLYNOMIAL >> 1))
    }
    halve(halve(y))
}

/// The algebraic normal form of t_i: entry m is the coefficient of the product of the input bits
/// that are set in m. It lets a box be computed with AND and XOR alone.
pub(super) const ANF: [[[u8; 16]; 4]; 2] = table!(which in 2, [[0; 16]; 4] => table!(i in 4, [0; 16] => table!(m in 16, 0 => {
    let (mut sum, mut x) = (0, 0);
    while x < 16 {
        if x & m == x {
            sum ^= t(which, i, x as u8);
        }
        x += 1;
    }
    sum
})));

/// §4.3.5: q0 and q1. Constant-time code reads these only at public positions.
pub(super) static Q: [[u8; 256]; 2] = table!(which in 2, [0; 256] => table!(x in 256, 0 => {
    let first = mix(x as u8);
    let second = mix(t(which, 0, first >> 4) << 4 | t(which, 1, first & 15));
    t(which, 3, second & 15) << 4 | t(which, 2, second >> 4)
}));
