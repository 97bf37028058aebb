//! Phases and counters over all runs.

use std::collections::BTreeMap;

use tallyprof_stats::{Merge, Summary};

use super::counter::{CounterKind, CounterStats};
use super::phase::PhaseStats;
use super::run::{Amount, AmountKey, Measure, RunMarks, Witnesses};
use crate::ids::Count;

/// Over the runs that had it. The zeros of the others that `witnesses` watched are added when showing.
#[derive(Clone, Debug, Default)]
pub(crate) struct OverRuns {
    pub summary: Summary,
    /// Of those runs, the ones that no witness vouched for.
    pub unwitnessed: Count,
    pub witnesses: Witnesses,
}

impl Merge for OverRuns {
    fn merge(&mut self, other: &Self) {
        self.summary.merge(&other.summary);
        self.unwitnessed.merge(&other.unwitnessed);
        self.witnesses |= other.witnesses;
    }
}

#[derive(Clone, Debug, Default, Merge)]
pub(crate) struct Marks {
    pub phases: BTreeMap<String, PhaseStats>,
    pub counters: BTreeMap<(String, CounterKind), CounterStats>,
    /// The number of runs that each set of witnesses watched.
    pub watched: BTreeMap<Witnesses, Count>,
    pub over_runs: BTreeMap<AmountKey, OverRuns>,
}

impl Marks {
    pub fn add_run(&mut self, run: &RunMarks) {
        if run.witnesses != 0 {
            self.watched.entry(run.witnesses).or_default().add(1);
        }
        for ((name, measure), &Amount { witnesses, .. }) in &run.amounts {
            let mean = (*measure == Measure::ObservedSum).then_some(Measure::ObservedMean);
            for measure in [*measure].into_iter().chain(mean) {
                let Some(value) = run.get(name, measure) else { continue };
                let unwitnessed = Count((witnesses == 0).into());
                let one = OverRuns { summary: Summary::of(value), unwitnessed, witnesses };
                self.over_runs.entry((name.clone(), measure)).or_default().merge(&one);
            }
        }
    }

    pub fn forget_runs(&mut self) {
        self.watched.clear();
        self.over_runs.clear();
    }
}
