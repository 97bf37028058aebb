//! The figures, against programs that do a known amount.

use super::with_subject;
use crate::harness::{Folder, Outcome};

const MS: u64 = 1_000_000;
const MIB: u64 = 1 << 20;
/// 64 MiB.
const PAGES: u64 = 16_384;
/// More than starting a few small processes takes.
const STARTUP_FAULTS: u64 = 2000;

#[track_caller]
fn assert_faults(outcome: &Outcome, metric: &str, pages: u64) {
    let (least, most) = (outcome.figure(metric, "min"), outcome.figure(metric, "max"));
    assert!(pages <= least && most < pages + STARTUP_FAULTS, "{least} to {most} {metric}, for {pages} pages");
}

#[test]
fn faults_add_up_over_the_tree_and_memory_is_the_largest_process() {
    let script = format!("./subject touch {PAGES}; ./subject touch {PAGES}; true");
    let outcome = with_subject().stat_script("-r 3", &script);
    assert_faults(&outcome, "minor_faults", 2 * PAGES);
    assert!((60 * MIB..72 * MIB).contains(&outcome.figure("max_rss_bytes", "max")), "{}", outcome.stderr);
}

#[test]
fn a_large_run_does_not_raise_the_next_ones_peak() {
    let script = format!("[ $n = 2 ] || ./subject touch {PAGES}");
    let outcome = with_subject().stat_script("-r 2", &script);
    assert!(outcome.figure("max_rss_bytes", "min") < 16 * MIB, "{}", outcome.stderr);
    assert!(outcome.figure("max_rss_bytes", "max") > 60 * MIB, "{}", outcome.stderr);
}

#[test]
fn a_process_that_nobody_waits_for_is_counted_and_reaped() {
    let outcome = with_subject().stat(&format!("--format json -r 2 ./subject orphan {PAGES}"));
    assert_eq!(outcome.status, Some(0));
    assert_faults(&outcome, "minor_faults", PAGES);
}

#[test]
fn a_process_that_outlives_its_run_is_named_and_not_charged_to_the_next() {
    let folder = with_subject();
    let late = format!("read go < gate; exec ./subject touch {PAGES}");
    let second = "echo > gate; while kill -0 $(cat late) 2> /dev/null; do ./subject nap 100; done";
    let script = format!("if [ $n = 1 ]; then mkfifo gate; ({late}) & echo $! > late; else {second}; fi");
    let outcome = folder.stat_script("-r 2", &script);
    outcome.says(0, "in 1 of 2 runs: the program left processes running");
    assert!(outcome.figure("minor_faults", "max") < PAGES, "{}", outcome.stderr);
}

#[test]
fn cpu_time_and_waiting_are_told_apart() {
    let folder = with_subject();
    let cpu_ns = |outcome: &Outcome| outcome.figure("user_ns", "sum") + outcome.figure("system_ns", "sum");
    let busy = folder.stat_script("", "./subject burn 100; ./subject burn 100");
    assert!(cpu_ns(&busy) >= 199 * MS, "{}", busy.stderr);

    let idle = folder.stat("--format json ./subject nap 100");
    assert!(idle.figure("wall_ns", "sum") >= 200 * MS, "{}", idle.stderr);
    assert!(cpu_ns(&idle) < idle.figure("wall_ns", "sum"), "{}", idle.stderr);
    assert!((50..200).contains(&idle.figure("voluntary_switches", "sum")), "{}", idle.stderr);
}

#[test]
fn warm_up_and_preparation_are_not_measured() {
    let options = format!("-r 2 --warmup 1 --prepare './subject touch {PAGES}; printf p >> order'");
    let folder = with_subject();
    let outcome =
        folder.stat_script(&options, &format!("printf r >> order; [ $n -gt 1 ] || ./subject touch {PAGES}"));
    assert_eq!((folder.read("order").as_str(), outcome.figure("wall_ns", "n")), ("prprpr", 2));
    assert_faults(&outcome, "minor_faults", 0);
}

#[test]
#[ignore = "needs perf_event_open"]
fn an_event_is_counted_in_every_child() {
    let folder = with_subject();
    let outcome =
        folder.stat_script("-r 2 -e faults:u -e page-faults:u", &format!("./subject touch {PAGES}; true"));
    assert_faults(&outcome, "page-faults:u", PAGES);
}

#[test]
fn a_hardware_event_is_never_zero() {
    let row = Folder::new().stat("--format json -e instructions:u true").row("instructions:u");
    match row["status"].as_str() {
        Some("measured") => assert!(row["value"]["min"].as_u64().unwrap() > 1000, "{row}"),
        status => assert!(matches!(status, Some("not supported" | "not counted")) && row["value"].is_null()),
    }
}

#[test]
fn without_perf_event_open_the_rest_still_works() {
    let folder = with_subject();
    folder.run(r#"cc "$TESTS/programs/deny_perf.c" -o deny_perf"#);
    let stat = "./deny_perf tallyprof stat -r 2 -e cycles,cs";
    let outcome = folder.outcome(&format!("{stat} --format json ./subject touch {PAGES}"));
    for event in ["cycles", "context-switches"] {
        assert!(outcome.row(event)["value"].is_null() && outcome.row(event)["status"] == "not supported");
    }
    assert_faults(&outcome, "minor_faults", PAGES);
    folder
        .outcome(&format!("{stat} true"))
        .says(0, "not supported")
        .says(0, "perf_event_open is not available");
}
