//! The other implementations, timed on the same terms as ours.

use bestiary_bench::gcrypt::{self, Mode};
use bestiary_ciphers::cipher::{Array, BlockCipherDecrypt, BlockCipherEncrypt, KeyInit};
use openssl::cipher::Cipher as OpenSsl;
use openssl::cipher_ctx::CipherCtx;

use crate::cases::{IV, KEY, Messages, both, key_setup};
use crate::race::{Case, LONG};

pub fn all() -> Vec<Case> {
    [botan(), libgcrypt(), nettle(), twofish_crate(), openssl()].into_iter().flatten().collect()
}

/// Their versions. An old libgcrypt would flatter us, so it is refused.
pub fn versions() -> String {
    let (gcrypt, botan) = (gcrypt::version(), botan::Version::current().unwrap());
    assert!((botan.major, botan.minor) >= (3, 13), "an older Botan lacks its fastest Twofish");
    assert!(
        Vec::from_iter(gcrypt.split('.').map_while(|n| n.parse::<u32>().ok())) >= vec![1, 12],
        "libgcrypt is {gcrypt}; docs/performance.md says how to run with 1.12 or later"
    );
    let (openssl, (major, minor)) =
        (openssl::version::version().split(' ').nth(1).unwrap_or_default(), nettle::version());
    format!(
        "Botan {}.{}.{}, libgcrypt {gcrypt}, nettle {major}.{minor}, `twofish` 0.8, OpenSSL {openssl}",
        botan.major, botan.minor, botan.patch,
    )
}

/// Its bare blocks, which none of its modes can beat.
fn botan() -> Vec<Case> {
    let keyed = || {
        let mut botan = botan::BlockCipher::new("Twofish").unwrap();
        botan.set_key(KEY).unwrap();
        botan
    };
    let mut cases = both(
        "Botan ECB",
        Messages::Blocks,
        keyed,
        |botan, data| botan.encrypt_in_place(data).unwrap(),
        |botan, data, ()| botan.decrypt_in_place(data).unwrap(),
    );
    let mut rekeyed = keyed();
    cases.push(key_setup("Botan", move |key| rekeyed.set_key(key).unwrap()));
    cases
}

fn libgcrypt() -> Vec<Case> {
    let modes = [
        ("CTR", Mode::Ctr, 16, Messages::Any),
        ("XTS", Mode::Xts, 16, Messages::Any),
        ("CBC", Mode::Cbc, 16, Messages::Blocks),
        ("GCM", Mode::Gcm, 12, Messages::Any),
        ("OCB", Mode::Ocb, 12, Messages::Any),
    ];
    let cases = modes.map(|(name, mode, nonce, messages)| {
        let key = if mode == Mode::Xts { [&KEY[..], IV, IV].concat() } else { KEY.to_vec() };
        both(
            &format!("libgcrypt {name}"),
            messages,
            || gcrypt::Cipher::new(mode, &key),
            move |cipher, data| cipher.encrypt(&IV[..nonce], b"", data),
            move |cipher, data, &tag| cipher.decrypt(&IV[..nonce], b"", data, tag),
        )
    });
    let mut rekeyed = gcrypt::Cipher::new(Mode::Ecb, KEY);
    cases
        .into_iter()
        .flatten()
        .chain([key_setup("libgcrypt", move |key| rekeyed.set_key(key))])
        .collect()
}

/// Its binding does not work in place. Copying the output back costs it under a hundredth.
fn nettle() -> Vec<Case> {
    use nettle::cipher::{Cipher, Twofish};
    both(
        "nettle ECB",
        Messages::Long(1),
        || (Twofish::with_encrypt_key(KEY).unwrap(), vec![0; LONG]),
        |(nettle, output), data| {
            nettle.encrypt(output, data);
            data.copy_from_slice(output);
        },
        |(nettle, output), data, ()| {
            nettle.decrypt(output, data);
            data.copy_from_slice(output);
        },
    )
}

fn twofish_crate() -> Vec<Case> {
    both(
        "`twofish` crate ECB",
        Messages::Long(1),
        || twofish::Twofish::new(KEY.into()),
        |cipher, data| cipher.encrypt_blocks(Array::slice_as_chunks_mut(data).0),
        |cipher, data, ()| cipher.decrypt_blocks(Array::slice_as_chunks_mut(data).0),
    )
}

fn openssl() -> Vec<Case> {
    // RC4 is in the legacy provider, which must stay loaded.
    std::mem::forget(openssl::provider::Provider::try_load(None, "legacy", true).unwrap());
    let keyed = |cipher| {
        let mut context = CipherCtx::new().unwrap();
        context.encrypt_init(Some(cipher), Some(KEY), Some(IV)).unwrap();
        context
    };
    let update = |context: &mut CipherCtx, data: &mut [u8]| {
        context.cipher_update_inplace(data, data.len()).unwrap();
    };
    // RC4 has no nonce, so its stream just goes on.
    let rc4 = both(
        "OpenSSL RC4",
        Messages::Long(1),
        || keyed(OpenSsl::rc4()),
        update,
        move |context, data, ()| update(context, data),
    );
    let authenticated = [
        ("OpenSSL ChaCha20-Poly1305", OpenSsl::chacha20_poly1305()),
        ("OpenSSL AES-256-GCM", OpenSsl::aes_256_gcm()),
    ];
    let cases = authenticated.map(|(name, cipher)| {
        let seal = move |context: &mut CipherCtx, data: &mut [u8]| {
            let mut tag = [0; 16];
            context.encrypt_init(None, None, Some(IV)).unwrap();
            update(context, data);
            context.cipher_final(&mut []).and_then(|_| context.tag(&mut tag)).unwrap();
            tag
        };
        both(
            name,
            Messages::Any,
            || keyed(cipher),
            seal,
            move |context, data, tag| {
                context.decrypt_init(None, None, Some(IV)).unwrap();
                update(context, data);
                context.set_tag(tag).and_then(|()| context.cipher_final(&mut [])).unwrap();
            },
        )
    });
    cases.into_iter().flatten().chain(rc4).collect()
}
