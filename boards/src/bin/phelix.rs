//! Phelix.

#![no_std]
#![no_main]

use bestiary_ciphers::phelix::Phelix;
use boards::answers::*;

boards::program!(|| {
    for a in PHELIX {
        let tag_bits = 8 * (a.ciphertext.len() - a.plaintext.len());
        let phelix = Phelix::with_tag_bits(a.key, tag_bits).unwrap();
        let nonce = a.nonce.try_into().unwrap();
        a.check_sealed(
            |data, tag| phelix.seal(nonce, a.aad, data).is_ok_and(|made| *made == *tag),
            |data, tag| phelix.open(nonce, a.aad, data, tag),
        );
    }
});
