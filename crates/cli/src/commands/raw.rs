//! `bestiary raw`.

use std::io::Write;
use std::path::{Path, PathBuf};

use bestiary::catalog::{self, Algorithm, Keying, Padding, Parameters};
use bestiary::secret_text;
use bestiary_base::Cause;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use zeroize::Zeroizing;

use crate::failure::{About, Failure, Outcome};
use crate::files::{Content, Input, OutputArgs};
use crate::progress::Progress;
use crate::{credentials, parse, ui};

/// Run a bare cipher, with no header: byte for byte what other implementations give
#[derive(clap::Subcommand)]
pub enum Command {
    /// Encrypt with a bare cipher
    #[command(after_help = "\
Example:
  bestiary raw encrypt --alg twofish-cbc --key-file k.hex --iv $IV --padding pkcs7 -o out in

It streams in constant memory, except that SIV holds the message, of up to 1 GiB.")]
    Encrypt {
        #[command(flatten)]
        streams: Streams,
        /// π-Cipher's secret message number, one block long
        #[arg(long, value_name = "HEX")]
        smn: Option<String>,
        #[command(flatten)]
        cipher: Cipher,
    },
    /// Decrypt with a bare cipher
    #[command(after_help = "\
Example:
  bestiary raw decrypt --alg twofish-xts --key-file k.hex --iv $ZEROS --sector-size 512 payload

Without a tag it streams in constant memory, and detects no tampering. With a tag it releases nothing
until that holds, so it keeps the message in memory, and the limit is 1 GiB. Zero padding stays in place.")]
    Decrypt {
        #[command(flatten)]
        streams: Streams,
        /// The π-Cipher ciphertext starts with a secret message number
        #[arg(long)]
        with_smn: bool,
        /// Keep the secret message number in this file, as bytes
        #[arg(long, value_name = "FILE", requires = "with_smn")]
        smn_out: Option<PathBuf>,
        #[command(flatten)]
        cipher: Cipher,
    },
    /// Write a stream cipher's keystream
    #[command(
        after_help = "Example:\n  bestiary raw keystream --alg tpy --key 000102 --nonce f0f1 --length 64 | xxd"
    )]
    Keystream {
        /// How many bytes, or with K, M, G or T
        #[arg(long, value_name = "N", value_parser = parse::size)]
        length: u64,
        #[command(flatten)]
        output: OutputArgs,
        #[command(flatten)]
        cipher: Cipher,
    },
    /// Print a MAC or a hash in hex: twofish-cmac, twofish-dm or phelix
    #[command(
        after_help = "Example:\n  bestiary raw digest --alg twofish-cmac --key-file k.hex notes.txt"
    )]
    Digest {
        /// The message [default: standard input]
        #[arg(value_name = "IN")]
        input: Option<PathBuf>,
        #[command(flatten)]
        cipher: Cipher,
    },
}

#[derive(clap::Args)]
pub struct Streams {
    /// The input [default: standard input]
    #[arg(value_name = "IN")]
    input: Option<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
}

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
    #[arg(long, value_name = "HEX", conflicts_with = "key_file")]
    key: Option<String>,
    /// A text file that holds the key in hex
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// The nonce, IV, first counter block or first tweak
    #[arg(long, visible_alias = "iv", value_name = "HEX")]
    nonce: Option<String>,
    /// Associated data
    #[arg(long, value_name = "HEX")]
    aad: Option<String>,
    /// The 32-byte family key of Twofish-FK
    #[arg(long, value_name = "HEX")]
    family_key: Option<String>,
    /// A shorter tag, for Phelix and π-Cipher
    #[arg(long, value_name = "N")]
    tag_bits: Option<usize>,
    /// The round count: 1 to 124 for Twofish, 1 to 4 for π-Cipher
    #[arg(long, value_name = "N")]
    rounds: Option<usize>,
    /// π-Cipher's N: an even number from 4 to 1024
    #[arg(long, value_name = "N")]
    width: Option<usize>,
    /// For ECB and CBC [default: none]
    #[arg(long, value_parser = PossibleValuesParser::new(["none", "pkcs7", "zero"]).map(|name| match &*name {
        "none" => Padding::None,
        "zero" => Padding::Zero,
        _ => Padding::Pkcs7,
    }))]
    padding: Option<Padding>,
    /// Twofish with tables: faster in serial modes, and NOT constant time
    #[arg(long, value_parser = PossibleValuesParser::new(["full", "partial", "minimal", "zero"]).try_map(|name| name.parse::<Keying>()))]
    keying: Option<Keying>,
    /// XTS: cut the input into sectors, whose tweaks count up from the nonce, little-endian
    #[arg(long, value_name = "N", value_parser = parse::size)]
    sector_size: Option<u64>,
}

type Bytes = Option<Zeroizing<Vec<u8>>>;

fn hex(flag: &str, text: Option<&str>) -> Outcome<Bytes> {
    text.map(parse::hex)
        .transpose()
        .map_err(|fault| Failure::usage(format!("{flag} is not hex: {fault}")))
}

impl Cipher {
    fn key_files(&self) -> Vec<&Path> {
        self.key_file.as_deref().into_iter().collect()
    }

    fn key(&self) -> Outcome<Bytes> {
        let Some(path) = &self.key_file else { return hex("--key", self.key.as_deref()) };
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
    fn with<T>(
        &self,
        smn: Option<&str>,
        run: impl FnOnce(&Algorithm, Parameters<'_>) -> Outcome<T>,
    ) -> Outcome<T> {
        let algorithm = catalog::find(&self.alg)
            .map_err(|error| Failure::from(error).hint("`bestiary list` shows them all"))?;
        let bytes = [
            self.key()?,
            hex("--nonce", self.nonce.as_deref())?,
            hex("--aad", self.aad.as_deref())?,
            hex("--smn", smn)?,
            hex("--family-key", self.family_key.as_deref())?,
        ];
        let mut p = Parameters::default();
        [p.key, p.nonce, p.aad, p.smn, p.family_key] =
            bytes.each_ref().map(|bytes| bytes.as_ref().map(|bytes| &bytes[..]));
        (p.tag_bits, p.rounds, p.width, p.padding, p.keying) =
            (self.tag_bits, self.rounds, self.width, self.padding, self.keying);
        p.sector_size = self.sector_size.map(|size| size.try_into().unwrap_or(usize::MAX));
        p.threads = std::thread::available_parallelism().map_or(1, usize::from);
        run(algorithm, p)
    }
}

fn warn(warnings: Vec<String>) {
    warnings.iter().for_each(|warning| ui::tell("warning", warning));
}

impl Streams {
    fn open(&self, content: Content, cipher: &Cipher) -> Outcome<(Input, crate::files::Output)> {
        let input = Input::open(self.input.as_deref())?.apart_from(&cipher.key_files())?;
        let output = self.output.create(content, Some(&input), &cipher.key_files())?;
        Ok((input, output))
    }
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Self::Encrypt { streams, smn, cipher } => {
                let (input, mut output) = streams.open(Content::Ciphertext, &cipher)?;
                cipher.with(smn.as_deref(), |algorithm, p| {
                    warn(algorithm.warnings_to_encrypt(&p));
                    let progress = Progress::new(input.len(), input.is_terminal());
                    let encrypted = algorithm.encrypt(&p, progress.count(input), &mut output);
                    encrypted.map_err(|error| {
                        Failure::from(error)
                            .hint_for(Cause::PartialBlock, "use --padding pkcs7 or --padding zero")
                    })
                })?;
                output.finish()
            }
            Self::Decrypt { streams, with_smn, smn_out, cipher } => {
                decrypt(&streams, with_smn, smn_out, &cipher)
            }
            Self::Keystream { length, output, cipher } => {
                let mut output = output.create(Content::SecretBytes, None, &cipher.key_files())?;
                cipher.with(None, |algorithm, p| {
                    warn(algorithm.warnings_to_encrypt(&p));
                    Ok(algorithm.keystream(&p, length, &mut output)?)
                })?;
                output.finish()
            }
            Self::Digest { input, cipher } => {
                let input = Input::open(input.as_deref())?.apart_from(&cipher.key_files())?;
                let progress = Progress::new(input.len(), input.is_terminal());
                let digest = cipher
                    .with(None, |algorithm, p| Ok(algorithm.digest(&p, progress.count(input))?))?;
                drop(progress);
                ui::print(hex::encode(digest))
            }
        }
    }
}

fn decrypt(
    streams: &Streams,
    with_smn: bool,
    smn_out: Option<PathBuf>,
    cipher: &Cipher,
) -> Outcome {
    let (input, mut output) = streams.open(Content::Secret, cipher)?;
    let smn_args =
        smn_out.map(|path| OutputArgs { output: Some(path), force: streams.output.force });
    let smn_output = smn_args
        .map(|args| args.create(Content::Secret, Some(&input), &cipher.key_files()))
        .transpose()?;
    if smn_output.as_ref().is_some_and(|other| other.file.has_target_of(&output.file)) {
        return Err(Failure::usage("--smn-out and -o name the same file"));
    }
    let smn = cipher.with(None, |algorithm, mut p| {
        p.with_smn = with_smn;
        warn(algorithm.warnings_to_decrypt());
        let progress = Progress::new(input.len(), output.is_terminal());
        Ok(algorithm.decrypt(&p, progress.count(input), &mut output)?)
    })?;
    if let Some((mut smn_output, smn)) = smn_output.zip(smn) {
        smn_output.write_all(&smn)?;
        smn_output.finish()?;
    }
    output.finish()
}
