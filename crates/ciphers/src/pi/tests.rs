//! Every back end against the twin.

use std::vec::Vec;

use aead::{Aead, KeyInit, Payload};
use bestiary_testkit::{pattern, seeded};
use bestiary_twins::pi::Pi as Twin;
use proptest::prelude::*;
use proptest::sample::select;

use super::Variant::*;
use super::*;
use crate::simd::on_each_backend;

const VARIANTS: [Variant; 6] = [Pi16K096, Pi16K128, Pi32K128, Pi32K256, Pi64K128, Pi64K256];

fn params() -> impl Strategy<Value = Params> {
    let widths = prop_oneof![3 => Just(4usize), 1 => select(&[6usize, 8, 10, 32][..])];
    (select(&VARIANTS[..]), select(&[Version::V1, Version::V2][..]), 1..=4usize, widths).prop_map(
        |(variant, version, rounds, width)| {
            Params::new(variant, version).with_rounds(rounds).unwrap().with_width(width).unwrap()
        },
    )
}

fn twin(p: Params, ad: &[u8], smn: Option<&[u8]>, plain: &[u8]) -> Vec<u8> {
    let version = if p.version == Version::V1 { 1 } else { 2 };
    let twin = Twin { omega: 8 * p.word_len(), version, rounds: p.rounds, width: p.width };
    twin.encrypt(&pattern(p.key_len()), &pattern(p.pmn_len()), ad, smn, plain)
}

fn common(p: Params, ad: &[u8]) -> CommonState {
    PiCipher::new(p, &pattern(p.key_len()))
        .unwrap()
        .initialize(&pattern(p.pmn_len()))
        .unwrap()
        .associate(ad)
}

/// Cuts C_0 ‖ C ‖ T into its parts.
fn parts(p: Params, smn: bool, all: &mut [u8]) -> (Option<&mut [u8]>, &mut [u8], &mut [u8]) {
    let (c0, rest) = all.split_at_mut(if smn { p.block_len() } else { 0 });
    let (data, tag) = rest.split_at_mut(rest.len() - p.tag_len());
    (smn.then_some(c0), data, tag)
}

fn seal(p: Params, ad: &[u8], smn: Option<&[u8]>, plain: &[u8]) -> Vec<u8> {
    let mut all = [smn.unwrap_or_default(), plain, &pattern(p.tag_len())].concat();
    let (c0, data, tag) = parts(p, smn.is_some(), &mut all);
    common(p, ad).seal(c0, data, tag).unwrap();
    all
}

#[test]
fn every_length_around_the_lanes() {
    for variant in [Pi16K096, Pi32K256, Pi64K256] {
        for p in [Version::V1, Version::V2].map(|version| Params::new(variant, version)) {
            for len in (0..=p.block_len() + 1).chain(240..=272).chain([767, 768, 769, 1024, 1535]) {
                let data = pattern(len);
                let expected = twin(p, &data, None, &data);
                on_each_backend(|| {
                    assert_eq!(seal(p, &data, None, &data), expected, "{p:?} {len}")
                });
            }
        }
    }
}

fn both_ways_agree(p: Params, plain: &[u8]) {
    let expected = twin(p, b"", None, plain);
    on_each_backend(|| {
        let mut all = seal(p, b"", None, plain);
        assert!(all == expected, "{p:?} {}", plain.len());
        let (_, data, tag) = parts(p, false, &mut all);
        common(p, b"").open(None, data, tag).unwrap();
        assert!(data == plain);
    });
}

#[test]
fn briefly_sets_of_lanes_and_leftovers_agree_with_the_twin() {
    for variant in [Pi16K128, Pi32K256, Pi64K256] {
        both_ways_agree(
            Params::new(variant, Version::V2).with_rounds(2).unwrap(),
            &pattern(1024 + 131),
        );
    }
}

#[test]
fn every_count_of_leftover_blocks() {
    for variant in [Pi16K096, Pi32K256, Pi64K256] {
        for p in [Version::V1, Version::V2].map(|version| Params::new(variant, version)) {
            for blocks in 0..=2048 / p.block_len() {
                both_ways_agree(p, &pattern(blocks * p.block_len() + blocks % 3 * 7));
            }
        }
    }
}

#[test]
fn long_runs_end_in_every_number_of_sets() {
    for variant in [Pi16K096, Pi32K256, Pi64K256] {
        for p in [Version::V1, Version::V2].map(|version| Params::new(variant, version)) {
            for sets in 11..=16 {
                let data = pattern(512 * sets + sets % 3 * 37);
                both_ways_agree(p, &data);
                let expected = twin(p, &data, None, b"");
                on_each_backend(|| assert_eq!(seal(p, &data, None, b""), expected));
            }
        }
    }
}

#[test]
fn the_widest_block_and_threads() {
    for variant in [Pi16K096, Pi64K256] {
        let p = Params::new(variant, Version::V2);
        let wide = p.with_width(1024).unwrap();
        let data = pattern(65 * wide.block_len() + 5);
        let expected = twin(wide, &[], None, &data);
        on_each_backend(|| assert!(seal(wide, &[], None, &data) == expected));

        let long = pattern((1 << 20) + 77);
        for p in [p, p.with_width(6).unwrap()] {
            assert!(seal(p.with_threads(3), &long, None, &long) == seal(p, &long, None, &long));
        }
    }
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn agrees_with_the_twin(p in params(), ad in 0..700usize, smn: bool, len in 0..3000usize, cut: usize) {
        let (ad, plain) = (pattern(ad), pattern(len));
        let smn = smn.then(|| pattern(p.block_len() + 3).split_off(3));
        let expected = twin(p, &ad, smn.as_deref(), &plain);
        let input = [smn.as_deref().unwrap_or_default(), &plain].concat();
        on_each_backend(|| {
            let state = common(p, &ad);
            let mut buffer = [&pattern(cut % 32), &input[..], &pattern(p.tag_len())].concat();
            let all = &mut buffer[cut % 32..];
            let (c0, data, tag) = parts(p, smn.is_some(), all);
            let (head, tail) = data.split_at_mut(cut % (len + 1) / p.block_len() * p.block_len());
            let mut encryptor = state.encryptor(c0).unwrap();
            encryptor.update(head).unwrap();
            encryptor.finish(tail, tag).unwrap();
            assert_eq!(all, expected);

            let (c0, data, tag) = parts(p, smn.is_some(), all);
            state.open(c0, data, tag).unwrap();
            assert_eq!(all[..input.len()], input);

            all.copy_from_slice(&expected);
            all[cut % expected.len()] ^= 4;
            let (c0, data, tag) = parts(p, smn.is_some(), all);
            assert_eq!(state.open(c0, data, tag), Err(Error::Authentication));
            assert!(all[..input.len()].iter().all(|&byte| byte == 0));
        });
    }

    #[test]
    fn an_update_equals_a_fresh_encryption(p in params(), smn: bool, len in 1..900usize, at: usize, tag_len: usize) {
        let whole = p;
        let p = p.with_tag_len(1 + tag_len % p.block_len()).unwrap();
        let smn = smn.then(|| pattern(p.block_len()));
        let mut plain = pattern(len);
        let mut all = seal(p, b"ad", smn.as_deref(), &plain);

        let index = at % len / p.block_len();
        let new = plain.chunks_mut(p.block_len()).nth(index).unwrap();
        new.iter_mut().for_each(|byte| *byte = !*byte);
        let (c0, data, tag) = parts(p, smn.is_some(), &mut all);
        let block = data.chunks_mut(p.block_len()).nth(index).unwrap();
        common(p, b"ad").update_block(c0.as_deref(), index as u64, block, new, tag).unwrap();
        prop_assert!(twin(whole, b"ad", smn.as_deref(), &plain).starts_with(&all));
    }
}

#[test]
fn early_rejection() {
    let p = Params::new(Pi32K128, Version::V2);
    for (expected, result, plain) in
        [(1, Ok(()), *b"message"), (2, Err(Error::Authentication), [0; 7])]
    {
        let mut all = seal(p, b"", Some(&[1; 32]), b"message");
        let (c0, data, tag) = parts(p, true, &mut all);
        assert_eq!(common(p, b"").open_expecting(&[expected; 32], c0.unwrap(), data, tag), result);
        assert_eq!(data, plain);
    }
}

#[test]
fn the_aead_types_have_their_variants() {
    fn check<A: Aead + KeyInit>(variant: Variant, version: Version) {
        let p = Params::new(variant, version);
        let cipher = A::new_from_slice(&pattern(p.key_len())).unwrap();
        let pmn = pattern(p.pmn_len())[..].try_into().unwrap();
        let sealed = cipher.encrypt(&pmn, Payload { msg: b"message", aad: b"ad" }).unwrap();
        assert_eq!(sealed, twin(p, b"ad", None, b"message"));
        assert_eq!(cipher.decrypt(&pmn, Payload { msg: &sealed, aad: b"ad" }).unwrap(), b"message");
    }
    let v1 = [
        check::<Pi16K096V1>,
        check::<Pi16K128V1>,
        check::<Pi32K128V1>,
        check::<Pi32K256V1>,
        check::<Pi64K128V1>,
        check::<Pi64K256V1>,
    ];
    let v2 = [
        check::<Pi16K096V2>,
        check::<Pi16K128V2>,
        check::<Pi32K128V2>,
        check::<Pi32K256V2>,
        check::<Pi64K128V2>,
        check::<Pi64K256V2>,
    ];
    for (i, variant) in VARIANTS.into_iter().enumerate() {
        v1[i](variant, Version::V1);
        v2[i](variant, Version::V2);
    }
}

#[test]
fn wrong_sizes_are_errors() {
    let p = Params::new(Pi64K256, Version::V2);
    assert!(p.with_rounds(0).is_err() && p.with_rounds(5).is_err());
    assert!([0, 2, 5, 1026].iter().all(|&width| p.with_width(width).is_err()));
    assert!(p.with_tag_len(0).is_err() && p.with_tag_len(65).is_err());
    assert!(p.with_width(8).unwrap().with_tag_len(128).unwrap().with_width(4).is_err());
    assert!(PiCipher::new(p, &[0; 16]).is_err());
    assert!(PiCipher::new(p, &[0; 32]).unwrap().initialize(&[0; 4]).is_err());
    let state = common(p, b"");
    assert!(state.seal(Some(&mut [0; 63]), &mut [], &mut [0; 64]).is_err());
    assert!(matches!(state.open(None, &mut [], &[]), Err(Error::Size { .. })));
    assert!(state.update_block(None, 0, &mut [0; 65], &[0; 65], &mut [0; 64]).is_err());
    assert_eq!(state.encryptor(None).unwrap().update(&mut [0; 65]), Err(Error::PartialBlock));
}
