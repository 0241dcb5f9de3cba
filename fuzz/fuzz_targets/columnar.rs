#![no_main]

fn prepare() {
    // libFuzzer's hook would abort at the panics in other crates' decoders that skep turns into errors.
    // One that reaches the fuzzer still aborts.
    drop(std::panic::take_hook());
    skep_fuzz::sow("columnar", skep_fuzz::columnar::seeds);
}

libfuzzer_sys::fuzz_target!(init: prepare(), |input: &[u8]| {
    skep_fuzz::columnar::run(input);
});
