//! Intervals and verdicts of figures that vary from run to run.

use serde_json::Value;
use tallyprof_profile::{Fact, Figures, Statistic};

use crate::{MS, Run, assert_warns, json, pairs, picked, runs};

/// Has a mean of 0 over any even number of runs.
fn wobble(index: usize, size: u64) -> u64 {
    if index.is_multiple_of(2) { size } else { size.wrapping_neg() }
}

fn wall(count: usize, old_ms: u64, new_ms: u64, noise_ms: u64) -> [Figures; 2] {
    [old_ms, new_ms].map(|ms| {
        runs(count, |run, index| run.metric("wall_ns", ms.wrapping_add(wobble(index, noise_ms)) * MS))
    })
}

fn profiles_of(case: &Value) -> [Figures; 2] {
    let values = ["old", "new"].map(|side| case[side].as_array().unwrap());
    let fill = |run: &mut Run, side: usize, index: usize| {
        for metric in 0..case["metrics"].as_u64().unwrap() {
            run.metric(&format!("time{metric}_ns"), values[side][index].as_u64().unwrap());
        }
    };
    match case["paired"] == true {
        true => pairs(values[0].len(), |run, side, index| (fill(run, side, index), run).1),
        false => [0, 1].map(|side| runs(values[side].len(), |run, index| (fill(run, side, index), run).1)),
    }
}

#[test]
fn summaries_intervals_and_tests_agree_with_scipy() {
    let cases: Vec<Value> = serde_json::from_str(include_str!("scipy_oracle.json")).unwrap();
    assert_eq!(cases.len(), 10);
    for case in cases {
        let report = crate::json_with(&profiles_of(&case), &crate::failing_on(&[], 0.0));
        let row = &report["rows"][0];
        assert_eq!(report["paired"], case["paired"]);
        assert_eq!(row["verdict"] != "unsure", case["differs"], "{row}");
        for field in ["old/stddev", "new/mean", "change", "low", "high"] {
            let ours = row.pointer(&format!("/{field}")).unwrap().as_f64().unwrap();
            let theirs = case[field.replace('/', "_")].as_f64().unwrap();
            assert!((ours / theirs - 1.0).abs() < 1e-8, "{field}: {ours} is not {theirs}");
        }
    }
}

#[test]
fn each_verdict_has_its_place() {
    let verdict = |new_ms, noise_ms| picked(&json(&wall(10, 1000, new_ms, noise_ms)), "verdict").remove(0);
    assert_eq!([verdict(1200, 10), verdict(800, 10), verdict(1050, 200)], ["worse", "better", "unsure"]);
    assert_eq!(verdict(1020, 1), "same", "a sure change within the threshold");
    assert_eq!(verdict(1045, 10), "worse", "a sure change that may be beyond it");
}

#[test]
fn one_run_on_either_side_leaves_times_unsure() {
    for count in [1, 10] {
        let [old, new] = [(count, 100), (1, 900)]
            .map(|(count, ms)| runs(count, |run, _| run.metric("wall_ns", ms).time("f", ms)));
        assert_eq!(picked(&json(&[old, new]), "verdict change low high"), ["unsure 8.0 null null"; 2]);
    }
}

#[test]
fn pairs_cancel_a_drift_that_hides_the_change_from_separate_runs() {
    let ns =
        |side: usize, index: usize| (100 + 20 * index as u64) * [1000, 1100][side] + 100 * (index as u64 % 3);
    let paired = pairs(10, |run, side, index| run.metric("wall_ns", ns(side, index)));
    let separate = [0, 1].map(|side| runs(10, |run, index| run.metric("wall_ns", ns(side, index))));
    assert_eq!(
        [paired, separate].map(|sides| picked(&json(&sides), "verdict").remove(0)),
        ["worse", "unsure"]
    );
}

#[test]
fn runs_that_agree_by_chance_do_not_beat_sampling_error() {
    let verdict = |scale: u64| {
        let sides = [4, 6].map(|ms| runs(3, |run, _| run.time("f", ms * scale).time("g", 20 * scale)));
        picked(&json(&sides), "name verdict").remove(0)
    };
    assert_eq!([verdict(1), verdict(100)], ["f unsure", "f worse"]);
}

#[test]
fn the_runs_that_are_said_to_be_needed_do_settle_the_row() {
    for new_ms in [1000, 1080] {
        let needed = json(&wall(10, 1000, new_ms, 150))["rows"][0]["runs_needed"].as_u64().unwrap() as usize;
        let verdict = |count: usize| {
            json(&wall(count.next_multiple_of(2), 1000, new_ms, 150))["rows"][0]["verdict"].clone()
        };
        assert_eq!(verdict(needed), if new_ms == 1000 { "same" } else { "worse" });
        assert_eq!(verdict(needed * 2 / 3), "unsure");
    }
}

#[test]
fn small_functions_are_not_tested_unless_they_were_large_on_one_side() {
    let sides = pairs(10, |run, side, _| {
        run.time("large", 100_000).time("small", [100, 900][side]).time("grown", [100, 5000][side])
    });
    assert_eq!(picked(&json(&sides), "name verdict"), ["grown worse", "large same", "small unsure"]);
    assert_eq!(picked(&json(&sides), "change low")[2], "8.0 null");
}

#[test]
fn past_the_runs_that_are_kept_summaries_still_give_a_verdict() {
    let sides =
        pairs(102, |run, side, index| run.time("f", [100u64, 120][side].wrapping_add(wobble(index, 9))));
    assert_eq!(picked(&json(&sides), "name verdict old/n"), ["f worse 102"]);
}

#[test]
fn noise_that_allows_any_ratio_leaves_the_upper_bound_null() {
    assert_eq!(picked(&json(&wall(2, 100, 110, 50)), "verdict low high"), ["unsure -1.0 null"]);
}

#[test]
fn a_profile_of_run_metrics_alone_is_not_taken_for_one_without_time_in_functions() {
    let fill = |is_sampled: bool| {
        runs(4, move |run, index| {
            if is_sampled { run.time("f", 50) } else { run }.metric("wall_ns", 1000 + index as u64)
        })
    };
    let report = json(&[fill(false), fill(true)]);
    assert_eq!(
        picked(&report, "name verdict old/n new/n only_in"),
        ["wall_ns same 4 4 null", "f unsure null 4 null"]
    );
    assert_warns(&report, "the sampling differs (old: not sampled;");
}

#[test]
fn differences_of_machine_and_of_recording_are_pointed_out() {
    let side = |cpu: &'static str, sampler: &'static str, rate, calls: bool| {
        runs(2, move |run, _| {
            run.builder.fact(Fact::Cpu, cpu);
            run.builder.fact(Fact::Sampler, sampler);
            run.builder.account(Statistic::SamplingRate, rate);
            if calls { run.calls("f", 1) } else { run }.time("f", 10)
        })
    };
    let against = |other| json(&[side("Zen", "perf", 999, false), other]);
    assert_eq!(against(side("Zen", "perf", 999, false))["warnings"].to_string(), "[]");
    assert_warns(&against(side("Xeon", "perf", 999, false)), "the CPUs differ (old: Zen; new: Xeon)");
    assert_warns(&against(side("Zen", "timer", 999, false)), "old: perf at 999 Hz; new: timer at 999 Hz");
    assert_warns(&against(side("Zen", "perf", 99, false)), "new: perf at 99 Hz");
    assert_warns(&against(side("Zen", "perf", 999, true)), "calls were counted only in new");
}
