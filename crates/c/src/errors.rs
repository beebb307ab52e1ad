//! Turning errors and panics into a code and a message.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

use bestiary::{ErrorKind, Result};

/// Success. Every other code is negative.
pub const BESTIARY_OK: c_int = 0;
/// The data is damaged, cut short, forged or of another version. SUPERCOP has the same code for that.
pub const BESTIARY_ERROR_DAMAGED: c_int = -1;
/// An argument cannot be used: a null pointer, a wrong length, or too little room for the output.
pub const BESTIARY_ERROR_ARGUMENT: c_int = -2;
/// No credential opens the file, or the context is not its own.
pub const BESTIARY_ERROR_WRONG_KEY: c_int = -3;
/// Reading or writing failed.
pub const BESTIARY_ERROR_IO: c_int = -4;
/// Going on would pass a limit.
pub const BESTIARY_ERROR_LIMIT: c_int = -5;
/// Another reader or writer holds the file.
pub const BESTIARY_ERROR_LOCKED: c_int = -6;
/// A fault in the library itself.
pub const BESTIARY_ERROR_INTERNAL: c_int = -7;
/// Only an age identity opens the file, and a stranger may have made it. See `bestiary_trust_file`.
pub const BESTIARY_ERROR_UNTRUSTED: c_int = -8;

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
}

/// Why this thread's last failed call failed. The text is valid until its next failure.
#[unsafe(no_mangle)]
pub extern "C" fn bestiary_error_message() -> *const c_char {
    MESSAGE.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Runs the body of an exported function.
pub fn guarded(work: impl FnOnce() -> Result<()>) -> c_int {
    let (code, message) = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(())) => return BESTIARY_OK,
        Ok(Err(error)) => (code_of(error.kind()), error.to_string()),
        Err(_) => (BESTIARY_ERROR_INTERNAL, "the library panicked, which is a bug".into()),
    };
    // A thread that is ending may have lost its message already.
    _ = MESSAGE.try_with(|last| last.replace(CString::new(message).unwrap_or_default()));
    code
}

fn code_of(kind: ErrorKind) -> c_int {
    match kind {
        ErrorKind::InvalidInput => BESTIARY_ERROR_ARGUMENT,
        ErrorKind::WrongKey => BESTIARY_ERROR_WRONG_KEY,
        ErrorKind::Io => BESTIARY_ERROR_IO,
        ErrorKind::Limit => BESTIARY_ERROR_LIMIT,
        ErrorKind::Locked => BESTIARY_ERROR_LOCKED,
        ErrorKind::Untrusted => BESTIARY_ERROR_UNTRUSTED,
        _ => BESTIARY_ERROR_DAMAGED,
    }
}

#[test]
fn a_panic_becomes_a_code() {
    assert_eq!(guarded(|| panic!("on purpose")), BESTIARY_ERROR_INTERNAL);
    MESSAGE.with_borrow(|message| assert!(message.to_str().unwrap().contains("a bug")));
}
