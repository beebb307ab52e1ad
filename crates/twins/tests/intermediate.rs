//! Values from inside each cipher, which show where a fault lies when a known answer fails.

use bestiary_testkit::{pattern, unhex};
use bestiary_twins::{phelix, pi::Pi, py, scream, twofish};

fn numbers(text: &str) -> Vec<u64> {
    text.split_whitespace().map(|word| u64::from_str_radix(word, 16).unwrap()).collect()
}

fn words(text: &str) -> Vec<u32> {
    numbers(text).into_iter().map(|word| word as u32).collect()
}

#[test]
fn twofish() {
    let first = |which| (0..8).map(|x| twofish::q(which, x)).collect::<Vec<_>>();
    assert_eq!(first(0), unhex("a967b3e804fda376"));
    assert_eq!(first(1), unhex("75f3c6f4db7bfbc8"));

    let long = twofish::Twofish::new(&[0; 16], 124);
    assert_eq!([40, 41, 255].map(|j| long.k[j]), [0xab402a5d, 0x97d2795e, 0x76e83f0d]);

    let fk = twofish::Twofish::with_family_key(&[0; 16], &pattern(32), 16);
    assert_eq!(fk.s, [0x94809292, 0x9291b89b]);
    assert_eq!(
        [0, 4, 8, 9, 39].map(|j| fk.k[j])[..],
        words("2ca4045b 388a220c 9a1171ca e510dd1f 72ab08ed")
    );
    assert_eq!(fk.encrypt(&[0; 16]), unhex("aaad8f46ed4519227b04e0dd614c64b5"));
}

struct PiValues {
    omega: usize,
    /// (0, 1, 2, 3) * (4, 5, 6, 7).
    star: &'static str,
    /// π of the zero state, with one round and with four.
    zero: [&'static str; 2],
    /// The first CIS and counter of v1 and v2, for the key 00..0f and the PMN 10...
    cis: [&'static str; 2],
    ctr: [u64; 2],
}

const PI: [PiValues; 3] = [
    PiValues {
        omega: 16,
        star: "49e7 3782 131f 9282",
        zero: [
            "4d2f 383a a84d e12c \
             ee36 2b82 b624 1e15 \
             39f9 2ded 54c3 15c9 \
             58fe bff0 44ad 2b57",
            "2e2c 64c3 c04a 61a6 \
             364b b6f7 1ab7 3851 \
             06b0 10da b327 4873 \
             6cf0 21d7 efc2 238f",
        ],
        cis: [
            "ded2 084f 3758 1784 \
             2bf1 199b 7070 1260 \
             0cad 6a8d fbe0 e256 \
             8253 2aad ce5c ea61",
            "6a17 0368 e6c5 b696 \
             da31 133e d387 0188 \
             d87a 1c2e 4889 916d \
             2f8a e84c 4caf 74f4",
        ],
        ctr: [0x2bf1199b70701260, 0x0188d387133eda31],
    },
    PiValues {
        omega: 32,
        star: "f029aba3 5e3657aa 2e2cad69 a5e6b98e",
        zero: [
            "03a4731a c1032045 f89409d1 00810818 \
             b1439dcd 9aa10ed8 ff88b544 96938766 \
             3aa4e12e 986b90ed 0102fae5 bb4aca12 \
             da37462b b7eb4c43 822c43af 4406c4ef",
            "cd95fe04 40533f42 e03da454 8254c3c8 \
             71329712 59baf25c f2eacad3 5c336f5a \
             129dd45e 356dee42 d4799266 acade45a \
             60f98ba0 64591ca4 9140f662 8be68093",
        ],
        cis: [
            "8681c2c1 e8baf55b 6007d798 9a252024 \
             7455522b a43adb9e 828ed1b9 258f6343 \
             db018f77 5821e3b8 ab44574b abe0e10d \
             bcd89b6d 0c36a87f c1991dd7 fb796399",
            "932a2c80 a1463c31 1e07c42d 7d5cf347 \
             74f28ce6 def5c786 838b6f51 870c3f66 \
             1aa8a590 c871f174 3e678b3c e00da34a \
             e1efcf0d 8162e8a5 7c1784b4 d935f539",
        ],
        ctr: [0x7455522ba43adb9e, 0xdef5c78674f28ce6],
    },
    PiValues {
        omega: 64,
        star: "a3eb77849c8eb114 28ea3b272434adb8 1b95569b519691b2 92b0c3c3f944623f",
        zero: [
            "78cdc98225f986f8 498ee90ca8935580 69a7133a16fd44bd d0050ddb145b1e47 \
             9317e67006dc8a01 37ba03a9d3fdd7df c92435c7dc4d987d b0f76596bb8a9174 \
             d6fd2372365a4cdf e0e6f870f7e5dc08 f2d2e5d2a6cc2c18 42607521741f703f \
             db87028c0a34b2b0 78f8d4ff96e2ce1f fec25bd9838981b6 da1155d206b6a07d",
            "16bff29e92338a30 401e8f31b8d0d97f df481f460ac7a119 07e6f56258818339 \
             dcac496c95a085ed 90a5133f1a9bebee fea70a245a108bd1 705eaf312bd31f05 \
             45c5196bc88a1986 53c16d295030576e e657776edc6d14e8 602859c089276789 \
             d9885608afc06b44 bb690320f9a817d0 9657b736449c2f3d 646659783430a54a",
        ],
        cis: [
            "eec2823b01871f12 600a438203c8a55d 790e1f0fbabd4fd8 01182e63a8980532 \
             93068cc169461c77 98671978959db3e0 d98635b79acba7d4 d4baab947d4c38eb \
             66e550351d6e0564 f755b6aa5c2bf5d7 2a6bdedf5941e88f 170ea56b39f20faf \
             1170353921f7cc0b c85705c4447f514e b3cbf51d01d5dce3 8037e6ed756159d8",
            "f3f4ff6b8ad99d40 4e0bdd55733b272c a791a2beca219842 ce98e202330ee2da \
             cd42c177b9a07b3a c61758fc0c849f2e 4443eb38a43430b4 3c166761c6f2db81 \
             d3d855c732e28ff0 675c383b475ff272 44eb446a2d647785 1e56556804135f01 \
             829633ce6e0c2179 a7f27b40d3d61558 498b175a27cf8a13 15e9657171ff522d",
        ],
        ctr: [0x93068cc169461c77, 0xcd42c177b9a07b3a],
    },
];

#[test]
fn pi() {
    for PiValues { omega, star, zero, cis, ctr } in PI {
        let pi = Pi { omega, version: 1, rounds: 4, width: 4 };
        assert_eq!(pi.star([0, 1, 2, 3], [4, 5, 6, 7])[..], numbers(star));
        for (rounds, expected) in [1, 4].into_iter().zip(zero) {
            let mut state = [[0; 4]; 4];
            Pi { rounds, ..pi }.permute(&mut state);
            assert_eq!(state.as_flattened(), numbers(expected));
        }
        let input = pattern(if omega == 16 { 20 } else { 32 });
        for (i, pi) in [pi, Pi { version: 2, rounds: 3, ..pi }].into_iter().enumerate() {
            let bytes = |word: u64| word.to_le_bytes().into_iter().take(omega / 8);
            let expected: Vec<u8> = numbers(cis[i]).into_iter().flat_map(bytes).collect();
            assert_eq!(pi.initialize(&input[..16], &input[16..]), (expected, ctr[i]));
        }
    }
}

#[test]
fn phelix() {
    assert_eq!(
        phelix::h([1, 2, 3, 4, 5], 6, 7)[..],
        words("60e00020 00e00050 0040c1c0 ca009c01 0002074e")
    );
    let key = unhex("0907050301");
    assert_eq!(
        phelix::working_key(&key),
        words("cd5b0a36 8972ec91 9dbac30a e0e2481c 33861c03 d89fa483 caccf8cb 5dabd61f")
    );
    let mut p = phelix::Phelix::new(&key, &unhex("08070605 04030201 00010203 04050607"), 96);
    assert_eq!(
        (0..8).map(|c| p.x1(c)).collect::<Vec<_>>(),
        words("388c230b d9a2079c cdcef9cd 64b1db26 c8550332 887149a7 9ab8c212 d9dc4322")
    );
    assert_eq!(
        [(1 << 31) - 1, (1 << 31) + 3, (1 << 32) + 7, (1 << 40) + 3].map(|c| p.x1(c))[..],
        words("59dc431a e4b1db27 d9dc4324 64b1dd26")
    );
    assert_eq!(p.z[..], words("87fe406c f4563091 e4af73a0 2b801233 dc54f840"));
    assert_eq!(p.old[..], words("0355d5b7 362ab93a 30dc321b dc54f840"));

    p.z[1] ^= 0xaadaadaa;
    for word in [0x06040200, 0x07050301, 0x08] {
        p.block(word);
    }
    p.z[1] ^= 0xaadaadaa;
    assert_eq!(p.z[..], words("58df6444 1af9ae2e 94015115 fe070594 a238a2fe"));
    let keystream = [0x03020100, 0x04030201, 0x05040302, 0xff].map(|word| p.block(word) ^ word);
    assert_eq!(keystream[..], words("053c0cf1 bab2307b 8e8da6d8 d89f4821"));
}

#[test]
fn py() {
    let key = pattern(16);
    let iv: Vec<u8> = (0xf0..=0xff).collect();
    // EIV and s after Figure 6; then P[0..4], Y[-3], Y[n] and s after Figure 7; then the stream.
    let values = [
        (
            "py",
            "77d287b4068dd54bd16a355ec5b34c16",
            "f9a64a75",
            "bc1083f3 628b550a f7e3e5dd 35f00046",
            "52da3314212ad2516c4d21f80056f59d",
        ),
        (
            "pypy",
            "77d287b4068dd54bd16a355ec5b34c16",
            "f9a64a75",
            "bc1083f3 628b550a f7e3e5dd 35f00046",
            "212ad2510056f59dab457e4351437817",
        ),
        (
            "py6",
            "131e263927000e3a152213183e023039",
            "00133b23",
            "a40edb01 dcbefb74 f58ccd48 86307222",
            "4ca4f84ec0df78b61b70ab9569567d08",
        ),
        (
            "tpy",
            "0102f7bfc8c4b2f6fac132f46900f93b",
            "e486b92e",
            "7758abe7 40945d97 cc73d517 57f1a09b",
            "4eb6174742e6439894e029e11a4833e3",
        ),
        (
            "tpypy",
            "0102f7bfc8c4b2f6fac132f46900f93b",
            "e486b92e",
            "7758abe7 40945d97 cc73d517 57f1a09b",
            "42e643981a4833e3f46825866df69024",
        ),
        (
            "tpy6",
            "070d1e2819303b281d36191439341633",
            "30053925",
            "30637898 fdcf7ada 2a67e2b5 fde14543",
            "d06fb5ac184726079e6478f8022df7d4",
        ),
    ];
    for (name, eiv, p, state, stream) in values {
        let variant = py::Variant::named(name);
        let n = variant.n;
        let y = py::key_setup(n, &key, 16);
        assert_eq!([y[0], y[3], y[4]], [0xbdd9d04a, 0x4bc29024, 0xc2902837]);
        assert_eq!(y[n + 3], if n == 256 { 0xa34d487d } else { 0x908ba1b5 });
        let (first_p, e, s) = py::iv_setup_part_1(variant, &y, &iv);
        assert_eq!(first_p[..4], unhex(if n == 256 { "1c405271" } else { "32133415" }));
        assert_eq!(e, unhex(eiv), "{name}");
        let py = py::Py::new(variant, &key, &iv);
        assert_eq!(py.p[..4], unhex(p), "{name}");
        assert_eq!([s, py.y[0], py.y[n + 3], py.s][..], words(state), "{name}");
        assert_eq!(py.keystream(16), unhex(stream), "{name}");
    }
}

#[test]
fn scream() {
    let key = unhex("0123456789abcdeffedcba9876543210");
    // S1[0..8], F(00..0f), W0[0], W0[15], x, y, z, W[0] and W[15].
    let keyed = "8cf9f57ed22b55b7 47b47a31e63ad839bb5cf3da9d8c76fe c897b1b05edd3dde8fa29cf05ba64533
        d69654a5fadb4fc93d4af89409800262 7ecb1c84fe46e628e5b00537f1e68210
        88e51373c416ee01443ff2fda341c65b 5e4fa54296a3593527f6afaee7cbbf6f
        782b67a7de5e5b384ab1a797b908801e 8bd50b779fe99d81df6d011090349153";
    let fixed = "637c777bf26b6fc5 1b29855e2adcd9d14ae20ab4e71843b3 5f422f0b5f5483a17b417b760df9421f
        b5b0d843c5ade721bc30f1b248928071 204cf7712ae091c84a3b0b6fecb6bf0d
        8e6992ccca8a28b8edbd2f7dd374cf3c d222b8b56197eb80310213aea2b8f9f1
        ebe0fef422e00b8370d369990aac8c3c e621c1799838401a11ca8546a1ffced1";
    // Output blocks 0, 1, 4, 16 and 1023. Those of Scream and Scream-F are the paper's.
    let values = [
        (
            "scream",
            keyed,
            "748c59f20d769ea87a6dc18746e64ac0 bd3b39cd1218430f80fae01b2e60f174
            15218a46fbee2654988d2b808a87f45e cb32f4d6f7ce5769e2a3acd837e13782
            97ec87f0a06ce70b75e61225501f82e3",
        ),
        (
            "scream-f",
            fixed,
            "39ec4a06454dc3cd96ddef0cf0c26740 a0ea56e7e3c8f5df34ea35ee77edda66
            8ac893af83ed0a536be9f47cb66d2167 e08cfe3134a748ca1410f95850714920
            a4e2fcbe0a47539a23e079255cbeeae7",
        ),
        (
            "scream-0",
            fixed,
            "a1d40a1c7fdf1fcee7112bf81b2299b4 88e08eb8a76417b65b7491b7eed8c17e
            356039890417a77115d2b3901ad69f64 6ef46d2eac7a75d0851a72f3dd59b848
            f4d33e5fad310e84bdaf2d433eb52eb5",
        ),
    ];
    for (name, setup, blocks) in values {
        let s = scream::Scream::new(scream::Variant::named(name), &key);
        let ([x, y, z], w) = s.nonce_setup(&[0; 16]);
        let f = s.f(pattern(16).try_into().unwrap());
        let inner = [f, s.w0[0], s.w0[15], x, y, z, w[0], w[15]];
        assert_eq!([&s.s1[..8], inner.as_flattened()].concat(), unhex(setup), "{name}");
        let stream = s.keystream(&[0; 16], 16 * 1024);
        assert_eq!(
            [0, 1, 4, 16, 1023].map(|n| &stream[16 * n..][..16]).concat(),
            unhex(blocks),
            "{name}"
        );
    }
}
