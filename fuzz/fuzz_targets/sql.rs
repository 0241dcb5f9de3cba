#![no_main]

libfuzzer_sys::fuzz_target!(init: skep_fuzz::sow("sql", skep_fuzz::sql::seeds), |input: &[u8]| {
    skep_fuzz::sql::run(input);
});

libfuzzer_sys::fuzz_mutator!(|input: &mut [u8], size: usize, max_size: usize, seed: u32| {
    match skep_fuzz::sql::mutate(&input[..size], seed.into())
        .filter(|mutant| mutant.len() <= max_size)
    {
        Some(mutant) => {
            input[..mutant.len()].copy_from_slice(mutant.as_bytes());
            mutant.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(input, size, max_size),
    }
});
