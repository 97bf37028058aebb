//! Phases and counters over all runs.

use std::collections::BTreeMap;

use tallyprof_stats::{Merge, Summary};

use super::counter::{CounterKind, CounterStats};
use super::phase::PhaseStats;
use super::run::{Amount, AmountKey, MarkSources, Measure, RunMarks};
use crate::ids::Count;

/// Over the runs that had it. The zeros of the others that `sources` watched are added when showing.
#[derive(Clone, Debug, Default)]
pub(crate) struct OverRuns {
    pub summary: Summary,
    /// Of those runs, the ones that no source vouched for.
    pub without_source: Count,
    pub sources: MarkSources,
}

impl Merge for OverRuns {
    fn merge(&mut self, other: &Self) {
        self.summary.merge(&other.summary);
        self.without_source.merge(&other.without_source);
        self.sources |= other.sources;
    }
}

#[derive(Clone, Debug, Default, Merge)]
pub(crate) struct Marks {
    pub phases: BTreeMap<String, PhaseStats>,
    pub counters: BTreeMap<(String, CounterKind), CounterStats>,
    /// The number of runs that each set of sources watched.
    pub watched: BTreeMap<MarkSources, Count>,
    pub over_runs: BTreeMap<AmountKey, OverRuns>,
}

impl Marks {
    pub fn add_run(&mut self, run: &RunMarks) {
        if run.sources != 0 {
            self.watched.entry(run.sources).or_default().add(1);
        }
        for ((name, measure), &Amount { sources, .. }) in &run.amounts {
            let mean = (*measure == Measure::ObservedSum).then_some(Measure::ObservedMean);
            for measure in [*measure].into_iter().chain(mean) {
                let Some(value) = run.get(name, measure) else { continue };
                let without_source = Count((sources == 0).into());
                let one = OverRuns { summary: Summary::of(value), without_source, sources };
                self.over_runs.entry((name.clone(), measure)).or_default().merge(&one);
            }
        }
    }

    pub fn forget_runs(&mut self) {
        self.watched.clear();
        self.over_runs.clear();
    }
}
