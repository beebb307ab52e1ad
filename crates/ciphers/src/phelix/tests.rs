//! Every interface and back end against the twin.

use std::vec::Vec;

use aead::{Aead, KeyInit};
use bestiary_testkit::{pattern, seeded};
use bestiary_twins::phelix::Phelix as Twin;
use cipher::StreamCipher;
use proptest::collection::vec;
use proptest::prelude::*;
use rand_core::{Rng, SeedableRng};

use super::*;
use crate::simd::on_each_backend;

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn any_split_agrees_with_the_twin(
        key in vec(any::<u8>(), 0..=32), nonce: [u8; 16], tag_bits in 1..=128usize,
        aad in 0..700usize, len in 0..700usize, piece in 1..200usize,
    ) {
        let (aad, plain) = (pattern(aad), pattern(len));
        let expected = Twin::new(&key, &nonce, tag_bits).encrypt(&aad, &plain);
        let (ciphertext, tag) = expected.split_at(len);
        let phelix = Phelix::with_tag_bits(&key, tag_bits).unwrap();
        let start = || aad.chunks(piece).try_fold(phelix.start(&nonce), Start::associate).unwrap();

        let (mut data, mut encryptor) = (plain.clone(), start().encryptor());
        data.chunks_mut(piece).for_each(|piece| encryptor.update(piece).unwrap());
        prop_assert_eq!((&data[..], &*encryptor.finish()), (ciphertext, tag));

        let mut decryptor = start().decryptor(&mut data);
        ciphertext.chunks(piece).for_each(|piece| decryptor.update(piece).unwrap());
        prop_assert_eq!(decryptor.finish(tag).unwrap(), &plain);

        let mac = Twin::new(&key, &nonce, tag_bits).encrypt(b"", &plain).split_off(len);
        prop_assert_eq!(phelix.verify_mac(&nonce, &plain, &mac), Ok(()));
        prop_assert_eq!(phelix.verify_mac(&nonce, &plain, &mac[1..]), Err(Error::Authentication));

        let (mut zeros, mut keystream) = (std::vec![0; len], phelix.keystream(&nonce));
        zeros.chunks_mut(piece).for_each(|piece| keystream.apply_keystream(piece));
        prop_assert!(Twin::new(&key, &nonce, tag_bits).encrypt(b"", &std::vec![0; len]).starts_with(&zeros));
    }

    #[test]
    fn batches_agree_with_the_twin(shapes in vec((0..=32usize, 0..40usize, 0..400usize, 0..32usize), 0..40), spoilt in 0..40usize) {
        let expected: Vec<Vec<u8>> = (0..).zip(&shapes)
            .map(|(i, &(key, aad, len, _))| Twin::new(&pattern(key), &[i; 16], 128).encrypt(&pattern(aad), &pattern(len)))
            .collect();
        fn messages<'a>(shapes: &[(usize, usize, usize, usize)], buffers: &'a mut [Vec<u8>]) -> Vec<Message<'a>> {
            let message = |((i, &(key, aad, _, offset)), buffer): (_, &'a mut Vec<u8>)| {
                Phelix::with_key(&pattern(key)).unwrap().message(&[i; 16], &pattern(aad), &mut buffer[offset..]).unwrap()
            };
            (0..).zip(shapes).zip(buffers).map(message).collect()
        }
        on_each_backend(|| {
            let plain: Vec<Vec<u8>> = shapes.iter().map(|s| [pattern(s.3), pattern(s.2)].concat()).collect();
            let (mut buffers, mut tags, mut results) = (plain.clone(), Vec::new(), Vec::new());
            seal_batch(messages(&shapes, &mut buffers), |tag| tags.push(tag.to_vec()));
            for (i, shape) in shapes.iter().enumerate() {
                assert_eq!([&buffers[i][shape.3..], &tags[i]].concat(), expected[i]);
                tags[i][0] ^= u8::from(i == spoilt);
            }
            open_batch(messages(&shapes, &mut buffers).into_iter().zip(tags), |result| results.push(result));
            for (i, shape) in shapes.iter().enumerate() {
                assert_eq!(results[i].is_err(), i == spoilt);
                assert!(if i == spoilt { buffers[i][shape.3..].iter().all(|&b| b == 0) } else { buffers[i] == plain[i] });
            }
        });
    }
}

/// There are `count` messages, which lie `stride` bytes apart. Message i has `len(i)` bytes.
fn a_full_batch_agrees(count: usize, stride: usize, len: fn(usize) -> usize) {
    let (plain, phelix) = (pattern(count * stride), Phelix::with_key(b"key").unwrap());
    let twin = |(i, data): (usize, &[u8])| {
        Twin::new(b"key", &[i as u8; 16], 128).encrypt(&pattern(i % 7), &data[..len(i)])
    };
    let expected: Vec<_> = plain.chunks(stride).enumerate().map(twin).collect();
    fn messages<'a>(
        key: &Phelix,
        buffers: std::slice::ChunksMut<'a, u8>,
        len: fn(usize) -> usize,
    ) -> impl Iterator<Item = Message<'a>> {
        buffers.enumerate().map(move |(i, data)| {
            key.message(&[i as u8; 16], &pattern(i % 7), &mut data[..len(i)]).unwrap()
        })
    }
    on_each_backend(|| {
        let (mut all, mut tags) = (plain.clone(), Vec::new());
        seal_batch(messages(&phelix, all.chunks_mut(stride), len), |tag| tags.push(tag));
        let sealed = all.chunks(stride).zip(&tags).enumerate();
        let sealed = sealed.map(|(i, (data, tag))| [&data[..len(i)], tag].concat());
        assert!(sealed.eq(expected.iter().cloned()));
        open_batch(messages(&phelix, all.chunks_mut(stride), len).zip(tags), Result::unwrap);
        assert!(all == plain);
    });
}

#[test]
fn briefly_a_full_batch_agrees_with_the_twin() {
    a_full_batch_agrees(16, 70, |_| 67);
}

#[test]
fn messages_that_share_cache_sets_agree_with_the_twin() {
    a_full_batch_agrees(16, 20 << 10, |_| (16 << 10) + 3);
    a_full_batch_agrees(64, 20 << 10, |_| (16 << 10) + 3);
}

#[test]
fn long_messages_at_every_alignment_agree_with_the_twin() {
    a_full_batch_agrees(64 + 5, (19 << 10) + 1, |i| (16 << 10) + 43 * i);
}

#[test]
fn an_abandoned_decryption_leaves_nothing() {
    let (phelix, mut output) = (Phelix::with_key(b"key").unwrap(), [0; 8]);
    let mut decryptor = phelix.start(&[0; 16]).decryptor(&mut output);
    decryptor.update(b"12345").unwrap();
    assert!(decryptor.update(b"6789").is_err());
    drop(decryptor);
    assert_eq!(output, [0; 8]);
}

#[test]
fn the_traits_agree_with_the_twin() {
    let expected = Twin::new(&[7; 32], &[0; 16], 128).encrypt(b"", &[0; 12]);
    let phelix = Phelix::new(&[7; 32].into());
    assert_eq!(phelix.encrypt(&[0; 16].into(), &[0; 12][..]).unwrap(), expected);
    assert_eq!(phelix.decrypt(&[0; 16].into(), &expected[..]).unwrap(), [0; 12]);
    assert!(
        Phelix::with_tag_bits(&[7; 32], 121).unwrap().encrypt(&[0; 16].into(), &[][..]).is_err()
    );
    let mut rng = PhelixRng::from_seed([7; 32]);
    assert_eq!(
        [&rng.next_u32().to_le_bytes()[..], &rng.next_u64().to_le_bytes()].concat(),
        expected[..12]
    );
}

#[test]
fn sizes_and_limits() {
    assert!(Phelix::with_key(&[0; 33]).is_err());
    assert!(Phelix::with_tag_bits(b"", 0).is_err() && Phelix::with_tag_bits(b"", 129).is_err());
    let mut stream = Phelix::with_key(b"").unwrap().start(&[0; 16]).stream();
    stream.len = u64::MAX - 3;
    assert_eq!(stream.apply::<false>(&mut [0; 4]), Err(Error::TooLong));
    assert_eq!(stream.apply::<false>(&mut [0; 3]), Ok(()));
}
