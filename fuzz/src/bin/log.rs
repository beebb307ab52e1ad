//! Hands libFuzzer's inputs to [`bestiary_fuzz::log`].
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    bestiary_fuzz::log(input);
});
