//! π-Cipher's operation * and its permutation. A word of ω bits is held in a `u64`.

use bestiary_base::{Error, Result};
use bestiary_twins::pi::Pi;

/// Four words.
pub type Chunk = [u64; 4];

/// The most rounds that [`permute`] takes.
pub const MAX_ROUNDS: usize = 1 << 16;

fn checked(omega: usize, rounds: usize, chunks: &[Chunk]) -> Result<Pi> {
    if ![16, 32, 64].contains(&omega) {
        return Err(Error::invalid(format!("ω is 16, 32 or 64, not {omega}")));
    }
    if chunks.as_flattened().iter().any(|word| word >> (omega - 1) > 1) {
        return Err(Error::invalid(format!("a word has more than {omega} bits")));
    }
    if rounds > MAX_ROUNDS {
        return Err(Error::invalid(format!("the rounds are at most {MAX_ROUNDS}, not {rounds}")));
    }
    Ok(Pi { omega, version: 2, rounds, width: chunks.len() })
}

/// §2.3: X * Y.
pub fn star(omega: usize, x: Chunk, y: Chunk) -> Result<Chunk> {
    Ok(checked(omega, 0, &[x, y])?.star(x, y))
}

/// §2.3: the π function, on any number of chunks. It is the same in both versions, but for its rounds.
///
/// The designers give constants for four rounds. Beyond those, we go on by the rule that made them.
pub fn permute(omega: usize, rounds: usize, state: &mut [Chunk]) -> Result<()> {
    checked(omega, rounds, state).map(|pi| pi.permute(state))
}
