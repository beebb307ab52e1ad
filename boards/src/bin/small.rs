//! Twofish's small form, at each size of key.

#![no_std]
#![no_main]

use bestiary_ciphers::cipher::KeyInit;
use bestiary_ciphers::twofish::{Small128, Small192, Small256};
use boards::answers::*;

boards::program!(|| {
    TWOFISH_ECB_128.iter().for_each(|a| a.check_blocks(&Small128::new_from_slice(a.key).unwrap()));
    TWOFISH_ECB_192.iter().for_each(|a| a.check_blocks(&Small192::new_from_slice(a.key).unwrap()));
    TWOFISH_ECB_256.iter().for_each(|a| a.check_blocks(&Small256::new_from_slice(a.key).unwrap()));
});
