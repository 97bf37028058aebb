use tallyprof_profile::{Profile, Statistic};
use tallyprof_report::View;

use crate::profiles::{MS, merged, run_of};
use crate::{assert_has, mentions, picked, rows, text, view};

fn with_metrics(metrics: &[(&str, u64)]) -> Profile {
    run_of(&[], false, |run, _, _| metrics.iter().for_each(|&(name, value)| run.metric(name, value)))
}

fn with_account(statistics: &[(Statistic, u64)]) -> Profile {
    run_of(&[], true, |run, _, _| {
        run.timed();
        statistics.iter().for_each(|&(statistic, value)| run.account(statistic, value))
    })
}

#[test]
fn time_and_memory_come_first() {
    let names = ["wall_ns", "user_ns", "system_ns", "max_rss_bytes", "cycles", "faults"];
    let figures = with_metrics(&names.map(|name| (name, 1))).into_figures();
    assert_eq!(picked(&figures, &view(View::Runs), &["metric"]), names);
}

#[test]
fn the_median_is_of_the_runs_that_measured_the_metric() {
    let figures = merged([
        with_metrics(&[("wall_ns", 90 * MS), ("faults", 2)]),
        with_metrics(&[("wall_ns", 10 * MS), ("faults", 1)]),
        with_metrics(&[("wall_ns", 20 * MS)]),
    ]);
    let fields = ["metric", "value/n", "value/mean", "median"];
    assert_eq!(
        picked(&figures, &view(View::Runs), &fields),
        ["wall_ns 3 40000000 20000000", "faults 2 1.5 1.5"]
    );
    assert_has(&text(&figures, &view(View::Runs)), &["wall_ns 3 40.0 ms 43.6 ms 20.0 ms 10.0 ms 90.0 ms"]);
    assert!(mentions(&text(&figures, &view(View::Summary)), "faults 1.5 ± 0.71 (in 2 of 3 runs)"));
}

#[test]
fn the_median_is_null_once_values_are_dropped() {
    let figures = merged((0..=10_000).map(|value| with_metrics(&[("wall_ns", value)])));
    assert_eq!(picked(&figures, &view(View::Runs), &["value/mean", "median"]), ["5000 null"]);
    assert!(mentions(&text(&figures, &view(View::Runs)), "There is no median"));
}

#[test]
fn the_recorder_has_every_statistic_merged_by_its_rule() {
    use Statistic::{FirstProbeHits, LongestProbe, LowestAddress, Overflows, SearchProbes, TableSearches};
    let figures = merged([
        with_account(&[(FirstProbeHits, 70), (TableSearches, 10), (SearchProbes, 30), (LongestProbe, 9)]),
        with_account(&[(FirstProbeHits, 10), (TableSearches, 10), (SearchProbes, 40), (LongestProbe, 5)]),
        with_account(&[(LowestAddress, 0x401000), (Overflows, 0)]),
    ]);
    let rows = picked(&figures, &view(View::Recorder), &["name", "merge", "value"]);
    assert_eq!(rows.len(), Statistic::ALL.len() + 1);
    assert_has(&rows, &["search_probes sum 70", "mean_probe sum 1.5", "longest_probe max 9"]);
    assert_has(&rows, &["reentries sum null", "overflows sum 0"]);
    assert_has(&rows, &["lowest_address min 0x401000"]);
    assert_has(
        &text(&figures, &view(View::Recorder)),
        &["longest_probe 9 max Most slots tried for one call"],
    );
}

#[test]
fn no_calls_give_no_mean_probe() {
    let none =
        [Statistic::FirstProbeHits, Statistic::TableSearches, Statistic::SearchProbes].map(|name| (name, 0));
    let rows = rows(&with_account(&none).into_figures(), &view(View::Recorder));
    assert!(rows.iter().any(|row| row["name"] == "mean_probe" && row["value"].is_null()));
}
