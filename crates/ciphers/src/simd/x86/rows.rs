//! Table look-ups by `pshufb`, which SSSE3 and AVX2 share.
//!
//! That instruction reads one row of 16 bytes. It uses an index's low four bits, and gives zero where
//! the top bit is set. This is more than [`Vector::shuffle`] promises, so only x86 may use this module.

use crate::simd::{Tables, Vector};

/// Where row `r` of table `j` is kept. Tables 0 and 1 have their rows side by side, as do 2 and 3,
/// so that AVX2 can load a row of each at once.
#[inline(always)]
pub(super) fn place(j: usize, r: usize) -> usize {
    32 * (j / 2 % 2) + 2 * r + j % 2
}

/// Table `j` and the rows between its own, so that each row lies at a constant offset.
#[inline(always)]
pub(super) fn of(tables: &Tables, j: usize) -> &[[u8; 16]; 31] {
    tables.0[place(j, 0)..].first_chunk().expect("a table has 16 rows")
}

/// Within each group of four rows, every row but the last is kept as its XOR with the next.
#[inline(always)]
pub(super) fn set_table(tables: &mut Tables, j: usize, rows: &[[u8; 16]; 16]) {
    for r in 0..16 {
        let mut row = rows[r];
        if r % 4 < 3 {
            crate::secret::xor(&mut row, &rows[r + 1]);
        }
        tables.0[place(j, r)] = row;
    }
}

/// Adding 0x70, 0x60 or 0x50 to a byte's low six bits sets its top bit if it lies past row 0, 1 or 2
/// of a group, so the differences that survive add up to the byte's own row. The top two bits pick
/// the group. That makes 16 shuffles, 12 XORs, 3 blends and 5 operations on the index.
#[inline(always)]
pub(super) fn lookup<V: Vector, const N: usize>(mut x: [V; N], row: impl Fn(usize) -> V) -> [V; N] {
    let cpu = x[0].cpu();
    let (mut index, mut groups) = (x, [[V::splat::<8>(cpu, 0); 4]; N]);
    for index in &mut index {
        *index = index.and(V::splat::<8>(cpu, 0x3f));
    }
    for (r, step) in [(3, 0), (2, 0x50), (1, 0x10), (0, 0x10)] {
        for index in &mut index {
            *index = index.add::<8>(V::splat::<8>(cpu, step)).pinned();
        }
        for g in 0..4 {
            let row = row(4 * g + r);
            // Where the top bit is known to be clear, the byte is its own index, and ready sooner.
            for (groups, &index) in groups.iter_mut().zip(if r == 3 && g < 2 { &x } else { &index })
            {
                groups[g] = groups[g].xor(row.shuffle(index)).pinned();
            }
        }
    }
    for (x, groups) in x.iter_mut().zip(groups) {
        let bit6 = x.add::<8>(*x).pinned();
        *x = x.select(bit6.select(groups[3], groups[2]), bit6.select(groups[1], groups[0]));
    }
    x
}
