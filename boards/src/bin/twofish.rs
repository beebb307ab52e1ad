//! Twofish in its usual form.

#![no_std]
#![no_main]

use bestiary_ciphers::Twofish;
use boards::answers::*;

boards::program!(|| {
    for a in [TWOFISH_ECB_128, TWOFISH_ECB_192, TWOFISH_ECB_256].into_iter().flatten() {
        a.check_blocks(&Twofish::with_key(a.key).unwrap());
    }
});
