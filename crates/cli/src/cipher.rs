//! The flags that name a bare cipher and its parameters.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use bestiary::catalog::{
    self, Algorithm, Counter, Encoding, Keying, Padding, Parameters, ShortBlock,
};
use bestiary_base::Cause;
use bestiary_file::secret_text;
use zeroize::Zeroizing;

use crate::failure::{About, Failure, Outcome};
use crate::{credentials, parse, ui};

// Hex is parsed after clap has finished, since clap would quote a mistyped key.
#[derive(clap::Args)]
#[command(
    next_help_heading = "Cipher (hex may be empty, and have colons, 0x and, in quotes, spaces)"
)]
pub struct Cipher {
    /// A name from `bestiary list`
    #[arg(long)]
    alg: String,
    /// The key; other users can see it in the process list
    #[arg(long, value_name = "HEX", group = "the_key")]
    key: Option<String>,
    /// A text file that holds the key in hex
    #[arg(long, value_name = "FILE", group = "the_key")]
    key_file: Option<PathBuf>,
    /// A key that is the bytes of this text; other users can see it in the process list
    #[arg(long, value_name = "TEXT", group = "the_key", allow_hyphen_values = true)]
    key_text: Option<OsString>,
    /// A file whose one line is such a key
    #[arg(long, value_name = "FILE", group = "the_key")]
    key_text_file: Option<PathBuf>,
    /// The nonce, IV, first counter block or first tweak
    #[arg(long, visible_alias = "iv", value_name = "HEX")]
    nonce: Option<String>,
    /// A nonce or IV that is the bytes of this text
    #[arg(
        long,
        visible_alias = "iv-text",
        value_name = "TEXT",
        conflicts_with = "nonce",
        allow_hyphen_values = true
    )]
    nonce_text: Option<OsString>,
    /// The nonce or IV stands before the ciphertext; encrypt draws one if none is given
    #[arg(long, visible_alias = "iv-first")]
    nonce_first: bool,
    /// The ciphertext is text
    #[arg(long, value_parser = parse::named::<Encoding>())]
    pub encoding: Option<Encoding>,
    /// Associated data
    #[arg(long, value_name = "HEX")]
    aad: Option<String>,
    /// The 32-byte family key of Twofish-FK
    #[arg(long, value_name = "HEX")]
    family_key: Option<String>,
    /// A shorter tag, for GCM, EAX, OCB, CCM, CMAC, Phelix and π-Cipher
    #[arg(long, value_name = "N")]
    tag_bits: Option<usize>,
    /// The round count: 1 to 124 for Twofish, 1 to 4 for π-Cipher
    #[arg(long, value_name = "N")]
    rounds: Option<usize>,
    /// π-Cipher's N: an even number from 4 to 1024
    #[arg(long, value_name = "N")]
    width: Option<usize>,
    /// For ECB and CBC; x923 and iso10126 accept any filler [default: none]
    #[arg(long, value_parser = parse::named::<Padding>())]
    padding: Option<Padding>,
    /// CBC without padding: stealing, XOR with the last block's encryption, or CFB8
    #[arg(long, value_name = "KIND", value_parser = parse::named::<ShortBlock>())]
    short_block: Option<ShortBlock>,
    /// The byte order of CTR's counter [default: be]
    #[arg(long, value_name = "ORDER", value_parser = parse::named::<Counter>())]
    counter: Option<Counter>,
    /// Twofish with tables: faster in serial modes, and NOT constant time
    #[arg(long, value_parser = parse::named::<Keying>())]
    keying: Option<Keying>,
    /// XTS: cut the input into sectors, whose tweaks count up from the nonce, little-endian
    #[arg(long, value_name = "N", value_parser = parse::size)]
    sector_size: Option<u64>,
    /// XTS: how far the tweak goes up from one sector to the next [default: 1]
    #[arg(long, value_name = "N")]
    tweak_step: Option<u64>,
}

type Bytes = Option<Zeroizing<Vec<u8>>>;

fn hex(flag: &str, text: Option<&str>) -> Outcome<Bytes> {
    text.map(parse::hex)
        .transpose()
        .map_err(|fault| Failure::usage(format!("{flag} is not hex: {fault}")))
}

fn text(text: &Option<OsString>) -> Bytes {
    text.as_ref().map(|text| text.as_encoded_bytes().to_vec().into())
}

impl Cipher {
    pub fn key_files(&self) -> Vec<&Path> {
        self.key_file.iter().chain(&self.key_text_file).map(PathBuf::as_path).collect()
    }

    fn key(&self) -> Outcome<Bytes> {
        if let Some(path) = &self.key_text_file {
            return credentials::read(path, |path| secret_text::read_line(path, "key")).map(Some);
        }
        let Some(path) = &self.key_file else {
            return Ok(hex("--key", self.key.as_deref())
                .map_err(|failure| failure.hint("for a key that is text, use --key-text"))?
                .or(text(&self.key_text)));
        };
        let text = credentials::read(path, |path| secret_text::read_file(path, "key")).map_err(
            |failure| {
                failure.hint_for(
                    Cause::NotText,
                    "a binary key must be turned into hex first, with `xxd -p`",
                )
            },
        )?;
        let key = hex("the key", Some(&text)).about(&ui::name(path))?;
        // Phelix would take an empty key, and an empty file is never meant as one.
        if key.as_ref().is_some_and(|key| key.is_empty()) {
            return Err(Failure::usage("the key file is empty")).about(&ui::name(path));
        }
        Ok(key)
    }

    /// Calls `run` with the algorithm and its parameters.
    pub fn with<T>(
        &self,
        smn: Option<&str>,
        run: impl FnOnce(&Algorithm, Parameters<'_>) -> Outcome<T>,
    ) -> Outcome<T> {
        let algorithm = catalog::find(&self.alg)
            .map_err(|error| Failure::from(error).hint("`bestiary list` shows them all"))?;
        let bytes = [
            self.key()?,
            hex("--nonce", self.nonce.as_deref())?.or(text(&self.nonce_text)),
            hex("--aad", self.aad.as_deref())?,
            hex("--smn", smn)?,
            hex("--family-key", self.family_key.as_deref())?,
        ];
        let mut p = Parameters::default();
        [p.key, p.nonce, p.aad, p.smn, p.family_key] =
            bytes.each_ref().map(|bytes| bytes.as_ref().map(|bytes| &bytes[..]));
        (p.tag_bits, p.rounds, p.width, p.padding, p.keying) =
            (self.tag_bits, self.rounds, self.width, self.padding, self.keying);
        (p.nonce_first, p.encoding, p.short_block, p.counter, p.tweak_step) =
            (self.nonce_first, self.encoding, self.short_block, self.counter, self.tweak_step);
        p.sector_size = self.sector_size.map(|size| size.try_into().unwrap_or(usize::MAX));
        p.threads = std::thread::available_parallelism().map_or(1, usize::from);
        algorithm.check(&p)?;
        run(algorithm, p)
    }
}
