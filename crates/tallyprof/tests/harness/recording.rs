//! A finished recording, as `report --format json` shows it.

use std::fmt;
use std::ops::Deref;

use serde_json::Value;

use super::folder::{Folder, Outcome};
use super::report::Report;

pub struct Recording {
    pub outcome: Outcome,
    pub summary: Value,
    graph: Value,
    recorder: Value,
}

impl Deref for Recording {
    type Target = Outcome;

    fn deref(&self) -> &Outcome {
        &self.outcome
    }
}

impl fmt::Display for Recording {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.outcome.fmt(out)
    }
}

impl Recording {
    #[track_caller]
    pub fn read(folder: &Folder, outcome: Outcome) -> Recording {
        assert!(folder.path("profile.tally").exists(), "no profile from {outcome}");
        let [summary, graph, recorder] = ["summary", "graph", "recorder"].map(|view| folder.view(view));
        Recording { outcome, summary, graph, recorder }
    }

    pub fn functions(&self) -> impl Iterator<Item = &Value> {
        self.summary.rows().iter()
    }

    pub fn function(&self, name: &str) -> Option<&Value> {
        self.functions().find(|row| row["function"] == name)
    }

    /// `None` if they were not measured. A function without a row was not called.
    pub fn calls(&self, name: &str) -> Option<u64> {
        self.function(name).map_or(Some(0), |row| row["calls"]["sum"].as_u64())
    }

    /// With those of its clones, such as `name.constprop.0`.
    pub fn calls_with_clones(&self, name: &str) -> Option<u64> {
        let is_clone = |text: &str| {
            text.strip_prefix(name).is_some_and(|it| it.is_empty() || it.starts_with(['.', ' ']))
        };
        let clones = self.functions().filter(|row| is_clone(row["function"].as_str().unwrap()));
        clones.map(|row| row["calls"]["sum"].as_u64()).sum()
    }

    pub fn arc(&self, caller: &str, callee: &str) -> Option<&Value> {
        self.graph.rows().iter().find(|row| row["caller"] == caller && row["callee"] == callee)
    }

    pub fn callers(&self, callee: &str) -> Vec<&str> {
        let arcs = self.graph.rows().iter().filter(|row| row["callee"] == callee);
        let mut callers: Vec<_> = arcs.map(|row| row["caller"].as_str().unwrap()).collect();
        callers.sort();
        callers
    }

    pub fn statistic(&self, name: &str) -> Option<u64> {
        self.recorder.row("name", name)["value"].as_u64()
    }

    pub fn warnings(&self) -> String {
        self.summary["warnings"].to_string()
    }

    pub fn ms(&self, name: &str, field: &str) -> f64 {
        self.function(name).map_or(0.0, |row| row[field]["sum"].as_f64().unwrap() / 1e6)
    }

    #[track_caller]
    pub fn assert_calls(&self, expected: &[(&str, u64)]) {
        for &(name, calls) in expected {
            assert_eq!(self.calls(name), Some(calls), "calls of {name} in {self}");
        }
    }

    /// The programs burn CPU time by the kernel's clock, so load on the machine hardly shows.
    #[track_caller]
    pub fn assert_total_ms(&self, expected: &[(&str, u64)]) {
        for &(name, ms) in expected {
            let (found, ms) = (self.ms(name, "total_ns"), ms as f64);
            assert!((ms * 0.7..=ms * 1.5 + 25.0).contains(&found), "{name}: {found} ms, not {ms}, in {self}");
        }
    }

    /// The rows' own times add up to the kernel's account.
    #[track_caller]
    pub fn assert_adds_up(&self) {
        let rows: u64 = self.functions().filter_map(|row| row["self_ns"]["sum"].as_u64()).sum();
        let cpu_ns = self.statistic("cpu_ns").unwrap();
        assert!(
            (cpu_ns..cpu_ns + cpu_ns / 20 + 40_000_000).contains(&rows),
            "{rows} of {cpu_ns} ns in {self}"
        );
    }

    #[track_caller]
    pub fn assert_warns(&self, words: &str) {
        assert!(self.warnings().contains(words) && self.stderr.contains(words), "no {words:?} in {self}");
    }
}
