//! perf.data files that were put together by hand, also with events that this machine may lack.

use super::by_hand::{
    CACHE_MISSES, CPU_CLOCK, CYCLES, FIB, HEAVY, LEAF, MAIN, perf_data, perf_record, perf_sample,
};
use super::support::{FIXED_CASE, gzipped};
use crate::harness::{Folder, Report};

const PATH: &str = "/elsewhere/prog";

/// The second returns to the first byte of `heavy`, so its call is the last instruction of `leaf`.
pub fn samples() -> Vec<Vec<u8>> {
    vec![perf_sample(7, 300, &[FIB + 20, FIB + 30, MAIN + 20]), perf_sample(8, 100, &[FIB, HEAVY, MAIN + 20])]
}

#[test]
fn chains_are_named_in_files_and_pipes() {
    let folder = Folder::of_case(FIXED_CASE);
    folder.write("file", perf_data(CPU_CLOCK, PATH, false, &samples()));
    folder.write("pipe", gzipped(&perf_data(CPU_CLOCK, PATH, true, &samples())));
    let rows = folder.functions("file --exe prog");
    let totals: Vec<_> = rows.iter().map(|(name, row)| (&**name, row.total_ns.unwrap())).collect();
    assert_eq!(totals, [("fib", 400), ("leaf", 100), ("main", 400)]);
    assert_eq!(folder.functions("- --exe prog < pipe"), rows);
    assert_eq!(folder.report("file --exe prog --view threads")["rows"][0]["self_ns"]["n"], 2);
    folder.says("tallyprof report file", 0, "/elsewhere/prog cannot be read");
}

#[test]
fn the_kernel_is_named_as_in_a_recording() {
    let folder = Folder::of_case(FIXED_CASE);
    let (mut in_kernel, mode_at, kernel_mode) = (perf_sample(7, 300, &[FIB + 20, MAIN + 20]), 4, 1);
    in_kernel[mode_at] = kernel_mode;
    folder.write("file", perf_data(CPU_CLOCK, PATH, false, &[in_kernel]));
    let rows = folder.functions("file --exe prog");
    let times = ["[kernel]", "fib"].map(|name| (rows[name].self_ns, rows[name].total_ns));
    assert_eq!(times, [(Some(300), Some(300)), (Some(0), Some(300))]);
}

#[test]
fn cycles_share_out_the_time_that_the_frequency_tells() {
    let folder = Folder::of_case(FIXED_CASE);
    let samples = [perf_sample(7, 3000, &[FIB]), perf_sample(7, 1000, &[LEAF])];
    folder.write("cycles", perf_data(CYCLES, PATH, false, &samples));
    let rows = folder.functions("cycles --exe prog");
    assert_eq!((rows["fib"].self_ns, rows["leaf"].self_ns), (Some(1_500_000), Some(500_000)));
    folder.says("tallyprof report cycles --exe prog", 0, "times are estimated");
}

#[test]
fn samples_without_stacks_give_no_total_time() {
    let folder = Folder::of_case(FIXED_CASE);
    let sample = |address: u64, period: u64| {
        perf_record(9, &[address, 7 | 7 << 32, period].map(u64::to_le_bytes).concat())
    };
    let mut file = perf_data(CPU_CLOCK, PATH, false, &[sample(FIB, 300), sample(MAIN, 100)]);
    let (sample_type_at, call_chain) = (104 + 24, 32);
    file[sample_type_at] &= !call_chain;
    folder.write("flat", &file);
    folder.run("tallyprof merge flat --exe prog -o flat.tally");
    let rows = folder.functions("flat.tally");
    let times = ["fib", "main"].map(|name| (rows[name].self_ns, rows[name].total_ns));
    assert_eq!(times, [(Some(300), None), (Some(100), None)]);
    assert!(
        folder
            .run("tallyprof report flat.tally --view lines --function fib")
            .contains("300 ns (75.0%), total -")
    );
    let diff = folder.json("tallyprof diff flat.tally flat.tally");
    assert!(diff.rows().iter().any(|row| row["name"] == "fib"));
}

#[test]
fn what_cannot_be_read_as_time_is_refused() {
    let folder = Folder::with(&[
        ("misses", &perf_data(CACHE_MISSES, PATH, false, &samples())),
        ("packed", &perf_data(CPU_CLOCK, PATH, false, &[perf_record(81, &[0; 8])])),
    ]);
    folder.says("tallyprof report misses", 1, "CacheMisses");
    folder.says("tallyprof report packed", 1, "without -z");
}
