#![no_main]

libfuzzer_sys::fuzz_target!(init: skep_fuzz::sow("chunk", skep_fuzz::chunk::seeds), |input: &[u8]| {
    skep_fuzz::chunk::run(input);
});
