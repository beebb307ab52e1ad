//! What a keying option must supply.

use zeroize::ZeroizeOnDrop;

use super::Block;
use super::feistel::Subkeys;
use super::list::List;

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
}
