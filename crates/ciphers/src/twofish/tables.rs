//! §5.1: the keying options that index tables with secret bytes.

use zeroize::Zeroizing;

use super::Block;
use super::constants::{Q, Q_ORDER, SCALED_MDS, product, scale};
use super::feistel::{self, G, Subkeys};
use super::keying::{Keying, Sboxes};
use super::list::List;
use crate::secret::opaque;
use crate::table;

/// Column j of the MDS matrix times the last q of S-box j.
static MDS_Q: [[u32; 256]; 4] = table!(j in 4, [0; 256] => table!(x in 256, 0 => {
    let y = scale(Q[Q_ORDER[0][j]][x]);
    u32::from_le_bytes(table!(row in 4, 0 => product(SCALED_MDS[row][j], y)))
}));

/// §4.3.2: the stages of S-box j from the first down to the XOR with L_`last`.
#[inline(always)]
fn stages(s: &List, j: usize, last: usize, mut y: u8) -> u8 {
    for (i, l) in s.words().iter().enumerate().skip(last).rev() {
        y = Q[Q_ORDER[i + 1][j]][usize::from(y)] ^ l[j];
    }
    y
}

fn tabulate<T>(entry: impl Fn(usize, u8) -> T) -> [[T; 256]; 4] {
    core::array::from_fn(|j| core::array::from_fn(|x| entry(j, x as u8)))
}

/// Full keying: 4 KiB of tables, and the fastest way through a serial mode such as CBC encryption.
/// **Not constant time.**
#[derive(Clone)]
pub struct Full(Zeroizing<[[u32; 256]; 4]>);

/// Partial keying: 1 KiB of tables. **Not constant time.**
#[derive(Clone)]
pub struct Partial(Zeroizing<[[u8; 256]; 4]>);

/// Minimal keying: 1 KiB of tables, with one q box fewer computed in advance than in partial
/// keying. **Not constant time.**
#[derive(Clone)]
pub struct Minimal(Zeroizing<[[u8; 256]; 4]>, Zeroizing<[u8; 4]>);

/// Zero keying: no key-dependent tables, and the quickest key set-up. **Not constant time.**
#[derive(Clone)]
pub struct Zero(List);

/// Makes a keying option from its set-up and the share of g that byte j contributes.
macro_rules! keying {
    ($name:ident, |$s:ident| $new:expr, |$this:ident, $j:ident, $x:ident| $column:expr) => {
        opaque!($name);

        impl Keying for $name {}

        impl Sboxes for $name {
            fn new($s: List) -> Self {
                $new
            }

            #[inline(always)]
            fn crypt_block<const DECRYPT: bool>(&self, keys: Subkeys<'_>, block: &mut Block) {
                feistel::crypt_block::<DECRYPT>(self, keys, block);
            }

            fn crypt_blocks<const DECRYPT: bool>(&self, keys: Subkeys<'_>, blocks: &mut [Block]) {
                feistel::crypt_interleaved::<DECRYPT>(self, keys, blocks);
            }
        }

        impl G<u32> for $name {
            #[inline(always)]
            fn g(&self, r0: u32, r1: u32) -> [u32; 2] {
                #[inline(always)]
                fn column($this: &$name, $j: usize, word: u32, byte: u32) -> u32 {
                    let $x = usize::from((word >> (8 * byte)) as u8);
                    $column
                }
                [
                    (column(self, 0, r0, 0) ^ column(self, 3, r0, 3))
                        ^ (column(self, 1, r0, 1) ^ column(self, 2, r0, 2)),
                    (column(self, 1, r1, 0) ^ column(self, 0, r1, 3))
                        ^ (column(self, 2, r1, 1) ^ column(self, 3, r1, 2)),
                ]
            }
        }
    };
}

keying!(
    Full,
    |s| Self(tabulate(|j, x| MDS_Q[j][usize::from(stages(&s, j, 0, x))]).into()),
    |this, j, x| this.0[j][x]
);
keying!(Partial, |s| Self(tabulate(|j, x| stages(&s, j, 0, x)).into()), |this, j, x| MDS_Q[j]
    [usize::from(this.0[j][x])]);
keying!(
    Minimal,
    |s| Self(tabulate(|j, x| stages(&s, j, 1, x)).into(), s.words()[0].into()),
    |this, j, x| MDS_Q[j][usize::from(Q[Q_ORDER[1][j]][usize::from(this.0[j][x])] ^ this.1[j])]
);
keying!(Zero, |s| Self(s), |this, j, x| MDS_Q[j][usize::from(stages(&this.0, j, 0, x as u8))]);
