#![no_main]

libfuzzer_sys::fuzz_target!(init: skep_fuzz::sow("request", skep_fuzz::request::seeds), |input: &[u8]| {
    skep_fuzz::request::run(input);
});
