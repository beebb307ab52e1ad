//! Phelix's half block and block.

use bestiary_twins::phelix as twin;

/// §3.2: the function H.
pub fn h(state: [u32; 5], k0: u32, k1: u32) -> [u32; 5] {
    twin::h(state, k0, k1)
}

/// §3.2: one block, from the state Z, the key words X_{i,0} and X_{i,1}, the plaintext word and the
/// old state word. Returns the next state and the keystream word.
pub fn block(z: [u32; 5], x: [u32; 2], plaintext: u32, old: u32) -> ([u32; 5], u32) {
    let y = h(z, 0, x[0]);
    (h(y, plaintext, x[1]), y[4].wrapping_add(old))
}
