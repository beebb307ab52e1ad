//! The least that a user of the small form has: a key, a block, and both directions.

#![no_std]
#![no_main]

use core::hint::black_box;

use bestiary_ciphers::cipher::{BlockCipherDecrypt, BlockCipherEncrypt, KeyInit};
use bestiary_ciphers::twofish::Small128;

boards::program!(|| {
    let mut block = [0; 16].into();
    let cipher = Small128::new(black_box(&block));
    cipher.encrypt_block(black_box(&mut block));
    cipher.decrypt_block(black_box(&mut block));
    black_box(&block);
});
