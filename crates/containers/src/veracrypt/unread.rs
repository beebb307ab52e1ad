//! TrueCrypt's early encryptions that we name and do not read: cascades in CBC, and ciphers with
//! 64-bit blocks. Only a header's first block is decrypted, so that the right passphrase is not called
//! wrong.

use bestiary_ciphers::cipher::consts::U8;
use bestiary_ciphers::cipher::{BlockCipherDecrypt, KeyInit};
use blowfish::BlowfishLE;
use zeroize::Zeroizing;

use super::cascade::{Cascade, MODE_KEYS_LEN, TRUECRYPT};
use crate::bytes::field;
use crate::sectors::Cipher::{Aes, Serpent};
use crate::sectors::{Mode, whiten, xor};

/// Decrypts 16 bytes in CBC, under the first of some keys and an IV.
type Step = fn(&[u8], &[u8; 16], &mut [u8; 16]);

fn narrow<C, const KEY_LEN: usize>(keys: &[u8], iv: &[u8; 16], bytes: &mut [u8; 16])
where
    C: KeyInit + BlockCipherDecrypt<BlockSize = U8>,
{
    let cipher = C::new_from_slice(&keys[..KEY_LEN]).expect("the cipher takes that length");
    let mut before = field::<8>(iv, 0);
    for block in bytes.as_chunks_mut().0 {
        let ciphertext = *block;
        cipher.decrypt_block(block.into());
        xor(block, &std::mem::replace(&mut before, ciphertext));
    }
}

const AES: Step = |keys, iv, block| Aes.keyed(&keys[..32]).decrypt_cbc(iv, block);
const SERPENT: Step = |keys, iv, block| Serpent.keyed(&keys[..32]).decrypt_cbc(iv, block);
const BLOWFISH: Step = narrow::<BlowfishLE, 56>;

/// Here each cipher has a CBC of its own. The number is where its key starts.
const INNER_CBC: [(&str, &[(Step, usize)]); 5] = [
    ("Blowfish", &[(BLOWFISH, 0)]),
    ("CAST5", &[(narrow::<cast5::Cast5, 16>, 0)]),
    ("Triple DES", &[(narrow::<des::TdesEde3, 24>, 0)]),
    ("AES-Blowfish", &[(AES, 56), (BLOWFISH, 0)]),
    ("AES-Blowfish-Serpent", &[(AES, 88), (BLOWFISH, 32), (SERPENT, 0)]),
];

/// The name of the encryption under which `first` decrypts to the start of a header, if there is one.
pub(super) fn name(
    keys: &[u8],
    first: [u8; 16],
    is_header: impl Fn(&[u8]) -> bool,
) -> Option<String> {
    let (iv, whitening) = (Zeroizing::new(field(keys, 0)), Zeroizing::new(field(keys, 8)));
    let keys = &keys[MODE_KEYS_LEN..];
    for (name, steps) in INNER_CBC {
        let mut block = Zeroizing::new(first);
        for (step, at) in steps {
            whiten(&mut *block, &whitening);
            step(&keys[*at..], &iv, &mut block);
        }
        if is_header(&*block) {
            return Some(format!("{name} in CBC"));
        }
    }
    // The other cascades have one CBC round all their ciphers.
    let cascades = TRUECRYPT.into_iter().filter(|ciphers| ciphers.len() > 1);
    let found = cascades.map(|ciphers| Cascade { ciphers, mode: Mode::Tcw }).find(|cascade| {
        let mut block = Zeroizing::new([first]);
        whiten(&mut block[0], &whitening);
        for (cipher, i) in cascade.keyed_order() {
            cipher.keyed(&keys[32 * i..][..32]).decrypt_ecb(&mut *block);
        }
        xor(&mut block[0], &iv);
        is_header(&block[0])
    });
    found.map(|cascade| cascade.to_string())
}
