//! Credentials and settings for encrypted files.

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bestiary::{Credential, Error, Identity, Key, Options, Passphrase, Recipient, Result};
use bestiary_file::secret_text::check_file_name;

use crate::errors::guarded;
use crate::memory::{Region, path, required, text};

/// Credentials and settings for encrypted files. A new file gets a slot for each credential.
#[derive(Default)]
pub struct bestiary_options {
    pub(crate) options: Options,
    /// The credentials' files, which no output may replace.
    pub(crate) files: Vec<PathBuf>,
}

impl bestiary_options {
    fn change(&mut self, change: impl FnOnce(Options) -> Options) {
        self.options = change(std::mem::take(&mut self.options));
    }

    fn add<C: Into<Credential>>(&mut self, credentials: impl IntoIterator<Item = C>) {
        self.change(|options| credentials.into_iter().fold(options, Options::credential));
    }

    fn read<'a, T>(
        &mut self,
        path: &'a Path,
        reader: impl FnOnce(&'a Path) -> Result<T>,
    ) -> Result<T> {
        check_file_name(path)?;
        let credential = reader(path)?;
        self.files.push(std::path::absolute(path)?);
        Ok(credential)
    }
}

/// Options with no credential yet.
#[unsafe(no_mangle)]
pub extern "C" fn bestiary_options_new() -> Box<bestiary_options> {
    Box::default()
}

/// Wipes and frees options. Null is allowed.
#[unsafe(no_mangle)]
pub extern "C" fn bestiary_options_free(options: Option<Box<bestiary_options>>) {
    drop(options);
}

/// Adds a key of 32 random bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bestiary_options_add_key(
    options: Option<&mut bestiary_options>,
    key: *const u8,
    key_len: usize,
) -> c_int {
    guarded(|| {
        // SAFETY: by the crate's contract.
        let key = unsafe { Region::new("key", key, key_len) }?.read(Key::from_bytes)?;
        required("options", options).map(|options| options.add([key]))
    })
}

/// Adds a credential or a setting, under the name of the command's flag: key-file, passphrase,
/// recipient, identity, context, cipher, expect-version or lock-timeout. A passphrase is its text, in UTF-8,
/// and a timeout is in seconds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bestiary_options_set(
    options: Option<&mut bestiary_options>,
    name: *const c_char,
    value: *const c_char,
) -> c_int {
    guarded(|| {
        // SAFETY: by the crate's contract.
        let (name, as_text, as_path) =
            unsafe { (text("name", name)?, text("value", value), path("value", value)?) };
        let options = required("options", options)?;
        match name {
            "key-file" => options.read(as_path, Key::read_file).map(|key| options.add([key])),
            "identity" => {
                options.read(as_path, Identity::read_file).map(|identities| options.add(identities))
            }
            "passphrase" => Passphrase::new(as_text?).map(|passphrase| options.add([passphrase])),
            "recipient" => as_text?.parse::<Recipient>().map(|recipient| options.add([recipient])),
            "context" => as_text.map(|context| options.change(|options| options.context(context))),
            "cipher" => {
                as_text?.parse().map(|suite| options.change(|options| options.suite(suite)))
            }
            "expect-version" => {
                as_text?.parse().map(|id| options.change(|options| options.expect_version(id)))
            }
            "lock-timeout" => {
                let timeout = as_text?
                    .parse()
                    .ok()
                    .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
                let timeout = timeout.ok_or_else(|| {
                    Error::invalid("lock-timeout is a number of seconds, 0 or more")
                });
                timeout.map(|timeout| options.change(|options| options.lock_timeout(timeout)))
            }
            // A secret may have been put in the name's place, so it is not repeated.
            _ => Err(Error::invalid("there is no option of that name")),
        }
    })
}

/// Has `warn` called, with `context`, when the work goes on but the user should hear of something: that
/// the last sync in a file's log is damaged and has been left out, or that the cipher is for research. `path`
/// is the file's, or empty.
///
/// It is called only from within a function that is given these options, so on several threads at once
/// if they share them. Both strings last until it returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bestiary_options_on_warning(
    options: Option<&mut bestiary_options>,
    warn: Option<
        unsafe extern "C" fn(context: *mut c_void, path: *const c_char, message: *const c_char),
    >,
    context: *mut c_void,
) -> c_int {
    // Only the caller's own function uses the pointer, so it crosses threads as a number.
    let context = context.expose_provenance();
    guarded(|| {
        let warn = required("warn", warn)?;
        let tell = move |path: &Path, message: &str| {
            let [path, message] = [path.as_os_str().as_encoded_bytes(), message.as_bytes()]
                .map(|text| CString::new(text).unwrap_or_default());
            // SAFETY: the caller vouches for the function and its context, and each text ends in a zero.
            unsafe {
                warn(
                    std::ptr::with_exposed_provenance_mut(context),
                    path.as_ptr(),
                    message.as_ptr(),
                )
            }
        };
        required("options", options)
            .map(|options| options.change(|options| options.on_warning(tell)))
    })
}
