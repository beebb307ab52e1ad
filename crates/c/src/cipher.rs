//! Any algorithm by its name.

use std::ffi::{c_char, c_int};

use bestiary::catalog::{self, Algorithm, Parameters};
use bestiary::{Error, Result};
use bestiary_catalog::AlgorithmExt;
use bestiary_catalog::Named;
use bestiary_catalog::keyed::Keyed;
use zeroize::Zeroizing;

use crate::errors::guarded;
use crate::keyed::{Cipher, Extras};
use crate::memory::{Out, Output, Region, required, text};

/// An algorithm and its key. Several threads may use one at once.
pub struct bestiary_cipher {
    choices: Choices,
    keyed: Keyed,
}

/// All that a key set-up needs, since some algorithms repeat it.
struct Choices {
    algorithm: &'static Algorithm,
    key: Option<Zeroizing<Vec<u8>>>,
    family_key: Option<Zeroizing<Vec<u8>>>,
    rest: Parameters<'static>,
}

impl Choices {
    fn set(&mut self, option: &str) -> Result<()> {
        // The option may hold a family key, so no error repeats it.
        let (name, value) =
            option.split_once('=').ok_or_else(|| Error::invalid("an option is NAME=VALUE"))?;
        let number =
            || value.parse::<usize>().map_err(|_| Error::invalid(format!("{name} takes a number")));
        let p = &mut self.rest;
        match name {
            "tag-bits" => p.tag_bits = Some(number()?),
            "rounds" => p.rounds = Some(number()?),
            "width" => p.width = Some(number()?),
            "sector-size" => p.sector_size = Some(number()?),
            "tweak-step" => p.tweak_step = Some(number()? as u64),
            "threads" => p.threads = number()?,
            "padding" => p.padding = Some(Named::from_name(value)?),
            "short-block" => p.short_block = Some(Named::from_name(value)?),
            "counter" => p.counter = Some(Named::from_name(value)?),
            "keying" => p.keying = Some(Named::from_name(value)?),
            "family-key" => {
                let key = self.family_key.insert(vec![0; value.len() / 2].into());
                hex::decode_to_slice(value, key)
                    .map_err(|_| Error::invalid("the family key is not hex"))?;
            }
            _ => return Err(Error::invalid(format!("there is no option {name:?}"))),
        }
        Ok(())
    }

    fn parameters<'a>(&'a self, nonce: Option<&'a [u8]>) -> Parameters<'a> {
        let mut p = self.rest;
        [p.key, p.family_key] =
            [&self.key, &self.family_key].map(|key| key.as_ref().map(|key| &key[..]));
        p.nonce = nonce;
        p
    }

    fn usual_nonce_len(&self) -> Option<usize> {
        self.algorithm.nonce_lengths().map(|lengths| lengths.usual)
    }

    fn keyed(&self, nonce_len: Option<usize>) -> Result<Keyed> {
        self.algorithm.keyed(&self.parameters(nonce_len.map(|len| vec![0; len]).as_deref()))
    }
}

/// What goes with one message. Leave what there is none of as null and 0.
#[repr(C)]
pub struct bestiary_message {
    /// The nonce, IV, first counter block or first tweak. Null means none, which SIV allows; an empty
    /// nonce is a pointer that is not null, with a length of 0.
    pub nonce: *const u8,
    /// Its length.
    pub nonce_len: usize,
    /// Associated data.
    pub aad: *const u8,
    /// Its length.
    pub aad_len: usize,
    /// π-Cipher's secret message number. Encryption reads it, and decryption writes it.
    pub smn: *mut u8,
    /// Its length, which is that of a block.
    pub smn_len: usize,
}

/// # Safety
///
/// The crate's contract holds for `message` and the pointers in it.
unsafe fn extras(message: *const bestiary_message) -> Result<Extras> {
    // SAFETY: by that contract.
    unsafe {
        let Some(m) = message.as_ref() else { return Ok(Extras::default()) };
        Ok(Extras {
            nonce: Region::optional("nonce", m.nonce, m.nonce_len)?,
            aad: Region::optional("aad", m.aad, m.aad_len)?,
            smn: Region::optional("smn", m.smn, m.smn_len)?,
        })
    }
}

/// Sets up a key for an algorithm that `bestiary list` names.
///
/// `options` may be null. Otherwise it has words such as `rounds=8 padding=pkcs7`, named as the flags of
/// `bestiary raw`: tag-bits, rounds, width, family-key, padding, short-block, counter, keying,
/// sector-size and tweak-step; and threads, which is 1 by default.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bestiary_cipher_new(
    cipher: *mut *mut bestiary_cipher,
    algorithm: *const c_char,
    key: *const u8,
    key_len: usize,
    options: *const c_char,
) -> c_int {
    guarded(|| {
        // SAFETY: by the crate's contract.
        let place = unsafe { Out::new("cipher", cipher) }?;
        place.set(std::ptr::null_mut());
        // SAFETY: by the crate's contract.
        let (algorithm, key, options) = unsafe {
            let options = if options.is_null() { "" } else { text("options", options)? };
            (
                catalog::find(text("algorithm", algorithm)?)?,
                Region::new("key", key, key_len)?,
                options,
            )
        };
        let key = (key.len > 0 || algorithm.key_lengths().is_some()).then(|| key.copied());
        let mut choices = Choices { algorithm, key, family_key: None, rest: Parameters::default() };
        options.split_whitespace().try_for_each(|option| choices.set(option))?;
        let keyed = choices.keyed(choices.usual_nonce_len())?;
        place.set(Box::into_raw(Box::new(bestiary_cipher { choices, keyed })));
        Ok(())
    })
}

/// Wipes and frees a cipher. Null is allowed.
#[unsafe(no_mangle)]
pub extern "C" fn bestiary_cipher_free(cipher: Option<Box<bestiary_cipher>>) {
    drop(cipher);
}

/// What the three calls on a message share. `work` gets a function that gives it room for its output.
///
/// # Safety
///
/// The crate's contract holds for every pointer.
unsafe fn call(
    (cipher, message): (Option<&bestiary_cipher>, *const bestiary_message),
    (input, input_len): (*const u8, usize),
    (output, output_len): (*mut u8, *mut usize),
    work: impl FnOnce(
        &bestiary_cipher,
        Cipher<'_>,
        Extras,
        Region,
        &dyn Fn(usize) -> Result<Output>,
    ) -> Result<usize>,
) -> c_int {
    guarded(|| {
        let handle = required("cipher", cipher)?;
        // SAFETY: by that contract. The length is read only once it is known not to be null.
        let (extras, input, len, output) = unsafe {
            let len = Out::new("output_len", output_len)?;
            (
                extras(message)?,
                Region::new("input", input, input_len)?,
                len,
                Output::new("output", output, output_len.read())?,
            )
        };
        // Py's key set-up depends on the length of its IV, which is at most 64 bytes.
        let bestiary_cipher { choices, keyed } = handle;
        let unusual = extras
            .nonce
            .map(|nonce| nonce.len)
            .filter(|&len| len <= 64 && Some(len) != choices.usual_nonce_len());
        let again = unusual
            .filter(|_| choices.algorithm.name().contains("py"))
            .map(|len| choices.keyed(Some(len)))
            .transpose()?;
        let cipher = Cipher {
            algorithm: choices.algorithm,
            keyed: again.as_ref().unwrap_or(keyed),
            parameters: &choices.rest,
        };
        let room = |needed| output.first(needed).inspect_err(|_| len.set(needed));
        work(handle, cipher, extras, input, &room).map(|written| len.set(written))
    })
}

/// Encrypts one message into any encrypted SMN, the ciphertext and any tag. SIV puts its tag first.
///
/// `message` may be null. `*output_len` is the room in `output`, and becomes the length written. If the
/// room is too little, the call fails and `*output_len` becomes what is needed. The output may overlap
/// any input. A wrong nonce or a ragged length is refused before anything is written. Any other failure
/// may erase the output, and so an input that it overlaps.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bestiary_encrypt(
    cipher: Option<&bestiary_cipher>,
    message: *const bestiary_message,
    input: *const u8,
    input_len: usize,
    output: *mut u8,
    output_len: *mut usize,
) -> c_int {
    // SAFETY: by the crate's contract.
    unsafe {
        call(
            (cipher, message),
            (input, input_len),
            (output, output_len),
            |_, cipher, extras, input, room| cipher.encrypt(extras, input, room),
        )
    }
}

/// The inverse of `bestiary_encrypt`. Padding needs room too. After a failure, `output` has no plaintext.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bestiary_decrypt(
    cipher: Option<&bestiary_cipher>,
    message: *const bestiary_message,
    input: *const u8,
    input_len: usize,
    output: *mut u8,
    output_len: *mut usize,
) -> c_int {
    // SAFETY: by the crate's contract, under which the SMN can be written.
    unsafe {
        call(
            (cipher, message),
            (input, input_len),
            (output, output_len),
            |_, cipher, extras, input, room| cipher.decrypt(extras, input, room),
        )
    }
}

/// The MAC or hash of `input`, for twofish-cmac, twofish-dm or phelix. The rest is as in `bestiary_encrypt`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bestiary_digest(
    cipher: Option<&bestiary_cipher>,
    message: *const bestiary_message,
    input: *const u8,
    input_len: usize,
    output: *mut u8,
    output_len: *mut usize,
) -> c_int {
    let digest = |handle: &bestiary_cipher,
                  _: Cipher<'_>,
                  extras: Extras,
                  input: Region,
                  room: &dyn Fn(usize) -> Result<Output>| {
        let [nonce, aad] = [extras.nonce, extras.aad]
            .map(|region| region.filter(|region| region.len > 0).map(Region::copied));
        let mut p = handle.choices.parameters(nonce.as_ref().map(|nonce| &nonce[..]));
        (p.aad, p.with_smn) = (aad.as_ref().map(|aad| &aad[..]), extras.smn.is_some());
        let digest = input.read(|input| handle.choices.algorithm.digest(&p, input))?;
        // SAFETY: nothing of the caller's is borrowed.
        room(digest.len())
            .map(|output| unsafe { output.zeroed(|bytes| bytes.copy_from_slice(&digest)) })
            .map(|()| digest.len())
    };
    // SAFETY: by the crate's contract.
    unsafe { call((cipher, message), (input, input_len), (output, output_len), digest) }
}
