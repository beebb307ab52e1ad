//! The crawling arrays against the twin's rolling ones.

use std::vec;

use bestiary_testkit::{pattern, seeded};
use bestiary_twins::py as twin;
use cipher::{KeyIvInit, StreamCipher};
use proptest::prelude::*;

use super::*;

/// Each variant, with its longest key and IV.
const VARIANTS: [(Variant, usize, usize); 6] = [
    (Variant::Py, 256, 64),
    (Variant::Py6, 64, 64),
    (Variant::Pypy, 256, 64),
    (Variant::TPy, 256, 64),
    (Variant::TPy6, 64, 32),
    (Variant::TPypy, 256, 64),
];

fn check(
    variant: Variant,
    mut stream: impl StreamCipher,
    key: &[u8],
    iv: &[u8],
    len: usize,
    piece: usize,
) {
    let name = std::format!("{variant:?}").to_lowercase();
    let mut data = vec![0; len];
    data.chunks_mut(piece).for_each(|piece| stream.apply_keystream(piece));
    assert!(data == twin::Py::new(twin::Variant::named(&name), key, iv).keystream(len), "{name}");
}

#[test]
fn every_key_and_iv_length() {
    for (variant, most_key, most_iv) in VARIANTS {
        for key_len in 1..=most_key {
            let (key, iv) = (pattern(key_len), pattern(1 + key_len % most_iv));
            check(
                variant,
                Key::new(variant, &key, iv.len()).unwrap().stream(&iv).unwrap(),
                &key,
                &iv,
                40,
                40,
            );
        }
        for (key_len, iv_len) in [(0, 1), (1, 0), (most_key + 1, 1), (1, most_iv + 1)] {
            assert!(Key::new(variant, &pattern(key_len), iv_len).is_err());
        }
        assert!(Key::new(variant, b"key", 4).unwrap().stream(b"iv").is_err());
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn any_split_of_a_long_stream(key: [u8; 32], iv: [u8; 16], len in 0..30_000usize, piece in prop_oneof![1..20usize, 1..20_000usize]) {
        macro_rules! named {
            ($($name:ident),*) => { $(check(Variant::$name, $name::new(&key.into(), &iv.into()), &key, &iv, len, piece);)* };
        }
        named!(Py, Py6, Pypy, TPy, TPy6, TPypy);
    }
}

#[test]
fn a_stream_ends_at_its_limit() {
    for (variant, limit) in [(Variant::TPy6, 1 << 40), (Variant::TPy, 1 << 64)] {
        let mut stream = Key::new(variant, b"key", 2).unwrap().stream(b"iv").unwrap();
        stream.apply_keystream(&mut [0; 5]);
        assert_eq!(stream.0.remaining, limit - 5);
        stream.0.remaining = 3;
        let mut data = [0; 4];
        assert!(stream.try_apply_keystream(&mut data).is_err() && data == [0; 4]);
        assert!(stream.try_apply_keystream(&mut data[..3]).is_ok());
        assert!(stream.try_apply_keystream(&mut data[..1]).is_err());
    }
}
