//! What is claimed to take constant time, what is known not to, and the work that shows each.

use std::hint::black_box;
use std::sync::OnceLock;

use bestiary_catalog::{
    self as catalog, Algorithm, Counter, Keying, Kind, Padding, Parameters, ShortBlock,
};
use bestiary_ciphers::cipher::{BlockCipherDecrypt, BlockCipherEncrypt, StreamCipher};
use bestiary_ciphers::modes::{Cbc, Ctr, Gcm, GcmMessage, Xts, many};
use bestiary_ciphers::rand_core::{Rng, SeedableRng};
use bestiary_ciphers::twofish::{ConstantTime, Full, Keyed, Minimal, Partial, TwofishRng, Zero};
use bestiary_ciphers::{Twofish, phelix, pi};
use bestiary_testkit::pattern;

/// Some work, and whether it is claimed to take constant time.
pub struct Claim {
    pub name: String,
    pub constant_time: bool,
    pub work: Box<dyn Fn()>,
}

/// The bytes from which every key, nonce and message is copied. Each check makes them secret its own way.
pub static SECRET: OnceLock<Vec<u8>> = OnceLock::new();
pub const SECRET_LEN: usize = 2048;

fn secret(len: usize) -> Vec<u8> {
    let mut bytes = SECRET.get().unwrap().repeat(len.div_ceil(SECRET_LEN));
    bytes.truncate(len);
    bytes
}

/// Single blocks, short and padded tails, whole batches, and lengths that end inside a block or a word.
pub const LENGTHS: &[usize] = &[0, 1, 16, 32, 47, 80, 512, 1104, 1135];
/// One of each kind, for a check that is slow.
pub const FEW_LENGTHS: &[usize] = &[0, 32, 47, 1104];

/// Every use that the catalogue has for an algorithm, with a good tag and a bad one.
fn exercise(algorithm: &Algorithm, lengths: &[usize], change: impl Fn(&mut Parameters<'static>)) {
    let [key, nonce] =
        [algorithm.key_lengths(), algorithm.nonce_lengths()].map(|l| l.map(|l| l.usual));
    let mut p = Parameters::default();
    // A nonce is public, and OCB shifts by part of its own. Every other is treated as a secret too.
    let nonce_bytes = if algorithm.name() == "twofish-ocb" { pattern } else { secret };
    (p.key, p.nonce) =
        (key.map(|len| &*secret(len).leak()), nonce.map(|len| &*nonce_bytes(len).leak()));
    change(&mut p);
    let mut ran = 0;
    // These modes run the same steps for each byte, so a long message shows nothing new.
    let by_bytes = ["twofish-cfb8", "twofish-ofb8"].contains(&algorithm.name());
    for &len in lengths.iter().filter(|&&len| len < 100 || !by_bytes) {
        let (data, aad, mut sealed) = (secret(len), secret(len), Vec::new());
        let mut p = p;
        p.aad = (algorithm.kind() == Kind::Authenticated).then_some(&aad);
        ran += usize::from(black_box(algorithm.digest(&p, &data[..])).is_ok());
        if algorithm.encrypt(&p, &data[..], &mut sealed).is_ok() {
            p.with_smn = p.smn.take().is_some();
            algorithm.decrypt(&p, &sealed[..], black_box(Vec::new())).unwrap();
            if algorithm.kind() == Kind::Authenticated {
                // The secret decides which byte is the first wrong one, so an early exit would show.
                let mut forged =
                    Vec::from_iter(sealed.iter().zip(secret(sealed.len())).map(|(a, b)| a ^ b));
                let last = sealed.len() - 1;
                forged[last] = sealed[last] ^ 1;
                algorithm.decrypt(&p, &forged[..], black_box(Vec::new())).unwrap_err();
            }
            sealed.iter_mut().for_each(|byte| *byte ^= 1);
            let refused = algorithm.decrypt(&p, &sealed[..], black_box(Vec::new())).is_err();
            assert!(refused || algorithm.kind() != Kind::Authenticated);
            ran += 1;
        }
    }
    assert!(ran >= lengths.len() / 2, "{} hardly ran", algorithm.name());
}

fn twofish_blocks<K: bestiary_ciphers::twofish::Keying>() {
    for len in 1..=32 {
        let cipher = Keyed::<K>::with_key(&secret(len)).unwrap();
        let mut data = secret(16 * (len + 2));
        let (blocks, _) = bestiary_ciphers::cipher::Array::slice_as_chunks_mut(&mut data);
        cipher.encrypt_block(&mut blocks[0]);
        cipher.decrypt_block(&mut blocks[1]);
        cipher.encrypt_blocks(blocks);
        cipher.decrypt_blocks(black_box(blocks));
    }
}

/// With AVX-512, five batches and a padded one, which go in two flights. With a secret of all ones, the counter carries.
fn twofish_in_flight() {
    let cipher = Twofish::with_key(&secret(32)).unwrap();
    let (iv, mut data) = (secret(16).try_into().unwrap(), secret(5 * 1024 + 400));
    Ctr::new(&cipher, &iv).apply_keystream(&mut data[3..]);
    Cbc::new(&cipher, &iv).decrypt(&mut data).unwrap();
    for sector_size in [512, data.len()] {
        Xts::new(&cipher, &cipher).encrypt(0, sector_size, black_box(&mut data)).unwrap();
    }
}

/// A hashed nonce makes the counter depend on the key.
fn gcm_in_parts() {
    let (gcm, mut data) = (Gcm::from(Twofish::with_key(&secret(32)).unwrap()), secret(2300));
    for nonce in [12, 20].map(secret) {
        let mut tag = gcm.seal(&nonce, &secret(5), &mut data).unwrap();
        gcm.check(&nonce, &secret(5), &data, &tag).unwrap();
        tag[15] ^= 1;
        gcm.check(&nonce, &secret(5), &data, &tag).unwrap_err();
        for (first, len) in [(1, 40), (3, 2200)] {
            gcm.decrypt_part(&nonce, first, black_box(&mut data[..len])).unwrap();
        }
    }
}

/// Lanes that end at different times, and one message that goes alone.
fn twofish_side_by_side() {
    use many::Mode::{Cbc, Cfb, Cfb8, Ctr, Ecb, Ofb, Ofb8};
    let (cipher, iv) = (Twofish::with_key(&secret(32)).unwrap(), secret(16).try_into().unwrap());
    for mode in [Ecb, Cbc, Cfb, Cfb8, Ofb, Ofb8, Ctr] {
        let lens = if matches!(mode, Ecb | Cbc) { [16, 32, 48] } else { [1, 16, 19] };
        let mut data = lens.map(secret);
        let mut messages = data.each_mut().map(|data| many::Message::new(&iv, data));
        many::encrypt(&cipher, mode, &mut messages).unwrap();
        many::decrypt(&cipher, mode, black_box(&mut messages)).unwrap();
    }
    let (gcm, mut data) = (
        Gcm::from(cipher),
        [(12, 1), (20, 47), (12, 1024)].map(|(n, len)| [n, len, 16].map(secret)),
    );
    let mut messages =
        data.each_mut().map(|[nonce, data, tag]| GcmMessage::new(nonce, &iv, data, tag).unwrap());
    gcm.seal_many(&mut messages);
    gcm.open_many(&mut messages, Result::unwrap);
}

fn pi_in_all_sets() {
    for variant in [pi::Variant::Pi16K128, pi::Variant::Pi32K128, pi::Variant::Pi64K128] {
        let params = pi::Params::new(variant, pi::Version::V2);
        let cipher = pi::PiCipher::new(params, &secret(16)).unwrap();
        let state = cipher.initialize(&secret(params.pmn_len())).unwrap().associate(b"");
        let [mut data, mut tag] = [6 << 10, params.tag_len()].map(secret);
        state.seal(None, &mut data, &mut tag).unwrap();
        state.open(None, &mut data, &tag).unwrap();
    }
}

fn phelix_batches(lengths: impl Iterator<Item = usize>) {
    fn messages<'a>(
        key: &phelix::Phelix,
        data: &'a mut [Vec<u8>],
    ) -> impl Iterator<Item = phelix::Message<'a>> {
        data.iter_mut().map(|data| key.message(&[0; 16], &secret(5), data).unwrap())
    }
    let (key, mut tags) = (phelix::Phelix::with_key(&secret(32)).unwrap(), Vec::new());
    let mut data = Vec::from_iter(lengths.map(secret));
    phelix::seal_batch(messages(&key, &mut data), |tag| tags.push(tag));
    phelix::open_batch(messages(&key, &mut data).zip(tags), Result::unwrap);
    key.keystream(&[0; 16]).apply_keystream(black_box(&mut secret(99)));
    black_box(phelix::PhelixRng::from_seed(secret(32).try_into().unwrap()).next_u64());
}

fn pi_extras() {
    let cipher =
        pi::PiCipher::new(pi::Params::new(pi::Variant::Pi32K128, pi::Version::V2), &secret(16))
            .unwrap();
    let (state, [mut c0, mut data, mut tag]) =
        (cipher.initialize(&secret(16)).unwrap().associate(b""), [32, 64, 32].map(secret));
    state.seal(Some(&mut c0), &mut data, &mut tag).unwrap();
    state.update_block(Some(&c0), 1, &mut data[32..], &secret(32), &mut tag).unwrap();
    state.open_expecting(&secret(32), &c0, &mut data, &tag).unwrap();
    let mut other_smn = secret(32);
    other_smn[31] ^= 1;
    state.open_expecting(&other_smn, &c0, &mut data, &tag).unwrap_err();
}

/// The catalogue's claims, and then those about what only the Rust interface offers.
pub fn all(lengths: &'static [usize]) -> Vec<Claim> {
    let mut claims = Vec::new();
    let mut claim = |name: &str, constant_time: bool, work: Box<dyn Fn()>| {
        claims.push(Claim { name: name.into(), constant_time, work });
    };
    for algorithm in catalog::all() {
        claim(
            algorithm.name(),
            algorithm.is_constant_time(),
            Box::new(move || exercise(algorithm, lengths, |_| {})),
        );
    }
    let mut variant =
        |name: &str, what: &str, constant_time, change: fn(&mut Parameters<'static>)| {
            let algorithm = catalog::find(name).unwrap();
            claim(
                &format!("{name}, {what}"),
                constant_time,
                Box::new(move || exercise(algorithm, lengths, change)),
            );
        };
    variant("twofish-cbc", "PKCS#7 padding", true, |p| p.padding = Some(Padding::Pkcs7));
    variant("twofish-ecb", "ISO 7816 padding", true, |p| p.padding = Some(Padding::Iso7816));
    variant("twofish-ecb", "X9.23 padding", true, |p| p.padding = Some(Padding::X923));
    variant("twofish-cbc", "stealing", true, |p| p.short_block = Some(ShortBlock::Cs3));
    variant("twofish-ctr", "little-endian", true, |p| p.counter = Some(Counter::LittleEndian));
    variant("twofish-ecb", "family key, 21 rounds", true, |p| {
        (p.family_key, p.rounds) = (Some(&*secret(32).leak()), Some(21))
    });
    variant("twofish-xts", "sectors", true, |p| p.sector_size = Some(32));
    variant("twofish-gcm", "hashed nonce", true, |p| p.nonce = Some(&*secret(20).leak()));
    variant("pi16-128-v1", "wide, with an SMN", true, |p| {
        (p.width, p.smn) = (Some(6), Some(&*secret(24).leak()))
    });
    variant("pi64-256-v2", "short tag", true, |p| p.tag_bits = Some(128));
    variant("phelix", "short key and tag", true, |p| {
        (p.key, p.tag_bits) = (Some(&*secret(5).leak()), Some(77))
    });
    variant("twofish-ctr", "full keying", false, |p| p.keying = Some(Keying::Full));

    let mut check =
        |name: &str, constant_time, work: fn()| claim(name, constant_time, Box::new(work));
    check("Twofish, every key length and tail", true, twofish_blocks::<ConstantTime>);
    check("Twofish's generator", true, || {
        _ = black_box(TwofishRng::from_seed(secret(32).try_into().unwrap()).next_u64())
    });
    check("Twofish, several batches in flight", true, twofish_in_flight);
    check("twofish-gcm, checked and read in parts", true, gcm_in_parts);
    check("Twofish, messages side by side", true, twofish_side_by_side);
    check("Phelix's batches, stream and generator", true, || {
        phelix_batches(LENGTHS.iter().chain(LENGTHS).copied())
    });
    check("Phelix, every set of lanes", true, || {
        phelix_batches(std::iter::repeat_n(16 << 10, phelix::lanes()))
    });
    check("π, every set of lanes", true, pi_in_all_sets);
    check("π's update and early rejection", true, pi_extras);
    check("a branch on a secret", false, || {
        if black_box(secret(1))[0] == 0xff {
            black_box(secret(2));
        }
    });
    check("Twofish, full keying", false, twofish_blocks::<Full>);
    check("Twofish, partial keying", false, twofish_blocks::<Partial>);
    check("Twofish, minimal keying", false, twofish_blocks::<Minimal>);
    check("Twofish, zero keying", false, twofish_blocks::<Zero>);
    claims
}
