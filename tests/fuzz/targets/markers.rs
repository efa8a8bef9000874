#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| dp_fuzz::markers(input));
