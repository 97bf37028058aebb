//! What fails a check, and what does not.

use tallyprof_profile::Figures;
use tallyprof_report::Diff;

use crate::{assert_warns, failing_on, json_with, pairs, picked};

fn regression([old, new]: &[Figures; 2], metrics: &[&str], threshold: f64) -> Option<String> {
    Diff::new(old, new, &failing_on(metrics, threshold)).unwrap().regression()
}

#[test]
fn the_whole_interval_has_to_be_above_the_threshold() {
    let sides = pairs(10, |run, side, index| {
        run.metric("wall_ns", [1000, 1200][side] + 50 * (index * side % 2) as u64)
    });
    let low = json_with(&sides, &failing_on(&[], 0.0))["rows"][0]["low"].as_f64().unwrap();
    assert!((0.2..0.22).contains(&low), "the change is 22.5%, and {low} should be a little less");
    assert_eq!(regression(&sides, &["time"], low + 0.001), None);
    assert!(regression(&sides, &["time"], low - 0.001).is_some());
    assert_eq!(regression(&sides, &["time"], 0.07).unwrap(), "Regression above 7%: wall_ns +23%.");
}

#[test]
fn only_the_metrics_that_are_named_fail() {
    let sides = pairs(5, |run, side, _| {
        run.metric("wall_ns", 1000)
            .metric("max_rss_bytes", [1000, 2000][side])
            .calls("f", [100, 101][side])
            .calls("g", [9, 1][side])
    });
    assert_eq!(regression(&sides, &["time"], 0.0), None);
    assert_eq!(regression(&sides, &["calls"], 0.05), None);
    assert_eq!(regression(&sides, &["calls"], 0.0).unwrap(), "Regression above 0%: f (calls) +1.0%.");
    let report = json_with(&sides, &failing_on(&["time", "max_rss_bytes"], 0.05));
    assert_eq!(picked(&report, "name fails"), ["wall_ns false", "max_rss_bytes true", "g false", "f false"]);
    assert_eq!(report["fails"], true);
}

#[test]
fn a_gate_that_could_never_fail_is_an_error_or_a_warning() {
    let sides = pairs(1, |run, side, _| run.metric("wall_ns", [1, 100][side]));
    for metric in ["wall", "calls"] {
        let error = Diff::new(&sides[0], &sides[1], &failing_on(&[metric], 0.05)).unwrap_err().to_string();
        assert!(error.contains(metric) && error.contains("choose from time, wall_ns"), "{error}");
        assert_eq!(error.ends_with("record with --calls"), metric == "calls");
    }
    assert_warns(&json_with(&sides, &failing_on(&["time"], 0.05)), "--fail-above cannot fail");
}

#[test]
fn new_work_fails_and_a_new_name_does_not() {
    let sides = |names: [&'static str; 2], ms: [u64; 2]| {
        pairs(10, move |run, side, _| run.time("main", 1000).time(names[side], ms[side]))
    };
    assert_eq!(
        regression(&sides(["f", "f"], [0, 300]), &["time"], 0.05).unwrap(),
        "Regression above 5%: f from 0."
    );
    assert_eq!(regression(&sides(["f", "f"], [0, 30]), &["time"], 0.05), None);
    assert_eq!(regression(&sides(["f", "g"], [300, 300]), &["time"], 0.05), None);
    assert!(regression(&sides(["f", "g"], [300, 600]), &["time"], 0.05).is_some());
}

#[test]
fn profiles_with_nothing_in_common_are_refused() {
    let [old, new] = pairs(2, |run, side, _| run.metric(["cycles", "wall_ns"][side], 5));
    assert!(
        Diff::new(&old, &new, &failing_on(&[], 0.05))
            .unwrap_err()
            .to_string()
            .contains("no measurement in common")
    );
}

#[test]
fn the_sum_of_user_and_system_time_fails_where_its_parts_are_too_noisy() {
    let sides = crate::pairs(10, |run, side, index| {
        let (whole, user) = ([500, 550][side] + index as u64 % 2, 100 + 70 * ((index + 2 * side) % 5) as u64);
        run.metric("user_ns", user * crate::MS).metric("system_ns", (whole - user) * crate::MS)
    });
    let rows = crate::picked(&crate::json_with(&sides, &crate::failing_on(&["time"], 0.05)), "metric fails");
    assert_eq!(rows, ["cpu_ns true", "user_ns false", "system_ns false"]);
}
