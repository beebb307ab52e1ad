//! The small form's cycles on AVR, which must be the same for every key and block.

#![no_std]
#![no_main]

boards::program!(|| {
    use core::hint::black_box;

    use bestiary_ciphers::cipher::{BlockCipherDecrypt, BlockCipherEncrypt, KeyInit};
    use bestiary_ciphers::twofish::Small128;
    use boards::system::cycles;

    // Each key and block is the last ciphertext.
    let (mut block, mut first) = ([0; 16].into(), None);
    for _ in 0..black_box(40) {
        let mut cipher = None;
        let key = cycles(|| *black_box(&mut cipher) = Some(Small128::new(black_box(&block))));
        let (cipher, mut other) = (black_box(cipher.as_ref().unwrap()), block);
        let encrypt = cycles(|| cipher.encrypt_block(black_box(&mut block)));
        let decrypt = cycles(|| cipher.decrypt_block(black_box(&mut other)));
        let taken = [key, encrypt, decrypt];
        assert!(*first.get_or_insert(taken) == taken);
    }
    ["key", "encrypt", "decrypt"]
        .into_iter()
        .zip(first.unwrap())
        .for_each(|(name, n)| boards::report(name, n));
});
