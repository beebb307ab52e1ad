//! Every algorithm by name: its sizes, its standing, and the bare cipher over streams.
//!
//! This is what `bestiary list`, `bestiary raw` and the Python package are built on. The output has
//! no header and is byte for byte what other implementations give.
//!
//! ```
//! use bestiary::catalog::{self, Padding, Parameters};
//!
//! let mut parameters = Parameters::default();
//! parameters.key = Some(b"sixteen byte key");
//! parameters.nonce = Some(b"sixteen byte iv!");
//! parameters.padding = Some(Padding::Pkcs7);
//!
//! let mut ciphertext = Vec::new();
//! catalog::find("twofish-cbc")?.encrypt(&parameters, &b"hello"[..], &mut ciphertext)?;
//! assert_eq!(ciphertext.len(), 16);
//! # Ok::<(), bestiary::Error>(())
//! ```

pub use bestiary_catalog::{
    Algorithm, Counter, Encoding, IN_MEMORY_LIMIT, Keying, Kind, Lengths, Padding, Parameters,
    ShortBlock, Standing, all, find,
};
