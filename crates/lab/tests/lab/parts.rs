//! The bare parts give the ciphers' own values, and refuse wrong sizes.

use bestiary_lab::parts::{phelix, pi, py::Py, scream::RoundFunction, twofish};
use bestiary_testkit::{pattern, unhex};
use bestiary_twins::twofish as twin;

#[test]
fn twofish_without_its_whitening_differs_by_just_that() {
    let whole = twofish::Twofish::new(&[0; 16], 16).unwrap();
    assert_eq!(whole.encrypt([0; 16])[..], unhex("9f589f5cf6122c32b6bfec2f2ae8c35a"));
    let key = |words: &[u32]| {
        u128::from_le_bytes(
            Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes())).try_into().unwrap(),
        )
    };
    let bare = whole.clone().without_input_whitening().without_output_whitening();
    let inner = u128::from_le_bytes(bare.encrypt(key(&whole.subkeys()[..4]).to_le_bytes()));
    assert_eq!((inner ^ key(&whole.subkeys()[4..8])).to_le_bytes(), whole.encrypt([0; 16]));
}

#[test]
fn twofish_s_fixed_boxes_do_not_depend_on_the_key() {
    let [a, b] = [b"one", b"two"]
        .map(|key| twofish::Twofish::new(key, 6).unwrap().with_fixed_sboxes(&[0, 0]).unwrap());
    assert_eq!(
        [a.g(0x52c54dde), b.g(0x52c54dde), twofish::h(0x52c54dde, &[0, 0]).unwrap()],
        [0xc06d4949; 3]
    );
    assert_ne!(a.encrypt([0; 16]), b.encrypt([0; 16]));
    assert_eq!((twofish::q0(0), twofish::q1(0)), (0xa9, 0x75));
    assert!(
        twofish::h(0, &[0]).is_err()
            && twofish::Twofish::new(b"", 16).is_err()
            && twofish::Twofish::new(b"k", 125).is_err()
    );
}

#[test]
fn twofish_s_parts_are_the_twin_s() {
    let words =
        Vec::from_iter(pattern(400).as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)));
    for (i, &x) in words[..90].iter().enumerate() {
        let list = &words[i + 1..][..2 + i % 3];
        assert_eq!(twofish::h(x, list).unwrap(), twin::h(x, list));
        assert_eq!(twofish::sbox(i % 4, x as u8, list).unwrap(), twin::sbox(i % 4, x as u8, list));
        assert_eq!(
            (twofish::mds(x), twofish::mds(twofish::mds_inverse(x))),
            (twin::mds(x.to_le_bytes()), x)
        );
        let key = &pattern(200)[i..][..32 - i % 17];
        let (ours, twin) =
            (twofish::Twofish::new(key, 1 + i).unwrap(), twin::Twofish::new(key, 1 + i));
        assert_eq!(ours.sbox_key().last(), Some(&twofish::rs(key[..8].try_into().unwrap())));
        let (plain, mut data) = (pattern(16 * (i % 9)), pattern(16 * (i % 9)));
        ours.encrypt_blocks(data.as_chunks_mut().0);
        assert_eq!(data, Vec::from_iter(plain.chunks(16).flat_map(|block| twin.encrypt(block))));
        ours.decrypt_blocks(data.as_chunks_mut().0);
        assert_eq!(data, plain);
    }
    // These are round 0 under the zero key.
    let cipher = twofish::Twofish::new(&[0; 16], 16).unwrap();
    assert_eq!(cipher.f([0x52c54dde, 0x11f0626d], 0).unwrap(), [0xfbb70803, 0xe03c04e2]);
    assert!(cipher.f([0, 0], 16).is_err() && twofish::sbox(4, 0, &[0, 0]).is_err());
}

#[test]
fn twofish_s_subkeys_can_be_set_or_left_out() {
    let [one, other] = [b"one", b"two"].map(|key| twofish::Twofish::new(key, 10).unwrap());
    let mixed = one.clone().with_subkeys(other.subkeys()).unwrap().with_sboxes(other.sboxes());
    assert_eq!(mixed.encrypt([7; 16]), other.encrypt([7; 16]));
    assert!(one.clone().with_subkeys(&[0; 40]).is_err());
    let bare = one.without_subkeys();
    assert_eq!(bare.f([1, 2], 0).unwrap(), bare.f([1, 2], 9).unwrap());
}

/// §8.10.3: a collision in an S-box gives an iterative characteristic, but only without the rotations.
#[test]
fn twofish_with_boxes_that_are_not_bijective() {
    let whole = twofish::Twofish::new(b"key", 16).unwrap();
    let q = [twofish::q0, twofish::q1].map(|q| std::array::from_fn(|x| q(x as u8 & !1)));
    let lossy = whole.clone().with_q(&q);
    assert!(lossy.sboxes().iter().all(|s| s[0] == s[1]) && lossy.subkeys() == whole.subkeys());
    let difference = |cipher: &twofish::Twofish| {
        let [a, b] = [0, 1].map(|x: u128| cipher.encrypt(x.to_le_bytes()));
        assert_eq!(cipher.decrypt(a), [0; 16]);
        u128::from_le_bytes(a) ^ u128::from_le_bytes(b)
    };
    assert!(difference(&lossy).count_ones() > 30);
    assert_eq!(difference(&lossy.without_rotations()), 1 << 64);
}

#[test]
fn phelix_s_h_is_the_twin_s_and_takes_other_rotations() {
    let state = [1, 2, 3, 4, !5];
    assert_eq!(
        phelix::h(state, !6, 0x7654_3210),
        bestiary_twins::phelix::h(state, !6, 0x7654_3210)
    );
    // With no rotation, nothing moves to a lower bit.
    assert!(
        phelix::Rotations::new([0; 10])
            .unwrap()
            .h([256; 5], 512, 0)
            .iter()
            .all(|word| word % 256 == 0)
    );
    assert!(phelix::Rotations::new([32; 10]).is_err());
}

#[test]
fn pi_at_any_round_count() {
    assert_eq!(pi::star(16, [0, 1, 2, 3], [4, 5, 6, 7]).unwrap(), [0x49e7, 0x3782, 0x131f, 0x9282]);
    let first_words = [0, 1, 4, 9].map(|rounds| {
        let mut state = [[0; 4]; 4];
        pi::permute(32, rounds, &mut state).map(|()| state[0][0]).unwrap()
    });
    assert!(
        first_words[..3] == [0, 0x03a4731a, 0xcd95fe04]
            && !first_words[..3].contains(&first_words[3])
    );
    assert!(pi::star(8, [0; 4], [0; 4]).is_err() && pi::star(16, [1 << 16; 4], [0; 4]).is_err());
}

#[test]
fn phelix_s_block() {
    assert_eq!(phelix::h([1, 2, 3, 4, 5], 6, 7)[0], 0x60e00020);
    let k = [
        0xcd5b0a36, 0x8972ec91, 0x9dbac30a, 0xe0e2481c, 0x33861c03, 0xd89fa483, 0xcaccf8cb,
        0x5dabd61f,
    ];
    let x1 = [
        0x388c230b, 0xd9a2079c, 0xcdcef9cd, 0x64b1db26, 0xc8550332, 0x887149a7, 0x9ab8c212,
        0xd9dc4322,
    ];
    let start = [0xe5e44f14, 0x32841f07, 0xdb9da583, 0xcdcafdcf, 0x5dabd61f];
    let end = (0..8).fold(start, |z, i| phelix::block(z, [k[i], x1[i]], 0, 0).0);
    assert_eq!(end, [0x87fe406c, 0xf4563091, 0xe4af73a0, 0x2b801233, 0xdc54f840]);
}

#[test]
fn py_s_step_and_scream_s_f() {
    let mut py = Py::new("py6", &pattern(16), &Vec::from_iter(0xf0..=0xff)).unwrap();
    let before = py.clone();
    assert_eq!(py.step(), [0x4ef8a44c, 0xb678dfc0]);
    let (p, y, s) = before.state();
    py.set_state(p, y, s).unwrap();
    assert_eq!(py.step()[0], 0x4ef8a44c);
    assert!(
        py.set_state(&[64; 64], y, s).is_err() && Py::new("scream", &[0; 16], &[0; 16]).is_err()
    );
    assert_eq!(
        RoundFunction::fixed().apply(pattern(16).try_into().unwrap())[..],
        unhex("1b29855e2adcd9d14ae20ab4e71843b3")
    );
}
