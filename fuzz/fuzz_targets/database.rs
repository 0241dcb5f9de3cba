#![no_main]

libfuzzer_sys::fuzz_target!(init: skep_fuzz::sow("database", skep_fuzz::database::seeds), |input: &[u8]| {
    skep_fuzz::database::run(input);
});
