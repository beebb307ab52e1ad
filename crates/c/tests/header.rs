//! `include/bestiary.h` must be what cbindgen makes of this crate.

use std::path::Path;

use bestiary::catalog::{self, Algorithm, Kind};

const PREFACE: &str = "\
/* bestiary: Twofish, pi-Cipher, Phelix, Py and Scream, and an encrypted file. UNAUDITED.
 * Only Twofish is fit for data that matters. This file is made by crates/c/tests/header.rs.
 *
 * A function returns BESTIARY_OK or a negative code, which bestiary_error_message() explains.
 * A pointer must be valid for the length that goes with it. It may be null if that length is 0, or
 * where its function says so; any other null pointer is an error. */";

const SUPERCOP: &str = "
/* SUPERCOP's signatures, each with a key and a nonce of the lengths above it. The output may overlap
 * any input. For pi-Cipher, a null nsec means that there is no secret message number, and the output is
 * then NSECBYTES shorter. */
";

fn supercop(algorithm: &Algorithm) -> String {
    let (symbol, is_pi) = (
        format!("bestiary_{}", algorithm.name().replace('-', "_")),
        algorithm.name().starts_with("pi"),
    );
    let [key, nonce] =
        [algorithm.key_lengths(), algorithm.nonce_lengths()].map(|lengths| lengths.unwrap().usual);
    let (sizes, functions) = if let (Kind::Authenticated, Some(tag)) =
        (algorithm.kind(), algorithm.tag_len())
    {
        let nsec = if is_pi { tag } else { 0 };
        let sizes = vec![
            ("KEYBYTES", key),
            ("NSECBYTES", nsec),
            ("NPUBBYTES", nonce),
            ("ABYTES", nsec + tag),
        ];
        (
            sizes,
            format!(
                "bestiary_aead_encrypt_fn {symbol}_aead_encrypt;\nbestiary_aead_decrypt_fn {symbol}_aead_decrypt;\n"
            ),
        )
    } else {
        (
            vec![("KEYBYTES", key), ("NONCEBYTES", nonce)],
            format!(
                "bestiary_stream_fn {symbol}_stream;\nbestiary_stream_xor_fn {symbol}_stream_xor;\n"
            ),
        )
    };
    let sizes = String::from_iter(
        sizes
            .iter()
            .map(|(name, size)| format!("#define {}_{name} {size}\n", symbol.to_uppercase())),
    );
    format!("\n/* {}: {}. */\n{sizes}{functions}", algorithm.standing(), algorithm.caveat())
}

const SIGNATURES: &str = "
typedef int bestiary_aead_encrypt_fn(unsigned char *c, unsigned long long *clen,
                                     const unsigned char *m, unsigned long long mlen,
                                     const unsigned char *ad, unsigned long long adlen,
                                     const unsigned char *nsec, const unsigned char *npub,
                                     const unsigned char *k);
typedef int bestiary_aead_decrypt_fn(unsigned char *m, unsigned long long *mlen, unsigned char *nsec,
                                     const unsigned char *c, unsigned long long clen,
                                     const unsigned char *ad, unsigned long long adlen,
                                     const unsigned char *npub, const unsigned char *k);
typedef int bestiary_stream_fn(unsigned char *c, unsigned long long clen, const unsigned char *n,
                               const unsigned char *k);
typedef int bestiary_stream_xor_fn(unsigned char *c, const unsigned char *m, unsigned long long mlen,
                                   const unsigned char *n, const unsigned char *k);
";

#[test]
fn the_header_is_current() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let others = catalog::all().iter().filter(|algorithm| !algorithm.name().starts_with("twofish"));
    let declarations = format!("{SUPERCOP}{SIGNATURES}{}", String::from_iter(others.map(supercop)));
    let config = cbindgen::Config {
        language: cbindgen::Language::C,
        header: Some(format!("{PREFACE}\n\n#ifndef BESTIARY_H\n#define BESTIARY_H")),
        trailer: Some(format!(
            "#ifdef __cplusplus\nextern \"C\" {{\n#endif\n{declarations}\n#ifdef __cplusplus\n}}\n#endif\n\n#endif"
        )),
        sys_includes: ["stdbool.h", "stddef.h", "stdint.h"].map(String::from).into(),
        no_includes: true,
        cpp_compat: true,
        usize_is_size_t: true,
        documentation_style: cbindgen::DocumentationStyle::C99,
        ..Default::default()
    };
    let mut made = Vec::new();
    cbindgen::Builder::new()
        .with_config(config)
        .with_src(folder.join("src/lib.rs"))
        .generate()
        .unwrap()
        .write(&mut made);
    let path = folder.join("include/bestiary.h");
    if std::env::var_os("BESTIARY_WRITE_HEADER").is_some() {
        std::fs::write(&path, &made).unwrap();
    }
    assert!(
        std::fs::read(path).unwrap() == made,
        "run: BESTIARY_WRITE_HEADER=1 cargo test -p bestiary-c"
    );
}
