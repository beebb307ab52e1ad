//! π-Cipher, at each size of word.

#![no_std]
#![no_main]

use bestiary_ciphers::pi::{Params, PiCipher, Variant, Version};
use boards::answers::*;

boards::program!(|| {
    for (variant, version, answers) in [
        (Variant::Pi16K096, Version::V1, PI16_096_V1),
        (Variant::Pi16K128, Version::V2, PI16_128_V2),
        (Variant::Pi32K128, Version::V2, PI32_128_V2),
        (Variant::Pi64K256, Version::V2, PI64_256_V2),
    ] {
        for a in answers {
            let cipher = PiCipher::new(Params::new(variant, version), a.key).unwrap();
            let state = cipher.initialize(a.nonce).unwrap().associate(a.aad);
            let seal = |data: &mut [u8], tag: &[u8]| {
                let made = &mut [0; 64][..tag.len()];
                state.seal(None, data, made).is_ok() && made == tag
            };
            a.check_sealed(seal, |data, tag| state.open(None, data, tag));
        }
    }
});
