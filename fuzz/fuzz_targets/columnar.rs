#![no_main]

libfuzzer_sys::fuzz_target!(init: skep_fuzz::sow("columnar", skep_fuzz::columnar::seeds), |input: &[u8]| {
    skep_fuzz::columnar::run(input);
});
