//! Phases and counters, from a program's markers or from a log.

mod counter;
mod phase;
mod run;

use std::collections::BTreeMap;

use tallyprof_stats::{Histogram, Merge, Summary};

pub use self::counter::{CounterKind, CounterStats};
pub use self::phase::{Crew, Occurrence, PhaseStats, Shares};
pub(crate) use self::run::{Amount, AmountKey, RunMarks, Witnesses};
pub use self::run::{Measure, Witness};
use crate::names::{Names, Renaming};
use crate::paths::Paths;
use crate::population::{Members, Population};
use crate::totals::Totals;

/// The middle of a bucket may lie outside the range, which is exact.
fn quantile(histogram: &Histogram, range: &Summary, fraction: f64) -> Option<u64> {
    Some(histogram.quantile(fraction)?.clamp(range.min()?, range.max()?))
}

/// Over the runs that had it. The zeros of the others that `witnesses` watched are added when showing.
#[derive(Clone, Debug, Default)]
pub(crate) struct OverRuns {
    pub summary: Summary,
    /// Of those runs, the ones that no witness vouched for.
    pub unwitnessed: Members,
    pub witnesses: Witnesses,
}

impl Merge for OverRuns {
    fn merge(&mut self, other: &Self) {
        self.summary.merge(&other.summary);
        self.unwitnessed.merge(&other.unwitnessed);
        self.witnesses |= other.witnesses;
    }
}

/// The samples taken in one phase. The populations hold only the members that had any.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sampled {
    pub runs: Population,
    pub ranks: Population,
    pub threads: Population,
    pub paths: Paths,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Marks {
    pub phases: BTreeMap<String, PhaseStats>,
    pub counters: BTreeMap<(String, CounterKind), CounterStats>,
    /// The number of runs that each set of witnesses watched.
    pub watched: BTreeMap<Witnesses, Members>,
    pub over_runs: BTreeMap<AmountKey, OverRuns>,
    pub sampled: BTreeMap<String, Sampled>,
}

impl Marks {
    pub fn absorb(&mut self, other: &Marks, renaming: &Renaming) {
        Merge::merge(&mut self.phases, &other.phases);
        Merge::merge(&mut self.counters, &other.counters);
        Merge::merge(&mut self.watched, &other.watched);
        Merge::merge(&mut self.over_runs, &other.over_runs);
        for (phase, theirs) in &other.sampled {
            let ours = self.sampled.entry(phase.clone()).or_default();
            ours.runs.absorb(&theirs.runs, renaming);
            ours.ranks.absorb(&theirs.ranks, renaming);
            ours.threads.absorb(&theirs.threads, renaming);
            ours.paths.absorb(&theirs.paths, renaming);
        }
    }

    pub fn add_run(&mut self, totals: &Totals, names: &Names) {
        let run = &totals.marks;
        if run.witnesses != 0 {
            self.watched.entry(run.witnesses).or_default().merge(&Members(1));
        }
        for ((name, measure), &Amount { witnesses, .. }) in &run.amounts {
            let mean = (*measure == Measure::ObservedSum).then_some(Measure::ObservedMean);
            for measure in [*measure].into_iter().chain(mean) {
                let Some(value) = run.get(name, measure) else { continue };
                let unwitnessed = Members((witnesses == 0).into());
                let one = OverRuns { summary: Summary::of(value), unwitnessed, witnesses };
                self.over_runs.entry((name.clone(), measure)).or_default().merge(&one);
            }
        }
        for (phase, in_phase) in &run.sampled {
            let in_phase = Totals { timed: totals.timed, ..in_phase.clone() };
            self.sampled.entry(phase.clone()).or_default().runs.add_totals(&in_phase, "", names);
        }
    }

    pub fn forget_runs(&mut self) {
        self.watched.clear();
        self.over_runs.clear();
        self.sampled.values_mut().for_each(|sampled| sampled.runs = Population::default());
    }

    pub fn sort(&mut self) {
        for Sampled { runs, ranks, threads, paths } in self.sampled.values_mut() {
            [runs, ranks, threads].into_iter().for_each(Population::sort);
            paths.sort();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.phases.is_empty()
            && self.counters.is_empty()
            && self.watched.is_empty()
            && self.sampled.is_empty()
    }
}
