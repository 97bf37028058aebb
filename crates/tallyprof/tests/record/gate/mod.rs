//! `--fail-above` on programs whose change is known.

mod baselines;
mod counts;
mod moves;
mod per_call;
mod releases;
mod times;

use serde_json::Value;

use crate::harness::{Folder, Report};

/// The report of `compare` or `diff`, whose exit status must agree with it.
#[track_caller]
fn verdict(folder: &Folder, command: &str) -> Value {
    let outcome = folder.outcome(&format!("tallyprof {command} --format json"));
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{outcome}"));
    assert_eq!(outcome.status, Some(if report["fails"] == true { 3 } else { 0 }), "{outcome}");
    report
}

/// The names in the failing rows, but for those of whole runs.
fn blamed(report: &Value) -> Vec<&str> {
    let failing = report.rows().iter().filter(|row| row["fails"] == true && row["kind"] != "run");
    failing.map(|row| row["name"].as_str().unwrap()).collect()
}

#[track_caller]
fn passes(folder: &Folder, command: &str) -> Value {
    let report = verdict(folder, command);
    let failing = Vec::from_iter(report.rows().iter().filter(|row| row["fails"] == true));
    assert!(failing.is_empty(), "{command}: {failing:#?}");
    report
}

#[track_caller]
fn blames(folder: &Folder, command: &str, names: &[&str]) -> Value {
    let report = verdict(folder, command);
    assert_eq!(blamed(&report), names, "{command}: {report}");
    report
}

#[track_caller]
fn row<'a>(report: &'a Value, kind: &str, name: &str, metric: &str) -> &'a Value {
    let is_it = |row: &&Value| row["kind"] == kind && row["name"] == name && row["metric"] == metric;
    report.rows().iter().find(is_it).unwrap_or_else(|| panic!("no {kind} {name} {metric} in {report}"))
}
