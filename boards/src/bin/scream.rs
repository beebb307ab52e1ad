//! The three Screams.

#![no_std]
#![no_main]

use bestiary_ciphers::scream::{Key, Variant};
use boards::answers::*;

boards::program!(|| {
    for (variant, answers) in
        [(Variant::Scream, SCREAM), (Variant::Scream0, SCREAM_0), (Variant::ScreamF, SCREAM_F)]
    {
        for a in answers {
            let key = Key::new(variant, a.key.try_into().unwrap());
            a.check_stream(|| key.stream(a.nonce.try_into().unwrap()));
        }
    }
});
