//! What a keying option must supply.

use zeroize::ZeroizeOnDrop;

use super::Block;
use super::feistel::Subkeys;
use super::list::List;
use crate::counter::Counter;

/// A way of keeping the key-dependent S-boxes (§5.1). It changes speed, memory and timing leaks,
/// never the output.
pub trait Keying: Sboxes + Clone + Send + Sync + ZeroizeOnDrop + 'static {}

/// The private half of [`Keying`].
pub trait Sboxes {
    fn new(s: List) -> Self;

    /// Whether 64 blocks at once go faster than twice 32.
    #[inline]
    fn has_wide_batches(&self) -> bool {
        false
    }

    fn crypt_block<const DECRYPT: bool>(&self, keys: Subkeys<'_>, block: &mut Block);

    fn crypt_blocks<const DECRYPT: bool>(&self, keys: Subkeys<'_>, blocks: &mut [Block]);

    /// XORs the start of `data` with the encryptions of `counter` and the blocks after it, as far as
    /// it has a quicker way than encrypting each. Returns the bytes done: whole blocks, or all.
    #[inline]
    fn apply_counter(&self, _keys: Subkeys<'_>, _counter: Counter, _data: &mut [u8]) -> usize {
        0
    }
}
