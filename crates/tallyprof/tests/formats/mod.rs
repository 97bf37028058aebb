//! Each released format version still opens, whole.
//!
//! `formats/version-N.tally` is two runs of `programs/threads.c`. Beside it is what its own release
//! showed of it, by view. Neither is ever made again.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

/// Later releases may add fields and rows.
fn holds(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (_, Value::Object(fields)) => fields.iter().all(|(name, value)| holds(&now[name], value)),
        (Value::Array(now), Value::Array(then)) => then.iter().all(|row| now.iter().any(|it| holds(it, row))),
        _ => now == then,
    }
}

#[test]
fn version_1_shows_what_it_always_did() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats");
    let views: Value = serde_json::from_slice(&fs::read(folder.join("version-1.json")).unwrap()).unwrap();
    for (view, then) in views.as_object().unwrap() {
        let mut report = Command::new(env!("CARGO_BIN_EXE_tallyprof"));
        report.current_dir(&folder).args(["report", "version-1.tally", "--format", "json", "--view", view]);
        let now: Value = serde_json::from_slice(&report.output().unwrap().stdout).unwrap();
        assert!(holds(&now, then), "{view}: {now}");
    }
    let tick = serde_json::json!([{"function": "tick", "calls": {"n": 2, "mean": 20_000_000}}]);
    assert!(holds(&views["summary"]["rows"], &tick));
}
