//! The bytes that Password Safe may have made of a passphrase.

use bestiary_base::buffer::Buffer;
use encoding_rs::{self as pages, EncoderResult, Encoding};

/// Older versions on Windows hashed the passphrase in the system's code page, which the database does
/// not name. These are all that Windows has for that, the commonest first.
const CODE_PAGES: [&Encoding; 14] = [
    pages::WINDOWS_1252,
    pages::WINDOWS_1250,
    pages::WINDOWS_1251,
    pages::WINDOWS_1253,
    pages::WINDOWS_1254,
    pages::WINDOWS_1255,
    pages::WINDOWS_1256,
    pages::WINDOWS_1257,
    pages::WINDOWS_1258,
    pages::WINDOWS_874,
    pages::SHIFT_JIS,
    pages::GBK,
    pages::EUC_KR,
    pages::BIG5,
];

/// The bytes as they were given, and then each other spelling, with the name of its code page.
pub(super) fn spellings(given: &[u8]) -> Vec<(Option<&'static str>, Buffer)> {
    let mut all = vec![(None, Buffer::from(given))];
    let Ok(text) = str::from_utf8(given) else { return all };
    for page in CODE_PAGES {
        // No character is longer than in UTF-8, but an encoder wants room to spare.
        let mut bytes = Buffer::zeros(given.len() + 8);
        let (result, _, len) =
            page.new_encoder().encode_from_utf8_without_replacement(text, &mut bytes, true);
        bytes.resize(len);
        if result == EncoderResult::InputEmpty && all.iter().all(|(_, other)| **other != *bytes) {
            all.push((Some(page.name()), bytes));
        }
    }
    all
}
