//! Known answers, and the ways to check a cipher against them.

use bestiary_ciphers::Error;
use bestiary_ciphers::cipher::{Array, BlockCipherDecrypt, BlockCipherEncrypt, StreamCipher};

/// A line of `testdata/vectors`. The ciphertext ends in its tag, if it has one.
pub struct Answer {
    pub key: &'static [u8],
    pub nonce: &'static [u8],
    pub aad: &'static [u8],
    pub plaintext: &'static [u8],
    pub ciphertext: &'static [u8],
}

include!(concat!(env!("OUT_DIR"), "/answers.rs"));

impl Answer {
    /// Checks both directions. Each is given the data to change and the expected tag.
    pub fn check(
        &self,
        encrypt: impl FnOnce(&mut [u8], &[u8]),
        decrypt: impl FnOnce(&mut [u8], &[u8]),
    ) {
        let (ciphertext, tag) = self.ciphertext.split_at(self.plaintext.len());
        let data = &mut [0; LONGEST][..ciphertext.len()];
        data.copy_from_slice(self.plaintext);
        encrypt(data, tag);
        assert!(data == ciphertext);
        decrypt(data, tag);
        assert!(data == self.plaintext);
    }

    pub fn check_blocks(&self, cipher: &(impl BlockCipherEncrypt + BlockCipherDecrypt)) {
        self.check(
            |data, _| cipher.encrypt_blocks(Array::slice_as_chunks_mut(data).0),
            |data, _| cipher.decrypt_blocks(Array::slice_as_chunks_mut(data).0),
        );
    }

    pub fn check_stream<S: StreamCipher>(&self, stream: impl Fn() -> S) {
        let apply = |data: &mut [u8], _: &[u8]| stream().apply_keystream(data);
        self.check(apply, apply);
    }

    /// `seal` returns whether it made this tag.
    pub fn check_sealed(
        &self,
        seal: impl FnOnce(&mut [u8], &[u8]) -> bool,
        open: impl Fn(&mut [u8], &[u8]) -> Result<(), Error>,
    ) {
        self.check(
            |data, tag| assert!(seal(data, tag)),
            |data, tag| {
                assert!(open(&mut [0; 3], tag).is_err());
                assert!(open(data, tag).is_ok());
            },
        );
    }
}
