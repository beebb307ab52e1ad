//! libgcrypt's Twofish. No maintained crate wraps its newer modes, so this is the C boundary.
//!
//! Every call passes a live handle, and pointers with the lengths of the slices they come from.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

type Handle = *mut c_void;

#[link(name = "gcrypt")]
unsafe extern "C" {
    fn gcry_check_version(least: *const c_char) -> *const c_char;
    fn gcry_cipher_open(handle: *mut Handle, algo: c_int, mode: c_int, flags: c_uint) -> c_uint;
    fn gcry_cipher_close(handle: Handle);
    fn gcry_cipher_ctl(handle: Handle, command: c_int, buffer: *mut u8, len: usize) -> c_uint;
    fn gcry_cipher_setkey(handle: Handle, key: *const u8, len: usize) -> c_uint;
    fn gcry_cipher_setiv(handle: Handle, iv: *const u8, len: usize) -> c_uint;
    fn gcry_cipher_setctr(handle: Handle, counter: *const u8, len: usize) -> c_uint;
    fn gcry_cipher_authenticate(handle: Handle, aad: *const u8, len: usize) -> c_uint;
    fn gcry_cipher_gettag(handle: Handle, tag: *mut u8, len: usize) -> c_uint;
    fn gcry_cipher_checktag(handle: Handle, tag: *const u8, len: usize) -> c_uint;
    fn gcry_cipher_encrypt(
        h: Handle,
        out: *mut u8,
        len: usize,
        from: *const u8,
        n: usize,
    ) -> c_uint;
    fn gcry_cipher_decrypt(
        h: Handle,
        out: *mut u8,
        len: usize,
        from: *const u8,
        n: usize,
    ) -> c_uint;
    fn gcry_mac_open(handle: *mut Handle, algo: c_int, flags: c_uint, context: Handle) -> c_uint;
    fn gcry_mac_close(handle: Handle);
    fn gcry_mac_setkey(handle: Handle, key: *const u8, len: usize) -> c_uint;
    fn gcry_mac_write(handle: Handle, data: *const u8, len: usize) -> c_uint;
    fn gcry_mac_read(handle: Handle, mac: *mut u8, len: *mut usize) -> c_uint;
}

const CIPHER_TWOFISH: c_int = 10;
const MAC_CMAC_TWOFISH: c_int = 206;
const CTL_RESET: c_int = 4;
const CTL_FINALIZE: c_int = 5;
const CTL_SET_DECRYPTION_TAG: c_int = 80;

/// `enum gcry_cipher_modes`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Mode {
    Ecb = 1,
    Cfb = 2,
    Cbc = 3,
    Ofb = 5,
    Ctr = 6,
    Gcm = 9,
    Ocb = 11,
    Cfb8 = 12,
    Xts = 13,
    Eax = 14,
    Siv = 15,
}

#[track_caller]
fn check(code: c_uint) {
    assert_eq!(code, 0, "libgcrypt failed");
}

/// Initialises the library, and returns its version.
pub fn version() -> &'static str {
    static VERSION: OnceLock<String> = OnceLock::new();
    VERSION.get_or_init(|| {
        // SAFETY: with a null argument the call returns a static C string.
        unsafe { CStr::from_ptr(gcry_check_version(null())) }.to_string_lossy().into()
    })
}

/// Twofish-CMAC.
pub fn cmac(key: &[u8], data: &[u8]) -> [u8; 16] {
    version();
    let (mut handle, mut mac, mut len) = (null_mut(), [0; 16], 16);
    // SAFETY: the handle is used between a successful open and its close; lengths are the slices'.
    unsafe {
        check(gcry_mac_open(&mut handle, MAC_CMAC_TWOFISH, 0, null_mut()));
        check(gcry_mac_setkey(handle, key.as_ptr(), key.len()));
        check(gcry_mac_write(handle, data.as_ptr(), data.len()));
        check(gcry_mac_read(handle, mac.as_mut_ptr(), &mut len));
        gcry_mac_close(handle);
    }
    mac
}

/// Twofish in one mode. Failures panic.
pub struct Cipher(Handle, Mode);

impl Cipher {
    /// Takes a key of 16 or 32 bytes, or twice that for XTS and SIV.
    pub fn new(mode: Mode, key: &[u8]) -> Self {
        version();
        let mut handle = null_mut();
        // SAFETY: the call only writes the handle.
        check(unsafe { gcry_cipher_open(&mut handle, CIPHER_TWOFISH, mode as c_int, 0) });
        let mut cipher = Self(handle, mode);
        cipher.set_key(key);
        cipher
    }

    /// Runs the key schedule.
    pub fn set_key(&mut self, key: &[u8]) {
        // SAFETY: a live handle, and a slice with its length.
        check(unsafe { gcry_cipher_setkey(self.0, key.as_ptr(), key.len()) });
    }

    fn is_authenticated(&self) -> bool {
        matches!(self.1, Mode::Gcm | Mode::Ocb | Mode::Eax | Mode::Siv)
    }

    fn start(&mut self, nonce: &[u8], aad: &[u8]) {
        // SAFETY: a live handle, and slices with their lengths; the two controls take no buffer.
        unsafe {
            let authenticate = || check(gcry_cipher_authenticate(self.0, aad.as_ptr(), aad.len()));
            check(gcry_cipher_ctl(self.0, CTL_RESET, null_mut(), 0));
            if self.1 == Mode::Siv {
                authenticate();
            }
            match self.1 {
                Mode::Ecb => {}
                Mode::Ctr => check(gcry_cipher_setctr(self.0, nonce.as_ptr(), nonce.len())),
                _ => check(gcry_cipher_setiv(self.0, nonce.as_ptr(), nonce.len())),
            }
            if self.is_authenticated() && self.1 != Mode::Siv {
                authenticate();
                check(gcry_cipher_ctl(self.0, CTL_FINALIZE, null_mut(), 0));
            }
        }
    }

    /// Encrypts one message in place, and returns its tag if the mode has one.
    pub fn encrypt(&mut self, nonce: &[u8], aad: &[u8], data: &mut [u8]) -> Option<[u8; 16]> {
        self.start(nonce, aad);
        let mut tag = self.is_authenticated().then_some([0; 16]);
        // SAFETY: a live handle, and slices with their lengths; a null input means "in place".
        unsafe {
            check(gcry_cipher_encrypt(self.0, data.as_mut_ptr(), data.len(), null(), 0));
            if let Some(tag) = &mut tag {
                check(gcry_cipher_gettag(self.0, tag.as_mut_ptr(), tag.len()));
            }
        }
        tag
    }

    /// Decrypts one message in place.
    pub fn decrypt(
        &mut self,
        nonce: &[u8],
        aad: &[u8],
        data: &mut [u8],
        mut tag: Option<[u8; 16]>,
    ) {
        self.start(nonce, aad);
        // SAFETY: a live handle, and slices with their lengths; a null input means "in place".
        unsafe {
            if let Some(mut tag) = tag.take_if(|_| self.1 == Mode::Siv) {
                check(gcry_cipher_ctl(self.0, CTL_SET_DECRYPTION_TAG, tag.as_mut_ptr(), tag.len()));
            }
            check(gcry_cipher_decrypt(self.0, data.as_mut_ptr(), data.len(), null(), 0));
            if let Some(tag) = tag {
                check(gcry_cipher_checktag(self.0, tag.as_ptr(), tag.len()));
            }
        }
    }
}

impl Drop for Cipher {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and is not used again.
        unsafe { gcry_cipher_close(self.0) }
    }
}
