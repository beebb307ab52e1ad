//! Three of the Py family.

#![no_std]
#![no_main]

use bestiary_ciphers::py::{Key, Variant};
use boards::answers::*;

boards::program!(|| {
    for (variant, answers) in [(Variant::Py, PY), (Variant::TPy6, TPY6), (Variant::TPypy, TPYPY)] {
        for a in answers {
            let key = Key::new(variant, a.key, a.nonce.len()).unwrap();
            a.check_stream(|| key.stream(a.nonce).unwrap());
        }
    }
});
