//! A finished recording, as `report --format json` shows it.

use std::ops::Deref;
use std::{fmt, iter};

use serde_json::Value;

use super::folder::{Folder, Outcome};
use super::report::Report;

const TRIES: usize = 5;

pub struct Recording {
    pub outcome: Outcome,
    pub summary: Value,
    graph: Value,
    recorder: Value,
    /// Records the same command anew.
    pub(super) again: Option<Box<dyn Fn() -> Recording>>,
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
        Recording { outcome, summary, graph, recorder, again: None }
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

    /// Within 2% and three of the timer's samples. On a busy machine the timer misses the end of a thread,
    /// so up to 15% more may be lacking, if the profile shows that much as unsampled.
    pub fn is_close_ms(&self, found: f64, right: u64) -> bool {
        let right = right as f64;
        let (slack, unsampled) = (0.02 * right + 12.0, self.ms("[unsampled]", "self_ns").min(0.15 * right));
        (right - slack - unsampled..=right + slack).contains(&found)
    }

    /// Against the time that the program burns by its own CPU clock.
    #[track_caller]
    pub fn assert_total_ms(&self, expected: &[(&str, u64)]) {
        self.assert_times(|recording| {
            expected.iter().find_map(|&(name, ms)| {
                let found = recording.ms(name, "total_ns");
                (!recording.is_close_ms(found, ms)).then(|| format!("{name}: {found} ms, not {ms}"))
            })
        });
    }

    /// A busy machine may spoil a run, but a sampler that is wrong spoils all. So if `mistake` finds one,
    /// the command is recorded again, a few times.
    #[track_caller]
    pub fn assert_times(&self, mistake: impl Fn(&Recording) -> Option<String>) {
        let repeats = self.again.iter().flat_map(iter::repeat_with).map(|it| mistake(&it));
        let mut mistakes = Vec::new();
        for found in iter::once(mistake(self)).chain(repeats).take(TRIES) {
            let Some(found) = found else { return };
            mistakes.push(found);
        }
        panic!("{}\nin {self}", mistakes.join("\n"));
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
