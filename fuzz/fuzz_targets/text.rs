#![no_main]

libfuzzer_sys::fuzz_target!(init: skep_fuzz::sow("text", skep_fuzz::text::seeds), |input: &[u8]| {
    skep_fuzz::text::run(input);
});
