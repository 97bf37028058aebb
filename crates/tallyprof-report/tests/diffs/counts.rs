//! Calls, and the other figures that are no times.

use crate::{json, pairs, picked, runs};
use tallyprof_profile::metrics::CALLS;

#[test]
fn exact_counts_that_differ_at_all_show_from_one_run() {
    let sides = pairs(1, |run, side, _| {
        run.calls("up", [1000, 1001][side])
            .calls("down", [80, 20][side])
            .calls("even", 7)
            .calls("huge", (1 << 60) + side as u64)
    });
    let rows = picked(&json(&sides), "name verdict change low high");
    assert_eq!(rows[..2], ["down changed -0.75 -0.75 -0.75", "up changed 0.001 0.001 0.001"]);
    assert!(rows[2].starts_with("huge changed 8.67"), "{rows:?}");
    assert_eq!(rows[3], "even same 0.0 0.0 0.0");
}

#[test]
fn counts_that_vary_between_runs_are_tested() {
    let sides = pairs(10, |run, side, index| {
        let (noise, side) = ((7 * index + 3 * side) as u64 % 5, side as u64);
        run.calls("grown", 1000 + 500 * side + noise)
            .calls("steady", 1000 + side + noise)
            .calls("wild", 1 + 50 * noise)
    });
    assert_eq!(picked(&json(&sides), "name verdict"), ["grown changed", "wild unsure", "steady same"]);
}

#[test]
fn counts_of_the_machine_are_not_exact_and_memory_has_a_direction() {
    let sides = |count| {
        pairs(count, |run, side, _| {
            run.metric("max_rss_bytes", [1 << 20, 2 << 20][side])
                .metric("faults", [100, 200][side])
                .metric("steady", 1)
        })
    };
    assert_eq!(picked(&json(&sides(1)), "verdict"), ["unsure"; 3]);
    assert_eq!(
        picked(&json(&sides(5)), "name verdict"),
        ["max_rss_bytes worse", "faults changed", "steady same"]
    );
}

#[test]
fn a_function_that_was_never_called_counts_as_0_only_where_calls_were_counted() {
    let counted = |name: &'static str| {
        runs(1, move |run, _| run.calls(name, if name == "gone" { 50 } else { 5 }).metric("wall_ns", 1))
    };
    let fields = "name verdict old/sum new/sum change only_in";
    let rows = picked(&json(&[counted("gone"), counted("fresh")]), fields);
    assert_eq!(rows[1..], ["gone changed 50 0 -1.0 old", "fresh changed 0 5 null new"]);
    let uncounted = runs(1, |run, _| run.time("other", 0).metric("wall_ns", 1));
    assert_eq!(picked(&json(&[uncounted, counted("fresh")]), fields)[1..], ["fresh unsure null 5 null null"]);
}

#[test]
fn a_function_that_was_listed_as_uncounted_stays_unknown() {
    let old = runs(1, |run, _| {
        let plain = run.function("plain");
        run.builder.measured_for(&CALLS, plain, false);
        run.calls("main", 1)
    });
    let new = runs(1, |run, _| run.calls("main", 1).calls("plain", 9));
    assert_eq!(picked(&json(&[old, new]), "name verdict old/sum"), ["plain unsure null", "main same 1"]);
}
