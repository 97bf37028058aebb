//! perf.data files that were put together by hand, also with events that this machine may lack.

use super::by_hand::{
    CACHE_MISSES, CPU_CLOCK, CYCLES, FIB, HEAVY, LEAF, MAIN, perf_data, perf_record, perf_sample, words,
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
fn other_events_are_metrics_of_their_own() {
    let folder = Folder::of_case(FIXED_CASE);
    folder.write("misses", perf_data(CACHE_MISSES, PATH, true, &samples()));
    let report = folder.report("misses --exe prog --view functions");
    let (fib, leaf) = (report.row("function", "fib"), report.row("function", "leaf"));
    assert_eq!([&fib["self_perf_cache_misses"]["sum"], &leaf["total_perf_cache_misses"]["sum"]], [400, 100]);
    assert!(fib["self_ns"].is_null(), "{fib}");
}

#[test]
fn compressed_records_are_refused() {
    let folder = Folder::with(&[("packed", &perf_data(CPU_CLOCK, PATH, false, &[perf_record(81, &[0; 8])]))]);
    folder.says("tallyprof report packed", 1, "without -z");
}

/// Until 3.12 the header pointed to a table of 72 bytes for each event: its number and its name.
#[test]
fn a_file_of_an_old_perf_is_read_as_a_new_one_is() {
    let (folder, mut file) = (Folder::of_case(FIXED_CASE), perf_data(CPU_CLOCK, PATH, false, &samples()));
    folder.write("new", &file);
    let table = words(&[file.len() as u64, 72]);
    file[56..72].copy_from_slice(&table);
    file.extend([&[0; 8][..], b"cpu-clock", &[0; 55]].concat());
    folder.write("old", &file);
    assert_eq!(folder.functions("old --exe prog"), folder.functions("new --exe prog"));
    assert_eq!(folder.functions("old --exe prog")["main"].total_ns, Some(400));
}

#[test]
fn samples_of_idle_processors_are_counted_apart() {
    let (folder, mut idle) = (Folder::of_case(FIXED_CASE), perf_sample(0, 500, &[FIB]));
    idle[16..20].fill(0);
    folder.write("file", perf_data(CPU_CLOCK, PATH, false, &[samples().concat(), idle]));
    let account = folder.report("file --exe prog --view recorder");
    assert_eq!(["samples", "idle_samples"].map(|name| &account.row("name", name)["value"]), [2, 1]);
    assert!(account.warnings().contains("idle processors are left out"), "{account}");
}

#[test]
fn deferred_chains_complete_the_samples_that_have_their_cookie() {
    let (user_deferred, this_thread) = (640_u64.wrapping_neg(), 7 | 7 << 32);
    let sample =
        |period, cookie| perf_record(9, &words(&[FIB + 20, this_thread, period, 2, user_deferred, cookie]));
    let chain = |cookie| perf_record(22, &words(&[cookie, 3, FIB + 20, HEAVY + 20, MAIN + 20, this_thread]));
    let mut file = perf_data(
        CPU_CLOCK,
        PATH,
        false,
        &[sample(1, 5), sample(20, 6), sample(300, 6), chain(6), sample(4000, 8)],
    );
    // Every record now ends with its thread, and the mapping's path with the eight bytes after it.
    let (sample_id_all, mapping) = (104 + 40 + 2, 184);
    file[sample_id_all] |= 4;
    let end = mapping + usize::from(file[mapping + 6]);
    file.splice(end..end, words(&[this_thread]));
    file[mapping + 6] += 8;
    let data_bytes = words(&[(file.len() - mapping) as u64]);
    file[48..56].copy_from_slice(&data_bytes);
    let folder = Folder::of_case(FIXED_CASE);
    folder.write("file", file);
    let stacks = folder.run("tallyprof export file --exe prog --to folded | sort");
    assert_eq!(Vec::from_iter(stacks.lines()), ["[truncated];fib 4001", "main;heavy;fib 320"]);
}

#[test]
fn a_file_that_is_refused_is_told_what_it_is() {
    let folder = Folder::of_case(FIXED_CASE);
    folder.write("recording.jfr", b"FLR\0\0\x02\0\x01");
    folder.write("massif.out", "desc: (none)\ncmd: ./prog\ntime_unit: i\n");
    folder.write("v8.cpuprofile", r#"{"nodes":[{"id":1,"callFrame":{"functionName":"(root)"}}]}"#);
    for (file, words) in [
        ("prog", "it is a program"),
        ("recording.jfr", "Flight Recorder"),
        ("massif.out", "massif"),
        ("v8.cpuprofile", "profile of V8"),
    ] {
        folder.says(&format!("tallyprof report {file}"), 1, words);
    }
}
