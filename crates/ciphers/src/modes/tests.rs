//! The modes against their definitions, written a block at a time over the twin. The known answers
//! run through the catalogue in the `bestiary` crate, and other libraries in `bestiary-bench`.

use std::vec::Vec;

use aead::{Aead, KeyInit, Payload};
use bestiary_testkit::{pattern, seeded};
use bestiary_twins::twofish::Twofish as Twin;
use cipher::{StreamCipher, StreamCipherSeek};
use proptest::collection::vec;
use proptest::prelude::*;

use super::batch::RUN;
use super::*;
use crate::simd::on_each_backend;
use crate::{Twofish, Twofish128};

fn xored(a: &[u8], b: &[u8]) -> Vec<u8> {
    a.iter().zip(b).map(|(x, y)| x ^ y).collect()
}

/// Runs `apply` on a misaligned copy of `data`, cut in two at about `cut`.
fn in_pieces(data: &[u8], cut: usize, unit: usize, mut apply: impl FnMut(&mut [u8])) -> Vec<u8> {
    let mut buffer = [&pattern(cut % 32), data].concat();
    let (first, second) = buffer[cut % 32..].split_at_mut(cut % (data.len() + 1) / unit * unit);
    apply(first);
    apply(second);
    buffer.split_off(cut % 32)
}

/// A feedback mode with steps of `step` bytes, which feeds back ciphertext or keystream.
fn feedback(twin: &Twin, iv: &[u8], step: usize, from_ciphertext: bool, data: &[u8]) -> Vec<u8> {
    let mut register = iv.to_vec();
    let encrypt = |plain: &[u8]| {
        let keystream = twin.encrypt(&register);
        let ciphertext = xored(plain, &keystream);
        register =
            [&register[step..], if from_ciphertext { &ciphertext } else { &keystream[..step] }]
                .concat();
        ciphertext
    };
    data.chunks(step).flat_map(encrypt).collect()
}

/// XTS on one sector, with stealing.
fn xts(twins: &[Twin; 2], sector: u128, plain: &[u8]) -> Vec<u8> {
    let first =
        u128::from_le_bytes(twins[1].encrypt(&sector.to_le_bytes())[..].try_into().unwrap());
    let masks = std::iter::successors(Some(first), |mask| Some(mask << 1 ^ ((mask >> 127) * 0x87)));
    let mut output: Vec<u8> = Vec::new();
    for (block, mask) in plain.chunks(16).zip(masks.map(u128::to_le_bytes)) {
        let encrypt = |block: &[u8]| xored(&twins[0].encrypt(&xored(block, &mask)), &mask);
        if block.len() == 16 {
            output.extend(encrypt(block));
        } else {
            let last = output.split_off(output.len() - 16);
            output.extend(encrypt(&[block, &last[block.len()..]].concat()));
            output.extend(&last[..block.len()]);
        }
    }
    output
}

/// GCM's ciphertext and tag, with GHASH a bit at a time.
fn gcm(twin: &Twin, nonce: &[u8], aad: &[u8], plain: &[u8]) -> Vec<u8> {
    let number =
        |bytes: &[u8]| u128::from_be_bytes(std::array::from_fn(|i| *bytes.get(i).unwrap_or(&0)));
    let h = number(&twin.encrypt(&[0; 16]));
    let times_h = |x: u128| {
        (0..128).fold(0, |z: u128, i| z >> 1 ^ ((z & 1) * (0xe1 << 120)) ^ ((x >> i & 1) * h))
    };
    let ghash = |a: &[u8], b: &[u8]| {
        let lengths = (a.len() as u128) << 67 | (b.len() as u128) << 3;
        let blocks = a.chunks(16).chain(b.chunks(16)).map(number).chain([lengths]);
        blocks.fold(0, |sum, block| times_h(sum ^ block))
    };
    let j0 = if nonce.len() == 12 { number(nonce) | 1 } else { ghash(&[], nonce) };
    let mask = |i: u32| {
        twin.encrypt(&(j0 >> 32 << 32 | u128::from((j0 as u32).wrapping_add(i))).to_be_bytes())
    };
    let mut output: Vec<u8> =
        (1..).zip(plain.chunks(16)).flat_map(|(i, block)| xored(block, &mask(i))).collect();
    output.extend(xored(&ghash(aad, &output).to_be_bytes(), &mask(0)));
    output
}

fn gcm_agrees(nonce: &[u8], aad: &[u8], plain: &[u8]) {
    let expected = gcm(&Twin::new(b"key", 16), nonce, aad, plain);
    on_each_backend(|| {
        let (gcm, mut data) = (Gcm::from(Twofish::with_key(b"key").unwrap()), plain.to_vec());
        let mut tag = gcm.seal(nonce, aad, &mut data).unwrap();
        assert!([&data[..], &tag].concat() == expected, "{} bytes", plain.len());
        gcm.open(nonce, aad, &mut data, &tag).unwrap();
        assert!(data == plain);
        tag[0] ^= 1;
        assert_eq!(gcm.open(nonce, aad, &mut data, &tag), Err(Error::Authentication));
        assert!(data.iter().all(|&byte| byte == 0));
    });
}

fn xts_agrees(first: u128, size: usize, plain: &[u8]) {
    let twins = [Twin::new(b"data", 16), Twin::new(b"tweak", 16)];
    let sectors = (0..).zip(plain.chunks(size));
    let expected: Vec<u8> =
        sectors.flat_map(|(i, sector)| xts(&twins, first.wrapping_add(i), sector)).collect();
    on_each_backend(|| {
        let [data_key, tweak_key] =
            [&b"data"[..], b"tweak"].map(|key| Twofish::with_key(key).unwrap());
        let (xts, mut data) = (Xts::new(data_key, tweak_key), plain.to_vec());
        xts.encrypt(first, size, &mut data).unwrap();
        assert!(data == expected, "{} bytes in sectors of {size}", plain.len());
        xts.decrypt(first, size, &mut data).unwrap();
        assert!(data == plain);
    });
}

#[test]
fn briefly_gcm_and_xts_agree_with_their_definitions() {
    gcm_agrees(&pattern(13), &pattern(21), &pattern(16 * 130 + 5));
    xts_agrees(7, 16 * 27, &pattern(16 * 27));
}

#[test]
fn gcm_at_every_block_count() {
    let around = |len: usize| [len - 17, len - 16, len - 15, len - 1, len, len + 1];
    let lengths = (0..=2 * BATCH + 1).map(|blocks| 16 * blocks - blocks % 3);
    for len in lengths.chain(
        [16 * BATCH, 16 * FLIGHT, 16 * (FLIGHT + BATCH), 16 << 10].into_iter().flat_map(around),
    ) {
        gcm_agrees(&pattern(12 + len % 2), &pattern(len % 1100), &pattern(len));
    }
}

#[test]
fn xts_at_every_sector_size() {
    for blocks in 1..=BATCH + 10 {
        // The last sector is short, and needs stealing at every other size.
        xts_agrees(
            0,
            16 * blocks,
            &pattern(16 * (2 * blocks + blocks / 2 + 1) + blocks / 3 % 2 * 5),
        );
    }
    xts_agrees(u128::MAX - 9, 32, &pattern(32 * (2 * RUN + 1)));
    for blocks in [RUN / 2 - 1, RUN / 2, RUN / 2 + 1, RUN, RUN + 1, 2 * RUN + 17] {
        xts_agrees(3, 16 * blocks, &pattern(16 * (3 * blocks + 9) + blocks % 2));
    }
}

/// Twofish as the modes see any other cipher: it takes no offer, and gets one block at a time.
struct Foreign(Twofish);

impl cipher::BlockSizeUser for Foreign {
    type BlockSize = U16;
}

impl cipher::ParBlocksSizeUser for Foreign {
    type ParBlocksSize = cipher::consts::U1;
}

macro_rules! one_block_at_a_time {
    ($cipher:ident::$with:ident($closure:ident), $backend:ident::$one:ident => $inner:ident) => {
        impl $cipher for Foreign {
            fn $with(&self, f: impl cipher::$closure<BlockSize = U16>) {
                f.call(self);
            }
        }

        impl cipher::$backend for Foreign {
            fn $one(&self, block: cipher::InOut<'_, '_, Array<u8, U16>>) {
                self.0.$inner(block);
            }
        }
    };
}
one_block_at_a_time!(BlockCipherEncrypt::encrypt_with_backend(BlockCipherEncClosure),
    BlockCipherEncBackend::encrypt_block => encrypt_block_inout);
one_block_at_a_time!(BlockCipherDecrypt::decrypt_with_backend(BlockCipherDecClosure),
    BlockCipherDecBackend::decrypt_block => decrypt_block_inout);

#[test]
fn only_twofish_takes_an_offer() {
    fn taken(cipher: &impl BlockCipher) -> [usize; 3] {
        let (mut data, counter) = ([0; 16 * BATCH], crate::counter::Counter::new(0, 128));
        [
            Offer::make::<false>(cipher, Blocks, &mut data),
            Offer::make::<true>(cipher, Blocks, &mut data),
            Offer::make::<false>(cipher, counter, &mut data),
        ]
    }
    let cipher = Twofish::with_key(b"key").unwrap();
    assert_eq!([taken(&cipher), taken(&&&cipher)], [[16 * BATCH; 3]; 2]);
    assert_eq!(taken(&Foreign(cipher)), [0; 3]);
}

#[test]
fn long_runs_agree_with_a_cipher_that_takes_one_block_at_a_time() {
    fn outputs(cipher: &impl BlockCipher, len: usize) -> Vec<u8> {
        let (iv, mut data) = ([0xff; 16], pattern(len));
        Ctr::new(cipher, &iv).apply_keystream(&mut data);
        Cfb::new(cipher, &iv).decrypt(&mut data);
        Cfb8::new(cipher, &iv).decrypt(&mut data[..len / 16]);
        Cbc::new(cipher, &iv).decrypt(&mut data[len % 16..]).unwrap();
        Ecb::new(cipher).encrypt(&mut data[len % 16..]).unwrap();
        let tags = [
            Gcm::from(cipher).seal(&iv, &pattern(len), &mut data).unwrap(),
            Ocb::from(cipher).seal(&iv[1..], &pattern(len), &mut data).unwrap(),
        ];
        [&data, tags.as_flattened()].concat()
    }
    for blocks in [RUN / 4 + 1, RUN / 2, RUN / 2 + 1, RUN - 1, RUN, RUN + 1, 2 * RUN + BATCH + 9] {
        let (len, cipher) = (16 * blocks + blocks % 5, || Twofish::with_key(b"key").unwrap());
        let expected = outputs(&Foreign(cipher()), len);
        on_each_backend(|| assert!(outputs(&cipher(), len) == expected, "{len} bytes"));
    }
}

#[test]
fn gcm_checks_a_message_and_decrypts_any_part_of_it() {
    let (nonce, plain) = (pattern(13), pattern(16 * 3 * FLIGHT + 5));
    let mut sealed = gcm(&Twin::new(b"key", 16), &nonce, b"aad", &plain);
    let tag: Block = sealed.split_off(plain.len()).try_into().unwrap();
    on_each_backend(|| {
        let gcm = Gcm::from(Twofish::with_key(b"key").unwrap());
        assert_eq!(gcm.check(&nonce, b"aad", &sealed, &tag), Ok(()));
        assert_eq!(gcm.check(&nonce, b"", &sealed, &tag), Err(Error::Authentication));
        for (first, end) in [(0, 1), (3, 16 * BATCH), (BATCH - 1, plain.len())] {
            let mut part = sealed[16 * first..end].to_vec();
            gcm.decrypt_part(&nonce, first as u32, &mut part).unwrap();
            assert!(part == plain[16 * first..end]);
        }
    });
}

#[test]
fn counters_carry_and_wrap_at_every_place_in_a_batch() {
    on_each_backend(|| {
        for (bits, gap) in
            [32, 128].into_iter().flat_map(|bits| (0..=130).map(move |gap| (bits, gap)))
        {
            for start in [u128::MAX - gap, (5 << 96) - 1 - gap, (5 << 32) - 1 - gap] {
                let counting = u128::MAX >> (128 - bits);
                let expected = (0..FLIGHT as u128)
                    .map(|i| (start & !counting | start.wrapping_add(i) & counting).to_be_bytes());
                let mut blocks = [[0; 16]; FLIGHT];
                crate::counter::Counter::new(start, bits).write(&mut blocks, FLIGHT);
                assert!(blocks.into_iter().eq(expected), "{bits} bits from {start:x}");
            }
        }
    });
}

/// Counters that are about to carry out of 32, 64 and 128 bits, and others.
fn counters() -> impl Strategy<Value = u128> {
    let near_carry = (any::<u128>(), prop_oneof![Just(96u32), Just(64), Just(0)], 0..70u128);
    prop_oneof![any::<u128>(), near_carry.prop_map(|(n, high, gap)| (n | u128::MAX >> high) - gap)]
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn cbc_chains_across_calls(key: [u8; 32], iv: [u8; 16], blocks in 0..200usize, cut: usize) {
        let (twin, plain) = (Twin::new(&key, 16), pattern(16 * blocks));
        let mut chain = iv.to_vec();
        for block in plain.chunks(16) {
            chain.extend(twin.encrypt(&xored(block, &chain[chain.len() - 16..])));
        }
        on_each_backend(|| {
            let start = Cbc::new(Twofish::with_key(&key).unwrap(), &iv);
            let (mut e, mut d) = (start.clone(), start);
            assert_eq!(in_pieces(&plain, cut, 16, |piece| e.encrypt(piece).unwrap()), chain[16..]);
            assert_eq!(in_pieces(&chain[16..], cut, 16, |piece| d.decrypt(piece).unwrap()), plain);
        });
    }

    #[test]
    fn feedback_modes_split_anywhere(key: [u8; 16], iv: [u8; 16], len in 0..2400usize, cut: usize) {
        let (twin, plain) = (Twin::new(&key, 16), pattern(len));
        let short = &plain[..len / 10];
        let cfb = feedback(&twin, &iv, 16, true, &plain);
        let (cfb8, ofb8) = (feedback(&twin, &iv, 1, true, short), feedback(&twin, &iv, 1, false, short));
        on_each_backend(|| {
            let cipher = Twofish::with_key(&key).unwrap();
            let (mut e, mut d) = (Cfb::new(&cipher, &iv), Cfb::new(&cipher, &iv));
            assert_eq!(in_pieces(&plain, cut, 1, |piece| e.encrypt(piece)), cfb);
            assert_eq!(in_pieces(&cfb, cut, 1, |piece| d.decrypt(piece)), plain);
            let (mut e, mut d) = (Cfb8::new(&cipher, &iv), Cfb8::new(&cipher, &iv));
            assert_eq!(in_pieces(short, cut, 1, |piece| e.encrypt(piece)), cfb8);
            assert_eq!(in_pieces(&cfb8, cut, 1, |piece| d.decrypt(piece)), short);
            let mut stream = Ofb8::new(&cipher, &iv);
            assert_eq!(in_pieces(short, cut, 1, |piece| stream.apply_keystream(piece)), ofb8);
        });
    }

    #[test]
    fn ctr_carries_splits_and_seeks(key: [u8; 24], first in counters(), len in 0..9000usize, cut: usize) {
        let (twin, plain) = (Twin::new(&key, 16), pattern(len));
        let keystream: Vec<u8> = (0..563).flat_map(|i| twin.encrypt(&first.wrapping_add(i).to_be_bytes())).collect();
        let expected = xored(&plain, &keystream);
        on_each_backend(|| {
            let mut ctr = Ctr::new(Twofish::with_key(&key).unwrap(), &first.to_be_bytes());
            assert_eq!(in_pieces(&plain, cut, 1, |piece| ctr.apply_keystream(piece)), expected);
            assert_eq!(ctr.current_pos::<usize>(), len);
            let at = cut % (len + 1);
            ctr.seek(at);
            assert_eq!(in_pieces(&expected[at..], cut / 7, 1, |piece| ctr.apply_keystream(piece)), plain[at..]);
        });
    }

    #[test]
    fn xts_runs_of_any_size(first in counters(), size in 16..600usize, sectors in 0..20usize, last in 16..600usize) {
        xts_agrees(first, size, &pattern(size * sectors + last.min(size)));
    }

    #[test]
    fn authenticated_modes_stream_and_refuse_changes(
        nonce in vec(any::<u8>(), 1..=15), aad_len in 0..1200usize, len in 1..2400usize, cut: usize,
    ) {
        let (aad, plain) = (pattern(aad_len), pattern(len));
        let mut tags = Vec::new();
        macro_rules! check {
            ($mode:ident) => {
                let mode = $mode::from(Twofish::with_key(b"key").unwrap());
                let mut sealed = plain.clone();
                let tag = mode.seal(&nonce, &aad, &mut sealed).unwrap();

                tags.push(tag);

                let mut pieces = plain.clone();
                let (head, tail) = pieces.split_at_mut(cut % len / 16 * 16);
                let mut encryptor = mode.encryptor(&nonce, &aad).unwrap();
                assert_eq!(encryptor.update(&mut [0; 17]), Err(Error::PartialBlock));
                encryptor.update(head).unwrap();
                assert_eq!(encryptor.finish(tail), Ok(tag));
                assert_eq!(pieces, sealed);

                mode.open(&nonce, &aad, &mut pieces, &tag).unwrap();
                assert_eq!(pieces, plain);
                sealed[cut % len] ^= 1;
                assert_eq!(mode.open(&nonce, &aad, &mut sealed, &tag), Err(Error::Authentication));
                assert!(sealed.iter().all(|&byte| byte == 0));
            };
        }
        on_each_backend(|| {
            check!(Gcm);
            check!(Eax);
            check!(Ocb);
        });
        prop_assert!(tags.chunks(3).all(|backend| backend == &tags[..3]));
    }
}

#[test]
fn siv_tells_an_absent_nonce_from_an_empty_one_and_puts_the_tag_first() {
    let siv = Siv::<Twofish128>::new(&[7; 32].into());
    let mut data = *b"message";
    let tag = siv.seal(None, b"", &mut data).unwrap();
    assert_eq!(siv.open(Some(b""), b"", &mut data, &tag), Err(Error::Authentication));
    assert_eq!(data, [0; 7]);

    let tag = siv.seal(Some(&[1; 16]), b"aad", &mut data).unwrap();
    let sealed = siv.encrypt(&[1; 16].into(), Payload { msg: &[0; 7], aad: b"aad" }).unwrap();
    assert_eq!(sealed, [&tag[..], &data].concat());
}

#[test]
fn padding_is_added_and_checked() {
    for len in 0..=48 {
        let padded =
            |padding: Padding| padding.suffix(len).map(|suffix| [&pattern(len), suffix].concat());
        assert_eq!(Padding::Pkcs7.strip(&padded(Padding::Pkcs7).unwrap()), Ok(&pattern(len)[..]));
        assert_eq!(padded(Padding::Zero).unwrap().len(), len.next_multiple_of(16));
        assert_eq!(padded(Padding::None).is_ok(), len % 16 == 0);
    }
    for count in 0..=255u8 {
        let good = (1..=16).contains(&count);
        assert_eq!(Padding::Pkcs7.strip(&[count; 32]).is_ok(), good);
        for changed in 0..15 {
            let mut block = [count; 16];
            block[changed] ^= 0x10;
            assert_eq!(
                Padding::Pkcs7.strip(&block).is_ok(),
                good && changed + usize::from(count) < 16
            );
        }
    }
    assert_eq!(Padding::Pkcs7.strip(&[]), Err(Error::BadPadding));
    assert_eq!(Padding::Zero.strip(&[0; 15]), Err(Error::PartialBlock));
}

#[test]
fn wrong_lengths_leave_the_data_alone() {
    let cipher = Twofish::with_key(b"key").unwrap();
    let mut data = pattern(47);
    assert_eq!(Ecb::new(&cipher).encrypt(&mut data), Err(Error::PartialBlock));
    assert_eq!(Cbc::new(&cipher, &[0; 16]).decrypt(&mut data), Err(Error::PartialBlock));
    let xts = Xts::new(&cipher, &cipher);
    let short = xts.encrypt(0, 32, &mut data).unwrap_err();
    assert_eq!(
        std::format!("{short}"),
        "the length of an XTS data unit must be at least 16 bytes, not 15"
    );
    assert!(xts.encrypt(0, 0, &mut data).is_err() && xts.encrypt(0, 512, &mut []).is_err());
    assert!(Gcm::from(&cipher).seal(&[], &[], &mut data).is_err());
    assert!(Ocb::from(&cipher).seal(&[0; 16], &[], &mut data).is_err());
    assert_eq!(data, pattern(47));
}

/// Associated data of 65,280 bytes or more has a longer prefix, which the peers that we test with lack.
#[test]
fn ccm_is_a_cbc_mac_of_its_formatted_input() {
    let (cipher, nonce) = (crate::Twofish::with_key(b"key").unwrap(), [7; 13]);
    for (len, prefix) in
        [(15, &b"\0\x0f"[..]), (0xfeff, b"\xfe\xff"), (0xff00, b"\xff\xfe\0\0\xff\0")]
    {
        let (aad, mut tag) = (bestiary_testkit::pattern(len), [0; 16]);
        super::Ccm::new(&cipher, 16).unwrap().seal(&nonce, &aad, &mut [], &mut tag).unwrap();
        let mut formatted = [&[0x79][..], &nonce, &[0, 0], prefix, &aad].concat();
        formatted.resize(formatted.len().next_multiple_of(16), 0);
        super::Cbc::new(&cipher, &[0; 16]).encrypt(&mut formatted).unwrap();
        let mask =
            super::encrypted(&cipher, [&[1][..], &nonce, &[0, 0]].concat().try_into().unwrap());
        assert_eq!(tag, super::xored(*formatted.last_chunk().unwrap(), mask));
    }
}
