//! Hands libFuzzer's inputs to [`bestiary_fuzz::folder`].
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    bestiary_fuzz::folder(input);
});
