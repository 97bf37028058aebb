use tallyprof_profile::metrics::{CPU, MAX_RSS, SYSTEM, USER, WALL};
use tallyprof_profile::{BaseUnit, Fact, Metric, Profile, Statistic};
use tallyprof_report::View;
use tallyprof_stats::Summary;

use crate::profiles::{MS, merged, run_of};
use crate::{assert_has, mentions, picked, rows, text, view};

fn with_metrics(metrics: &[(&str, u64)]) -> Profile {
    run_of(&[], false, |run, _, _| {
        metrics.iter().for_each(|&(name, value)| run.run_metric(&run_metric(name), value))
    })
}

fn with_account(statistics: &[(Statistic, u64)]) -> Profile {
    run_of(&[], true, |run, _, _| {
        run.measured(&CPU);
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
    assert_has(
        &text(&figures, &view(View::Runs)),
        &["wall_ns 3 40.0 ms 43.6 ms 62.9% 20.0 ms 10.0 ms 90.0 ms"],
    );
    assert!(mentions(&text(&figures, &view(View::Summary)), "faults 1.5 ± 0.71 (in 2 of 3 runs)"));
}

/// Mean, `tstd`, median, min, max, `sem / mean` and `t.ppf(0.975, n - 1) * sem / mean`, by SciPy 1.17.
/// It was given each value less the minimum, where that spares its floats from cancelling.
#[test]
fn summaries_agree_with_scipy() {
    let cases: [(Vec<u64>, [f64; 7]); 4] = [
        (
            vec![1203, 1187],
            [1195.0, 11.313708498984761, 1195.0, 1187.0, 1203.0, 0.0066945606694560665, 0.08506245848485151],
        ),
        (
            vec![812345, 798120, 845003, 801777, 1290450, 799999, 820310],
            [
                881143.4285714285,
                181221.9025401889,
                812345.0,
                798120.0,
                1290450.0,
                0.07773472362198924,
                0.190210016476125,
            ],
        ),
        (
            [3, 1, 4, 1, 5, 9, 2, 6, 5, 3].map(|digit| 10_u64.pow(15) + digit).into(),
            [
                1e15 + 3.9,
                2.4698178070456938,
                1e15 + 3.5,
                1e15 + 1.0,
                1e15 + 9.0,
                7.810249675906623e-16,
                1.7668012247594525e-15,
            ],
        ),
        (
            (0..5000).map(|index| 1000 + index * index * 7919 % 503).collect(),
            [
                1271.9058,
                143.77523148928663,
                1277.0,
                1000.0,
                1502.0,
                0.001598615890465162,
                0.0031339883728351303,
            ],
        ),
    ];
    let fields = [
        "value/mean",
        "value/stddev",
        "median",
        "value/min",
        "value/max",
        "relative_stderr",
        "relative_ci95",
    ];
    for (values, expected) in cases {
        let figures = merged(values.iter().map(|&value| with_metrics(&[("wall_ns", value)])));
        let found = picked(&figures, &view(View::Runs), &fields).remove(0);
        for ((field, found), expected) in fields.iter().zip(found.split(' ')).zip(expected) {
            let error = found.parse::<f64>().unwrap() / expected - 1.0;
            assert!(error.abs() < 1e-9, "{field} of {} values is {found}, not {expected}", values.len());
        }
    }
}

/// `t.ppf(0.975, n - 1)`, by SciPy.
#[test]
fn the_margin_holds_for_any_number_of_runs() {
    let quantiles = [
        (3, 4.302652729749462),
        (30, 2.045229642132703),
        (100_000, 1.9599877077718442),
        (10_000_000, 1.9599642217672286),
    ];
    // The standard error of one value among zeros is the mean itself.
    let margin = |runs| tallyprof_report::relative_margin(&Summary::of(1000).padded_to(runs)).unwrap();
    for (runs, quantile) in quantiles {
        let excess = if runs > 10_000 { 0.0..3e-4 } else { -1e-9..1e-9 };
        assert!(excess.contains(&(margin(runs) - quantile)), "{} for {runs} runs", margin(runs));
    }
    assert!((2..=10_000).map(margin).is_sorted_by(|fewer, more| fewer > more));
}

#[test]
fn the_interval_is_labelled_and_needs_two_runs() {
    let runs =
        |count| merged([1203, 1187].iter().take(count).map(|&ms| with_metrics(&[("wall_ns", ms * MS)])));
    assert_has(
        &text(&runs(2), &view(View::Runs)),
        &["Mean wall time: 1.20 s; with 95% confidence, 1.09 s to 1.30 s"],
    );
    assert!(!mentions(&text(&runs(1), &view(View::Runs)), "±"));
    assert_eq!(picked(&runs(1), &view(View::Runs), &["relative_stderr", "relative_ci95"]), ["null null"]);
}

#[test]
fn an_event_without_a_count_says_why_and_is_never_zero() {
    let lacking = || {
        run_of(&[], false, |run, _, _| {
            run.run_metric(&run_metric("task-clock"), 2 * MS);
            run.fact(Fact::Unsupported, "cycles");
            run.fact(Fact::Uncounted, "branches");
        })
    };
    let fields = ["metric", "status", "value/n", "median"];
    let figures = lacking().into_figures();
    assert_has(
        &text(&figures, &view(View::Runs)),
        &["task-clock 2.00 ms", "branches not counted", "cycles not supported"],
    );
    assert_has(&picked(&figures, &view(View::Runs), &fields), &["cycles not supported absent null"]);

    let elsewhere = merged([lacking(), lacking(), with_metrics(&[("cycles", 7)])]);
    let rows = ["cycles measured 1 7", "task-clock measured 2 2000000", "branches not counted absent null"];
    assert_eq!(picked(&elsewhere, &view(View::Runs), &fields), rows);
    assert_has(&text(&elsewhere, &view(View::Runs)), &["branches not counted"]);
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

/// As `stat` declares it.
fn run_metric(name: &str) -> Metric {
    let known = [&WALL, &USER, &SYSTEM, &MAX_RSS].into_iter().find(|metric| metric.name == name);
    let unit =
        if name.ends_with("_ns") || name == "task-clock" { BaseUnit::Nanoseconds } else { BaseUnit::Count };
    known.map_or_else(|| Metric::of_run(name, unit), |metric| Metric::clone(metric))
}
