//! The hash functions that headers name.

use bestiary_base::Result;
use hmac::digest::{Digest, DynDigest};
use hmac::{Hmac, SimpleHmac};
use zeroize::Zeroizing;

use crate::bytes::unsupported;

type Pbkdf2 =
    fn(&[u8], &[u8], u32, &mut [u8]) -> std::result::Result<(), hmac::digest::InvalidLength>;

/// A hash function.
#[derive(Clone, Copy)]
pub(crate) struct Hash {
    pub(crate) name: &'static str,
    pub(crate) start: fn() -> Box<dyn DynDigest>,
    pbkdf2: Pbkdf2,
}

macro_rules! hashes {
    ($($constant:ident $name:literal $mac:ident<$type:ty>,)*) => {
        $(pub(crate) const $constant: Hash =
            Hash { name: $name, start: || Box::new(<$type>::new()), pbkdf2: pbkdf2::pbkdf2::<$mac<$type>> };)*
        const ALL: &[Hash] = &[$($constant),*];
    };
}

hashes! {
    SHA1 "sha1" Hmac<sha1::Sha1>,
    SHA224 "sha224" Hmac<sha2::Sha224>,
    SHA256 "sha256" Hmac<sha2::Sha256>,
    SHA384 "sha384" Hmac<sha2::Sha384>,
    SHA512 "sha512" Hmac<sha2::Sha512>,
    RIPEMD160 "ripemd160" Hmac<ripemd::Ripemd160>,
    WHIRLPOOL "whirlpool" Hmac<whirlpool::Whirlpool>,
    BLAKE2S "blake2s-256" SimpleHmac<blake2::Blake2s256>,
    STREEBOG "stribog512" Hmac<streebog::Streebog512>,
    MD5 "md5" Hmac<md5::Md5>,
}

impl Hash {
    pub(crate) fn named(name: &str) -> Result<Self> {
        let found = ALL.iter().find(|hash| hash.name.eq_ignore_ascii_case(name));
        found.copied().ok_or_else(|| unsupported(format!("the hash {name:?}")))
    }

    pub(crate) fn len(self) -> usize {
        (self.start)().output_size()
    }

    /// The hash of several strings joined.
    pub(crate) fn of(self, parts: &[&[u8]]) -> Zeroizing<Vec<u8>> {
        let mut state = (self.start)();
        parts.iter().for_each(|part| state.update(part));
        finish(&mut *state)
    }

    pub(crate) fn pbkdf2(self, secret: &[u8], salt: &[u8], iterations: u32, key: &mut [u8]) {
        (self.pbkdf2)(secret, salt, iterations, key).expect("HMAC takes a key of any length");
    }
}

pub(crate) fn finish(state: &mut dyn DynDigest) -> Zeroizing<Vec<u8>> {
    let mut digest = Zeroizing::new(vec![0; state.output_size()]);
    state.finalize_into_reset(&mut digest).expect("the digest has its own size");
    digest
}
