//! `bestiary raw`.

mod column;
mod identify;

use std::io::Write;
use std::path::PathBuf;

use bestiary_base::Cause;
use bestiary_catalog::lines;

use crate::cipher::Cipher;
use crate::failure::{Failure, Outcome};
use crate::files::{Content, Input, OutputArgs};
use crate::progress::Progress;
use crate::{parse, ui};

/// Run a bare cipher, with no header: byte for byte what other implementations give
#[derive(clap::Subcommand)]
pub enum Command {
    /// Encrypt with a bare cipher
    #[command(after_help = "\
Example:
  bestiary raw encrypt --alg twofish-cbc --key-file k.hex --iv $IV --padding pkcs7 -o out in

It streams in constant memory, except that SIV and CCM hold the message, of up to 1 GiB.")]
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
Examples:
  bestiary raw decrypt --alg twofish-xts --key-file k.hex --iv $ZEROS --sector-size 512 payload
  bestiary raw decrypt --alg twofish-cbc --key-file k.hex --iv-first --encoding hex --lines column

Without a tag it streams in constant memory, and detects no tampering. With a tag it releases nothing
until that holds, so it keeps the message in memory, and the limit is 1 GiB. With --padding zero, the zeros stay in place.")]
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
    Identify(identify::Args),
}

#[derive(clap::Args)]
pub struct Streams {
    /// The input [default: standard input]
    #[arg(value_name = "IN")]
    input: Option<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
    /// Each line is a message of its own, and an empty one stays empty; it needs --encoding
    #[arg(long, requires = "encoding")]
    lines: bool,
    /// With --lines: in the plaintext, \n, \r and \\ stand for a line break or a backslash
    #[arg(long, requires = "lines")]
    escape: bool,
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
                let is_text = cipher.encoding.is_some();
                let content = if is_text { Content::Text } else { Content::Ciphertext };
                let (input, mut output) = streams.open(content, &cipher)?;
                cipher.with(smn.as_deref(), |algorithm, p| {
                    warn(match streams.lines {
                        true => algorithm.warnings_to_encrypt_many(&p),
                        false => algorithm.warnings_to_encrypt(&p),
                    });
                    let progress = Progress::new(input.size(), input.is_terminal());
                    let input = progress.count(input);
                    let encrypted = match streams.lines {
                        true => lines::encrypt(algorithm, &p, streams.escape, input, &mut output),
                        false => algorithm.encrypt(&p, input, &mut output),
                    };
                    encrypted.map_err(|error| {
                        Failure::from(error)
                            .hint_for(
                                Cause::PartialBlock,
                                "use --padding pkcs7, or another padding",
                            )
                            .hint_for(
                                Cause::SharedNonce,
                                "give --iv-first and no IV, and each line draws its own",
                            )
                    })
                })?;
                output.finish()
            }
            Self::Decrypt { streams, with_smn, smn_out, cipher } => {
                decrypt(&streams, with_smn, smn_out, &cipher)
            }
            Self::Identify(command) => command.run(),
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
                let progress = Progress::new(input.size(), input.is_terminal());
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
        let progress = Progress::new(input.size(), output.is_terminal());
        let input = progress.count(input);
        if streams.lines {
            return column::decrypt(algorithm, &p, streams.escape, input, &mut output)
                .map(|()| None);
        }
        Ok(algorithm.decrypt(&p, column::as_one_message(algorithm, &p, input)?, &mut output)?)
    })?;
    if let Some((mut smn_output, smn)) = smn_output.zip(smn) {
        smn_output.write_all(&smn)?;
        smn_output.finish()?;
    }
    output.finish()
}
