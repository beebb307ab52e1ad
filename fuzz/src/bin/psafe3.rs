//! Hands libFuzzer's inputs to [`bestiary_fuzz::psafe3`].
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    bestiary_fuzz::psafe3(input);
});
