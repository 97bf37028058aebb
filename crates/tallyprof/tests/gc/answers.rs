//! Real logs against the `expected.json` beside each.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::row;
use crate::harness::Folder;

/// The summary holds the phases and the counters too.
fn report(path: &Path, view: &str) -> Value {
    Folder::new().report(&format!("'{}' --view {view}", path.display()))
}

#[track_caller]
fn assert_times(found: &Value, expected: &Value, name: &str) {
    assert_eq!(found["n"], expected["count"], "{name}");
    let parts = [
        ("sum", "total_ms"),
        ("mean", "mean_ms"),
        ("stddev", "sample_stddev_ms"),
        ("min", "min_ms"),
        ("max", "max_ms"),
    ];
    for (part, key) in parts {
        let Some(ms) = expected[key].as_f64() else { continue };
        assert!(
            (found[part].as_f64().unwrap() - ms * 1e6).abs() < 1.0,
            "{name} {part}: {found}, not {ms} ms"
        );
    }
}

fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

fn check_times(summary: &Value, expected: &Value) {
    let phase = |name: &str| row(&summary["phases"], name);
    let pauses = expected.get("pauses_without_clock_errors").unwrap_or(&expected["pauses"]);
    assert_times(&phase("pause")["span_ns"], pauses, "pause");
    let groups = ["pauses_by_kind", "full_gc_phases", "concurrent_phases", "per_worker_tasks", "gc_ops"];
    for (name, times) in groups.iter().flat_map(|group| entries(&expected[group])) {
        assert_times(&phase(&name.replace("Pause ", "pause/"))["span_ns"], times, name);
    }
    for (label, times) in entries(&expected["pauses_by_label"]) {
        let Some(causes) = label.strip_suffix(')') else { continue };
        let tag = causes.replace("Pause ", "pause/").replace(") (", ", ").replacen(" (", "/reason=", 1);
        assert_times(&row(&summary["counters"], &tag)["cycle_ns"], times, label);
    }
    for (name, workers) in entries(&expected["worker_summaries"]) {
        let found = phase(name);
        assert_eq!(
            (&found["busy_ns"]["n"], &found["workers"]["sum"]),
            (&workers["lines"], &workers["worker_samples"]),
            "{name}"
        );
        let times = [&found["busy_ns"]["sum"], &found["least_worker_ns"], &found["most_worker_ns"]];
        let ns =
            ["sum_ms", "min_ms", "max_ms"].map(|key| Some((workers[key].as_f64().unwrap() * 1e6).round()));
        assert_eq!(times.map(Value::as_f64), ns, "{name}");
    }
}

fn check_counts(summary: &Value, account: &Value, expected: &Value) {
    let total = |name: &str| &row(&summary["counters"], name)["value"]["sum"];
    for name in ["moved_objects", "moved_bytes"] {
        assert_eq!(total(name), &expected["compaction"][name], "{name}");
    }
    for (tag, counts) in
        [("compact/reason", &expected["compaction"]["reasons"]), ("warning", &expected["warnings"])]
    {
        entries(counts)
            .for_each(|(text, count)| assert_eq!(total(&format!("{tag}={text}")), count, "{text}"));
    }
    if let Some(compactions) = expected.get("compaction") {
        let tagged = |tag: &str| -> u64 {
            let rows = summary["counters"].as_array().unwrap().iter();
            let of_tag = rows.filter(|row| row["name"].as_str().unwrap().starts_with(tag));
            of_tag.map(|row| row["value"]["sum"].as_u64().unwrap()).sum()
        };
        let count = row(&summary["phases"], "compact")["span_ns"]["n"].as_u64().unwrap_or(0);
        assert_eq!(compactions["count"], count);
        assert_eq!(compactions["prevented"], tagged("compact/prevented="));
        assert_eq!(compactions["without_reason"], count - tagged("compact/reason="));
    }
    let unfinished =
        expected["unfinished_pauses"].as_u64().or(expected["ends_inside_pause"].as_bool().map(u64::from));
    assert_eq!(row(account, "unfinished_pauses")["value"].as_u64(), unfinished);
    assert!(row(account, "log_records_skipped")["value"].as_u64() > Some(0));
    let warns = |words| summary["warnings"].to_string().contains(words);
    assert_eq!(warns("cut short"), expected["root_closed"] == false);
    assert_eq!(warns("clock error"), expected.get("pauses_without_clock_errors").is_some());
    assert!(!warns("damaged") && !warns("missing"), "{}", summary["warnings"]);
}

/// Returns how many logs there were.
fn check_all(folder: &str) -> usize {
    let cases = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let check = |case: &Path| {
        let expected: Value = serde_json::from_slice(&fs::read(case.join("expected.json")).ok()?).unwrap();
        println!("{}", case.display());
        let summary = report(case, "summary");
        assert_eq!(summary["runs"], 1);
        check_times(&summary, &expected);
        check_counts(&summary, &report(case, "recorder")["rows"], &expected);
        Some(())
    };
    cases.filter_map(|case| check(&case.unwrap().path())).count()
}

#[test]
fn hotspots_logs_give_their_answers() {
    assert_eq!(check_all("tests/gc/hotspot"), 11);
}

#[test]
#[ignore = "needs other people's logs, in ../shared"]
fn openj9s_logs_in_the_shared_corpus_give_their_answers() {
    assert_eq!(check_all("../../../shared/corpus/gc/openj9"), 7);
}
