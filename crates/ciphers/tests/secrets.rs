//! Keys are wiped on drop, and absent from `Debug`.

use std::fmt::Debug;

use bestiary_ciphers::cipher::{KeyInit, KeyIvInit, StreamCipher};
use bestiary_ciphers::digest::{Digest, Mac};
use bestiary_ciphers::rand_core::SeedableRng;
use bestiary_ciphers::twofish::{self, Keyed};
use bestiary_ciphers::{Twofish, Twofish128, modes, phelix, pi, py, scream};

/// Calls `check` with a way to make each type that holds a secret.
macro_rules! every_type {
    ($check:ident) => {
        let cipher = |key: &[u8; 32]| Twofish::new(key.into());
        let half = |key: &[u8; 32]| *key.first_chunk::<16>().unwrap();
        let pi = |key: &[u8; 32]| {
            pi::PiCipher::new(pi::Params::new(pi::Variant::Pi64K256, pi::Version::V2), key).unwrap()
        };
        $check(cipher);
        $check(|key| Keyed::<twofish::Full>::with_key(key).unwrap());
        $check(|key| Keyed::<twofish::Partial>::with_key(key).unwrap());
        $check(|key| Keyed::<twofish::Minimal>::with_key(key).unwrap());
        $check(|key| Keyed::<twofish::Zero, 124>::variant(key, 124, None).unwrap());
        $check(|key| twofish::Small256::new(key.into()));
        $check(|key| twofish::FamilyKey::new(key).unwrap());
        $check(|key| twofish::TwofishRng::from_seed(*key));
        $check(|key| twofish::DaviesMeyer::new_with_prefix(key).chain_update(&key[..30]));
        $check(|key| modes::Ecb::new(cipher(key)));
        $check(|key| modes::Cbc::new(cipher(key), &half(key)));
        $check(|key| modes::Cfb::new(cipher(key), &half(key)));
        $check(|key| modes::Cfb8::new(cipher(key), &half(key)));
        $check(|key| used(modes::Ofb::new(cipher(key), &half(key))));
        $check(|key| used(modes::Ofb8::new(cipher(key), &half(key))));
        $check(|key| used(modes::Ctr::new(cipher(key), &half(key))));
        $check(|key| modes::Xts::new(cipher(key), cipher(key)));
        $check(|key| modes::Gcm::from(cipher(key)));
        $check(|key| modes::Eax::from(cipher(key)));
        $check(|key| modes::Ocb::from(cipher(key)));
        $check(|key| modes::Siv::<Twofish128>::new(key.into()));
        $check(|key| Mac::chain_update(modes::Cmac::<Twofish>::new(key.into()), key));
        $check(|key| leaked(modes::Gcm::from(cipher(key))).encryptor(&[0; 12], b"ad").unwrap());
        $check(|key| leaked(modes::Eax::from(cipher(key))).encryptor(&[0; 12], b"ad").unwrap());
        $check(|key| leaked(modes::Ocb::from(cipher(key))).encryptor(&[0; 12], b"ad").unwrap());
        $check(|key| modes::Xts::new(cipher(key), cipher(key)).start(0));
        $check(pi);
        $check(|key| pi(key).initialize(&[0; 16]).unwrap());
        $check(|key| {
            pi(key).initialize(&[0; 16]).unwrap().associate(b"ad").encryptor(None).unwrap()
        });
        $check(|key| phelix::Phelix::new(key.into()));
        $check(|key| phelix::Phelix::new(key.into()).start(&[0; 16]).encryptor());
        $check(|key| phelix::Phelix::new(key.into()).start(&[0; 16]).decryptor(&mut []));
        $check(|key| phelix::Phelix::new(key.into()).message(&[0; 16], b"", &mut []).unwrap());
        $check(|key| used(phelix::Keystream::new(key.into(), &[0; 16].into())));
        $check(|key| py::Key::new(py::Variant::TPy, key, 16).unwrap());
        $check(|key| used(py::TPy::new(key.into(), &[0; 16].into())));
        $check(|key| scream::Key::new(scream::Variant::Scream, &half(key)));
        $check(|key| used(scream::Scream::new(&half(key).into(), &[0; 16].into())));
    };
}

/// A stream with some keystream left over in it.
fn used<S: StreamCipher>(mut stream: S) -> S {
    stream.apply_keystream(&mut [0; 3]);
    stream
}

fn leaked<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

fn keys() -> [[u8; 32]; 2] {
    [1u8, 101].map(|start| std::array::from_fn(|i| start + 3 * i as u8))
}

#[test]
fn debug_shows_no_key() {
    fn check<T: Debug>(make: impl Fn(&[u8; 32]) -> T) {
        let [a, b] = keys().map(|key| format!("{:?} {0:#x?}", make(&key)));
        assert!(a == b && a.len() < 200, "{a}");
    }
    every_type!(check);
}

/// The kernel's view of our own memory lets this look at a dropped value without `unsafe`.
#[test]
#[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), ignore = "needs /proc/self/mem")]
#[cfg(unix)]
fn a_drop_wipes_what_depends_on_the_key() {
    use std::os::unix::fs::FileExt;

    /// Not inlined, so that each value is built at one place on a clean stack.
    #[inline(never)]
    fn build<T>(home: &mut Vec<T>, make: &dyn Fn(&[u8; 32]) -> T, key: &[u8; 32]) {
        home.push(make(key));
    }

    #[inline(never)]
    fn clean_the_stack() {
        std::hint::black_box(&mut [0u8; 1 << 16]);
    }

    /// Which bytes of a value depend on the key, before its drop and after.
    fn differences<T>(make: &dyn Fn(&[u8; 32]) -> T) -> [Vec<bool>; 2] {
        let (memory, mut home) = (std::fs::File::open("/proc/self/mem").unwrap(), Vec::new());
        home.reserve(1);
        let mut views = [(); 2].map(|()| [(); 2].map(|()| vec![0; size_of::<T>()]));
        for (key, [before, after]) in keys().iter().zip(&mut views) {
            clean_the_stack();
            build(&mut home, make, key);
            memory.read_exact_at(before, std::hint::black_box(home.as_ptr()) as u64).unwrap();
            home.clear();
            memory.read_exact_at(after, std::hint::black_box(home.as_ptr()) as u64).unwrap();
        }
        [0, 1].map(|i| views[0][i].iter().zip(&views[1][i]).map(|(a, b)| a != b).collect())
    }

    fn check<T>(make: impl Fn(&[u8; 32]) -> T) {
        // Padding between fields holds stray bytes of the stack, but in shorter runs than a secret.
        let [before, after] = differences(&make)
            .map(|differs| differs.split(|&differs| !differs).map(<[_]>::len).max().unwrap_or(0));
        assert!(
            before > 8 && after <= 8,
            "{}: a run of {before} bytes depended on the key, and one of {after} still does",
            std::any::type_name::<T>()
        );
    }
    every_type!(check);
    check(|iv| py::TPy::new_from_slices(&[1; 32], iv).unwrap());

    // Twofish is built in the frame that its key schedule uses, so it has no padding at all.
    let [_, after] = differences(&|key| Twofish::new(key.into()));
    assert!(!after.contains(&true));
    let [_, after] =
        differences(&|key| Keyed::<twofish::ConstantTime, 128>::with_key(key).unwrap());
    assert!(!after.contains(&true));
}
