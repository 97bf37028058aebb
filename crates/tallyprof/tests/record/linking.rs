//! Static programs and those of musl get all that others get.

use super::calls::C_CALLS;
use super::shares;
use crate::harness::{ALL_DENIED, Folder, PERF_DENIED, Recording, Report, UNPRIVILEGED, USUAL};

const STEPS: u64 = 46_000;
/// `.ci/sysroot` makes it.
const RUSTC_FOR_MUSL: &str = concat!(
    "'",
    env!("CARGO_MANIFEST_DIR"),
    "/../../target/sysroot/rustc' --target x86_64-unknown-linux-musl"
);

fn linked(cc: &str) -> Folder {
    Folder::build(&format!("tallyprof header > tallyprof.h; {cc} -O2 -g -pthread linked.c -o prog"))
}

fn sum(folder: &Folder, view: &str, function: &str, field: &str) -> Option<u64> {
    folder.view(view).row("function", function)[field]["sum"].as_u64()
}

#[track_caller]
fn assert_whole_stacks(recording: &Recording) {
    let [all, truncated] = ["samples", "samples_truncated"].map(|it| recording.statistic(it).unwrap());
    assert!(all > 0 && truncated <= 1 + all / 100, "{truncated} of {all} in {recording}");
}

fn assert_counts(cc: &str) {
    let folder = linked(cc);
    let alone = folder.exits("./prog", 7).stdout;
    for setup in [UNPRIVILEGED, PERF_DENIED] {
        let record = |options: &str| {
            let recording = folder.record_ending(setup, &format!("{options} ./prog"), 7);
            assert_eq!(recording.stdout, alone, "{recording}");
            assert_eq!(folder.figure("phases", "part", "span_ns/n"), Some(4), "{recording}");
            recording
        };
        record("")
            .assert_times(|it| (it.ms("_start", "self_wait_ns") > 0.0).then(|| "the start waits".to_owned()));
        record("--calls").assert_calls(&[("step", STEPS), ("main", 3), ("works", 42)]);

        record("--instructions --heap");
        let instructions = sum(&folder, "functions", "step", "self_instructions").unwrap();
        assert!((2..=5).any(|each| instructions == each * STEPS), "{instructions}");
        let heap =
            ["allocations", "allocated_bytes", "leaked_bytes"].map(|it| sum(&folder, "heap", "keeps", it));
        assert_eq!(heap, [3, 300, 300].map(Some));

        record("--accesses");
        let accesses = ["reads/sum", "writes/sum"].map(|it| folder.figure("objects", "table", it));
        assert_eq!(accesses, [STEPS + 1, STEPS].map(Some));
    }

    folder.run(&format!(
        "{cc} -O2 counts.c -o counts; {cc} -pthread threads.c -o threads; {cc} endings.c -o ends"
    ));
    let recording = folder.record(PERF_DENIED, "--calls ./counts");
    C_CALLS
        .iter()
        .for_each(|&(name, calls)| assert_eq!(recording.calls_with_clones(name), Some(calls), "{name}"));
    let recording = folder.record(PERF_DENIED, "--calls ./threads");
    recording.assert_calls(&[("tick", 20_000_000), ("work", 2)]);
    recording.assert_total_ms(&[("work", 1000)]);
    assert_whole_stacks(&recording);
    folder.record_ending(PERF_DENIED, "--calls ./ends kill", 137).assert_calls(&[("work", 1)]);
}

fn assert_shares(cc: &str) {
    shares::assert_right_shares_of(cc, &["sleeps", "threads", "processes"], &[UNPRIVILEGED, PERF_DENIED]);
}

fn assert_rust(rustc: &str) {
    let folder = Folder::build(&format!("{rustc} --edition 2024 -Copt-level=0 primes.rs -o prog"));
    for setup in [UNPRIVILEGED, PERF_DENIED] {
        for options in ["--calls", "--instructions --heap"] {
            let recording = folder.record(setup, &format!("{options} ./prog"));
            assert_eq!(recording.stdout, "17984 5\n");
            recording.assert_calls(&[("primes::is_prime", 199_998), ("primes::give_up", 5)]);
        }
        let recording = folder.record(setup, "-F 5000 ./prog");
        let [inner, outer] = ["primes::is_prime", "primes::main"].map(|it| recording.ms(it, "total_ns"));
        assert!(inner > 0.0 && inner > 0.8 * outer && inner <= outer, "{inner} of {outer} in {recording}");
        assert_whole_stacks(&recording);
    }
}

#[test]
fn static_glibc_counts() {
    assert_counts("cc -static");
}

#[test]
fn position_independent_static_glibc_counts() {
    assert_counts("cc -static-pie");
}

#[test]
#[ignore = "needs musl-gcc"]
fn static_musl_counts() {
    assert_counts("musl-gcc -static");
}

#[test]
#[ignore = "needs musl-gcc"]
fn dynamic_musl_counts() {
    assert_counts("musl-gcc");
}

#[test]
fn static_glibc_shares() {
    assert_shares("cc -static");
}

#[test]
#[ignore = "needs musl-gcc"]
fn static_musl_shares() {
    assert_shares("musl-gcc -static");
}

#[test]
#[ignore = "needs musl-gcc"]
fn dynamic_musl_shares() {
    assert_shares("musl-gcc");
}

#[test]
fn static_glibc_rust() {
    assert_rust("rustc -Ctarget-feature=+crt-static");
}

#[test]
#[ignore = "needs Rust's standard library for musl"]
fn static_musl_rust() {
    assert_rust(RUSTC_FOR_MUSL);
}

#[test]
#[ignore = "needs musl-gcc, and Rust's standard library for musl"]
fn dynamic_musl_rust() {
    assert_rust(&format!("{RUSTC_FOR_MUSL} -Ctarget-feature=-crt-static -Clinker=musl-gcc"));
}

#[test]
#[ignore = "needs g++"]
fn exceptions_in_a_static_program() {
    let folder = Folder::build("g++ -O2 -static -fno-devirtualize shapes.cpp -o prog");
    for options in ["--calls", "--instructions", "--heap --calls", "--accesses"] {
        let recording = folder.record(PERF_DENIED, &format!("{options} ./prog"));
        assert_eq!(
            (recording.stdout.as_str(), recording.calls_with_clones("fail(int)")),
            ("4000 10 40\n", Some(40))
        );
    }
}

fn assert_stripped(cc: &str) {
    let folder = linked(&format!("{cc} -s"));
    let alone = folder.exits("./prog", 7).stdout;
    for options in ["--calls", "--instructions", "--accesses"] {
        let recording = folder.record_ending(PERF_DENIED, &format!("{options} ./prog"), 7);
        assert_eq!(recording.stdout, alone, "{recording}");
        assert!(recording.functions().any(|row| row["calls"]["sum"] == STEPS), "{recording}");
    }
}

#[test]
fn a_stripped_static_program_is_counted() {
    assert_stripped("cc -static");
}

#[test]
#[ignore = "needs musl-gcc"]
fn a_stripped_static_musl_program_is_counted() {
    assert_stripped("musl-gcc -static");
}

#[test]
#[ignore = "needs musl-gcc"]
fn musls_libraries_are_counted_as_they_are_loaded() {
    let folder = Folder::build(
        "musl-gcc -shared -fPIC shared_lib.c -o libshared.so
         musl-gcc shared_main.c ./libshared.so -o linked; musl-gcc shared_main.c -DDLOPEN -o loading",
    );
    for program in ["./linked", "./loading"] {
        let recording = folder.record(PERF_DENIED, &format!("--calls {program}"));
        recording.assert_calls(&[("in_library", 5), ("callback", 5), ("local", 1)]);
    }
}

#[test]
#[ignore = "needs gfortran"]
fn a_result_of_fortrans_library_leaks_and_its_buffers_do_not() {
    for flags in ["", "-static"] {
        let folder = Folder::new();
        folder.write("a.f90", "real(8), allocatable :: a(:, :)\nallocate (a(300, 300))\na = 1\na = matmul(a, a)\nprint *, sum(a)\nend\n");
        folder.run(&format!("gfortran -O2 -g {flags} a.f90 -o prog"));
        folder.record(USUAL, "--heap ./prog");
        assert_eq!(folder.figure("runs", "leaked_bytes", "value/sum"), Some(720_000), "{flags}");
    }
}

#[test]
fn what_a_static_c_library_keeps_is_no_leak() {
    let folder = Folder::build("cc -static only_main.c -o prog");
    folder.record_script("LD_LIBRARY_PATH=/usr/lib:/lib tallyprof record --heap ./prog", false);
    assert_eq!(folder.figure("runs", "leaked_bytes", "value/sum"), Some(0));
}

#[test]
fn a_static_child_of_a_dynamic_program_is_counted() {
    let recording = linked("cc -static").record_ending(PERF_DENIED, "--calls sh -c './prog; ./prog'", 7);
    recording.assert_calls(&[("step", 2 * STEPS)]);
}

#[test]
fn without_ptrace_a_static_program_runs_and_is_explained() {
    let folder = Folder::build("cc -static only_main.c -o prog");
    let recording = folder.record(ALL_DENIED, "./prog");
    recording.assert_warns("ptrace is denied");
    assert!(recording.functions().all(|function| function["self_ns"].is_null()), "{recording}");
    assert_eq!(recording.statistic("samples"), None);
    assert!(folder.figure("runs", "user_ns", "value/sum") > Some(200_000_000));
    assert!(folder.record(USUAL, "./prog").statistic("samples") > Some(0));
}
