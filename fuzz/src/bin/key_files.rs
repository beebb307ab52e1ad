//! Hands libFuzzer's inputs to [`bestiary_fuzz::key_files`].
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    bestiary_fuzz::key_files(input);
});
