//! Every back end and keying option against the twin.

use std::vec::Vec;

use bestiary_testkit::{pattern, seeded};
use bestiary_twins::twofish::Twofish as Twin;
use cipher::consts::U16;
use cipher::{BlockCipherDecrypt, BlockCipherEncrypt, KeyInit};
use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::modes::Gcm;
use crate::simd::on_each_backend;

fn agrees<K: Keying>(
    key: &[u8],
    rounds: usize,
    family: Option<&[u8]>,
    plain: &[u8],
    expected: &[u8],
    offset: usize,
) {
    let family = family.map(|family| FamilyKey::new(family).unwrap());
    let cipher = Keyed::<K, 124>::variant(key, rounds, family.as_ref()).unwrap();
    let mut buffer = [&pattern(offset), plain].concat();
    let (blocks, _) = buffer[offset..].as_chunks_mut();
    cipher.crypt_blocks::<false>(blocks);
    assert_eq!(blocks.as_flattened(), expected);
    cipher.crypt_blocks::<true>(blocks);
    assert_eq!(blocks.as_flattened(), plain);
    if let Some(block) = blocks.first_mut() {
        cipher.crypt_block::<false>(block);
        assert_eq!(block[..], expected[..16]);
        cipher.crypt_block::<true>(block);
        assert_eq!(block[..], plain[..16]);
    }
}

fn all_agree(key: &[u8], rounds: usize, family: Option<&[u8]>, plain: &[u8], offset: usize) {
    let twin = family.map_or_else(
        || Twin::new(key, rounds),
        |family| Twin::with_family_key(key, family, rounds),
    );
    let expected: Vec<u8> = plain.chunks(16).flat_map(|block| twin.encrypt(block)).collect();
    on_each_backend(|| {
        for agrees in [
            agrees::<ConstantTime>,
            agrees::<Full>,
            agrees::<Partial>,
            agrees::<Minimal>,
            agrees::<Zero>,
        ] {
            agrees(key, rounds, family, plain, &expected, offset);
        }
    });
}

#[test]
fn every_key_length_and_every_tail() {
    for blocks in 0..=2 * BATCH + 3 {
        all_agree(&pattern(33)[32 - blocks % 32..], 16, None, &pattern(16 * blocks), blocks % 32);
    }
}

#[test]
fn the_small_form_takes_little_room_and_runs_in_a_mode() {
    assert_eq!([size_of::<Small128>(), size_of::<Small192>(), size_of::<Small256>()], [24, 36, 48]);
    let (key, mut small) = ([7; 16], pattern(100));
    let mut usual = small.clone();
    let tag = Gcm::from(Small128::new(&key.into())).seal(b"nonce", b"ad", &mut small).unwrap();
    let gcm = Gcm::from(Twofish128::new(&key.into()));
    assert_eq!((tag, small), (gcm.seal(b"nonce", b"ad", &mut usual).unwrap(), usual));
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn the_small_form_agrees(key: [u8; 32], plain: [u8; 16]) {
        fn agrees<C>(key: &[u8], plain: [u8; 16])
        where
            C: KeyInit + BlockCipherEncrypt<BlockSize = U16> + BlockCipherDecrypt,
        {
            let (cipher, mut block) = (C::new_from_slice(key).unwrap(), plain.into());
            cipher.encrypt_block(&mut block);
            assert_eq!(block[..], Twin::new(key, 16).encrypt(&plain)[..]);
            cipher.decrypt_block(&mut block);
            assert_eq!(block[..], plain);
        }
        agrees::<Small128>(&key[..16], plain);
        agrees::<Small192>(&key[..24], plain);
        agrees::<Small256>(&key, plain);
    }
}

#[test]
fn every_number_of_batches_in_flight() {
    // After an odd number of rounds, a staggered state has its halves the other way round.
    for (halves, rounds) in (2..=4 * FLIGHT / BATCH + 3).zip([16, 1, 2, 3].into_iter().cycle()) {
        for tail in [0, 1, 17] {
            all_agree(b"key", rounds, None, &pattern(16 * (halves * BATCH / 2 + tail)), tail);
        }
    }
}

#[test]
fn the_counter_s_short_cut_carries_in_every_lane_and_round_count() {
    fn agrees(rounds: usize, first: u128, bits: u32, len: usize) {
        let (twin, counter) =
            (Twin::new(b"key", rounds), crate::counter::Counter::new(first, bits));
        let counting = u128::MAX >> (128 - bits);
        let block = |i| (first & !counting | first.wrapping_add(i) & counting).to_be_bytes();
        let keystream = (0..).flat_map(|i| twin.encrypt(&block(i)));
        let expected = Vec::from_iter(pattern(len).into_iter().zip(keystream).map(|(a, b)| a ^ b));
        on_each_backend(|| {
            let cipher = Keyed::<ConstantTime, 24>::variant(b"key", rounds, None).unwrap();
            let mut data = pattern(len);
            let done = cipher.apply_counter(counter, &mut data);
            assert!(len - done <= 16 * 8 || rounds == 1, "it left {} bytes", len - done);
            assert!(data[..done] == expected[..done], "{bits} bits from {first:x}, {len} bytes");
            assert!(data[done..] == pattern(len)[done..]);
        });
    }
    for gap in 0..=2 * BATCH as u128 {
        // The last word's top bit is set, and then cleared with or without a carry out of all the rest.
        let end = [5 << 32 | 1 << 31, 5 << 32, 0, 7 << 96][gap as usize % 4];
        let rounds = [16, 1, 2, 3, 17][gap as usize % 5];
        for (end, bits) in [(end, 32), (end, 128), (0u128, 128)] {
            agrees(rounds, end.wrapping_sub(gap), bits, 16 * 2 * BATCH + 3 * gap as usize);
        }
    }
    let span = short_cut::SPAN;
    for gap in [span - 1, span, span + 1] {
        agrees(3, (1 << 64) - gap as u128, 128, 16 * (span + 2 * BATCH) - 1);
    }
}

#[test]
fn briefly_two_batches_and_a_few_blocks_agree_with_the_twin() {
    let (key, plain) = (pattern(32), pattern(16 * (2 * BATCH + 7)));
    let twin = Twin::new(&key, 16);
    let expected: Vec<u8> = plain.chunks(16).flat_map(|block| twin.encrypt(block)).collect();
    on_each_backend(|| agrees::<ConstantTime>(&key, 16, None, &plain, &expected, 1));
}

#[test]
fn a_mode_is_offered_as_many_blocks_at_once_as_the_back_end_takes() {
    use cipher::typenum::{U16, Unsigned};
    use cipher::{BlockCipherEncBackend, BlockCipherEncClosure, BlockCipherEncrypt, BlockSizeUser};

    struct Ask<'a>(&'a mut usize);
    impl BlockSizeUser for Ask<'_> {
        type BlockSize = U16;
    }
    impl BlockCipherEncClosure for Ask<'_> {
        fn call<B: BlockCipherEncBackend<BlockSize = U16>>(self, _: &B) {
            *self.0 = B::ParBlocksSize::USIZE;
        }
    }
    on_each_backend(|| {
        let mut offered = 0;
        Twofish::with_key(b"key").unwrap().encrypt_with_backend(Ask(&mut offered));
        assert_eq!(offered, if crate::backend() == "avx512" { 64 } else { 32 });
    });
}

#[test]
fn every_round_count() {
    for rounds in 1..=124 {
        all_agree(&pattern(16 + rounds % 17), rounds, None, &pattern(16 * 4), 0);
    }
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn random_keys_and_families(
        key in vec(any::<u8>(), 1..=32),
        rounds in prop_oneof![Just(16usize), 1..=40usize],
        family in proptest::option::of(vec(any::<u8>(), 32)),
        blocks in vec(any::<[u8; 16]>(), 0..70),
        offset in 0..32usize,
    ) {
        all_agree(&key, rounds, family.as_deref(), blocks.as_flattened(), offset);
    }
}

#[test]
fn wrong_sizes_are_named() {
    let message =
        |result: Result<Keyed<Zero>, crate::Error>| std::format!("{}", result.unwrap_err());
    assert_eq!(message(Keyed::with_key(&[])), "the key length must be 1 to 32 bytes, not 0");
    assert_eq!(message(Keyed::with_key(&[0; 33])), "the key length must be 1 to 32 bytes, not 33");
    assert_eq!(message(Keyed::variant(&[0], 0, None)), "the round count must be 1 to 124, not 0");
    assert_eq!(
        message(Keyed::variant(&[0], 125, None)),
        "the round count must be 1 to 124, not 125"
    );
    assert_eq!(
        message(Keyed::variant(&[0], 17, None)),
        "the round count must be at most MAX_ROUNDS, not 17"
    );
    assert!(FamilyKey::new(&[0; 31]).is_err());
}
