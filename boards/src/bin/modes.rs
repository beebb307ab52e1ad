//! Modes over Twofish's small form.

#![no_std]
#![no_main]

use bestiary_ciphers::cipher::KeyInit;
use bestiary_ciphers::modes::{Cbc, Ctr, Eax, Gcm, Ocb, Xts};
use bestiary_ciphers::twofish::Small128;
use boards::answers::*;

fn keyed(key: &[u8]) -> Small128 {
    Small128::new_from_slice(key).unwrap()
}

macro_rules! check_sealed {
    ($mode:ident, $answers:ident) => {
        for a in $answers {
            let mode = $mode::from(keyed(a.key));
            a.check_sealed(
                |data, tag| mode.seal(a.nonce, a.aad, data).is_ok_and(|made| made == tag),
                |data, tag| mode.open(a.nonce, a.aad, data, tag.try_into().unwrap()),
            );
        }
    };
}

boards::program!(|| {
    for a in TWOFISH_CBC_128 {
        let cbc = || Cbc::new(keyed(a.key), a.nonce.try_into().unwrap());
        a.check(|data, _| cbc().encrypt(data).unwrap(), |data, _| cbc().decrypt(data).unwrap());
    }
    for a in TWOFISH_CTR_128 {
        a.check_stream(|| Ctr::new(keyed(a.key), a.nonce.try_into().unwrap()));
    }
    for a in TWOFISH_XTS_256 {
        let xts = Xts::new(keyed(&a.key[..16]), keyed(&a.key[16..]));
        let first = u128::from_le_bytes(a.nonce.try_into().unwrap());
        a.check(
            |data, _| xts.encrypt(first, data.len(), data).unwrap(),
            |data, _| xts.decrypt(first, data.len(), data).unwrap(),
        );
    }
    check_sealed!(Gcm, TWOFISH_GCM_128);
    check_sealed!(Eax, TWOFISH_EAX_128);
    check_sealed!(Ocb, TWOFISH_OCB_128);
});
