#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| tallyprof_fuzz::in_time(tallyprof_fuzz::pprof, input));
libfuzzer_sys::fuzz_mutator!(|buffer: &mut [u8], size: usize, most: usize, seed: u32| {
    tallyprof_fuzz::mutate_message(buffer, size, most, seed)
});
