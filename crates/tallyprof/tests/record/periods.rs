//! `--every` and `--duration`, for a command that `record` starts.

use super::FOR_CHORES;
use crate::harness::{Folder, Recording, Report, Setup, USUAL, samplers};

const MERGE: &str = "tallyprof merge profile.*.tally -o profile.tally";

fn service(compiler: &str) -> Folder {
    Folder::build(&format!("{FOR_CHORES}; {compiler} -g -pthread service.c -o prog"))
}

/// Returns all periods merged, and the number of batches.
#[track_caller]
fn record_periods(folder: &Folder, setup: Setup, options: &str) -> (Recording, u64) {
    let record =
        format!("tallyprof record {} {options} --every 40ms ./prog 'profile.*-000012.tally'", setup.options);
    let recording = folder.record_script(&format!("rm -f profile.*; {record}; {MERGE}"), setup.unprivileged);
    let files: u64 = folder.run("ls profile.*.tally | wc -l").trim().parse().unwrap();
    assert!(files > 12 && recording.summary["runs"] == files, "{recording}");
    assert!(
        !["incomplete", "wrote over", "ended inside"].iter().any(|it| recording.stderr.contains(it)),
        "{recording}"
    );
    let batches = recording.stdout.trim().parse().unwrap();
    (recording, batches)
}

#[track_caller]
fn assert_whole(folder: &Folder, recording: &Recording, batches: u64) {
    recording.assert_calls(&[("main", 1), ("request", 400 * batches), ("fill", 800 * batches)]);
    assert!(
        recording.function("request").unwrap()["calls"]["max"].as_u64() < Some(400 * batches),
        "{recording}"
    );
    let expected = [
        ("phases", "batch", "span_ns/n", batches),
        ("phases", "batch/request", "workers/sum", 3 * batches),
        ("phases", "request", "span_ns/n", 100 * batches),
        ("counters", "bytes", "value/sum", 300 * batches),
        ("counters", "batch/bytes", "value/sum", 900 * batches),
        ("counters", "batch/bytes", "per_cycle/n", batches),
        ("counters", "batch/bytes", "per_cycle/min", 900),
    ];
    for (view, name, field, value) in expected {
        assert_eq!(folder.figure(view, name, field), Some(value), "{name} {field} in {recording}");
    }
}

#[test]
fn calls_phases_and_counters_add_up_to_the_whole() {
    for (compiler, options) in [("cc -pg", ""), ("cc", "--calls")] {
        let folder = service(compiler);
        for setup in samplers() {
            let (recording, batches) = record_periods(&folder, setup, options);
            assert_whole(&folder, &recording, batches);
        }
    }
}

#[test]
fn accesses_add_up_while_blocks_change_their_owner() {
    let folder = service("tallyprof instrument cc");
    let (recording, batches) = record_periods(&folder, USUAL, "");
    for site in ["from_here", "from_there"] {
        let figures = ["writes/sum", "allocations/sum", "writes/max"]
            .map(|field| folder.figure("objects", site, field));
        assert_eq!(figures[..2], [Some(8 * 400 * batches), Some(400 * batches)], "{site} in {recording}");
        assert!(figures[2] < figures[0], "{recording}");
    }
    let total = |view: &str, field: &str| -> u64 {
        folder.view(view).rows().iter().filter_map(|row| row.pointer(field)?.as_u64()).sum()
    };
    assert_eq!(total("memory", "/writes"), total("objects", "/writes/sum"));
}

#[test]
fn time_adds_up_to_the_whole() {
    let folder = Folder::build("cc uneven.c -o prog");
    for setup in samplers() {
        let record =
            format!("tallyprof record {} --every 100ms sh -c './prog; exit 3' || echo $?", setup.options);
        let recording =
            folder.record_script(&format!("rm -f profile.*; {record}; {MERGE}"), setup.unprivileged);
        assert_eq!(recording.stdout, "3\n");
        recording.assert_total_ms(&[("costly", 500)]);
        recording.assert_warns("the program exited with status 3");
        let [cpu_ms, most_ms] = ["sum", "max"]
            .map(|it| folder.figure("runs", "user_ns", &format!("value/{it}")).unwrap() / 1_000_000);
        assert!((400..800).contains(&cpu_ms) && most_ms < cpu_ms, "{cpu_ms} ms in {recording}");
    }
}

#[test]
fn a_program_that_is_left_running_goes_on_unharmed() {
    let builds = [("cc -pg", "--sampler timer"), ("cc", "--calls"), ("tallyprof instrument cc", "--calls")];
    for (compiler, options) in builds {
        let folder = service(compiler);
        let script =
            format!("tallyprof record {options} --duration 1s ./prog stop then; echo left; touch stop");
        let recording = folder.record_script(&script, false);
        assert_eq!(recording.stdout, "left\nchild\nsurvived\n", "{recording}");
        assert!(
            recording.stderr.contains("runs on as process") && !recording.stderr.contains("ld.so"),
            "{recording}"
        );
        assert!(
            !["still running", "a thread ended", "wrote over"].iter().any(|it| recording.stderr.contains(it)),
            "{recording}"
        );
        assert!(folder.figure("runs", "wall_ns", "value/sum") >= Some(1_000_000_000));
        assert!(recording.calls("request").is_some() && !folder.path("gmon.out").exists(), "{recording}");
    }
}

#[test]
#[ignore = "needs glibc 2.35 and gcc 12"]
fn a_program_that_is_left_running_still_unwinds_through_trampolines() {
    let folder = Folder::build(
        "echo 'int access(const char *, int); __attribute__((constructor)) static void late(void) \
         { while (access(\"stop\", 0)) { } }' > late.c; cc backtraces.c entries.s late.c -o prog",
    );
    assert_eq!(folder.run("tallyprof record --calls --duration 1s ./prog; touch stop"), "0\n");
}

#[test]
fn a_program_that_ends_first_gives_its_status() {
    Folder::build("")
        .record_ending(USUAL, "--duration 1h sh -c 'exit 4'", 4)
        .assert_warns("exited with status 4");
}

#[test]
fn a_period_that_cannot_be_written_goes_into_the_next_file() {
    let folder = service("cc -pg");
    let script = "mkdir out
        (until grep -q wrote log; do sleep 0.02; done; mv out away
         until grep -q 'period is kept' log; do sleep 0.02; done; mv away out; touch stop) 2> /dev/null &
        tallyprof record --every 40ms -o out/p.tally ./prog stop 2> log
        tallyprof merge out -o profile.tally";
    let recording = folder.record_script(script, false);
    assert_whole(&folder, &recording, recording.stdout.trim().parse().unwrap());
}

#[test]
fn the_recorder_does_not_grow_with_the_periods() {
    let folder = service("tallyprof instrument cc");
    let size = "grep RssAnon /proc/$!/status | tr -cd '0-9\\n'";
    let at = |period: &str| {
        format!(
            "until ls profile.*-000{period}.tally > /dev/null 2>&1; do kill -0 $!; sleep 0.05; done; {size}"
        )
    };
    let record = "tallyprof record --calls --sampler timer --every 10ms ./prog stop > /dev/null &";
    let sizes = folder.run(&format!("{record} {}; {}; touch stop; wait", at("050"), at("300")));
    let [early, late]: [u64; 2] =
        Vec::from_iter(sizes.lines().map(|kib| kib.parse().unwrap())).try_into().unwrap();
    assert!(late < early + 8192, "{early} KiB, and then {late}");
}

#[test]
fn mistakes_are_found_before_anything_runs() {
    let folder = Folder::build("");
    for (arguments, message) in [
        ("--every 1ms", "at least 10ms"),
        ("--duration 0", "give a time above 0"),
        ("--every 1s -o .", "adds to the name of a file"),
        ("--every 1s -o /dev/null/missing/p.tally", "cannot make the folder /dev/null/missing"),
        ("--every 1s -r 2", "cannot be used with"),
        ("--duration 1s --emulate", "cannot be used with"),
    ] {
        let said = folder.run(&format!("tallyprof record {arguments} touch ran 2>&1 || echo $?"));
        assert!(said.contains(message) && said.ends_with("125\n") && !folder.path("ran").exists(), "{said}");
    }
}
