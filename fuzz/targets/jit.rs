#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| tallyprof_fuzz::in_time(tallyprof_fuzz::jit, input));
