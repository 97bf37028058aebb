//! Phases and counters, ready to be read.

use std::collections::BTreeSet;

use tallyprof_stats::Summary;

use super::whole::Figures;
use crate::marks::{CounterKind, CounterStats, Measure, PhaseStats};
use crate::totals::Totals;

/// A figure of a phase or counter, for each run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PerRun {
    /// Over the runs that measured it. Those in which the name did not occur count as 0 for a sum.
    pub summary: Summary,
    /// Each of those runs' values, earliest first. Empty past 100 runs.
    pub values: Vec<u64>,
}

impl Figures {
    /// Each phase over its occurrences in all runs, by name.
    pub fn phases(&self) -> impl Iterator<Item = (&str, &PhaseStats)> {
        self.profile.marks.phases.iter().map(|(name, stats)| (name.as_str(), stats))
    }

    /// Each counter, peak, observation and tag value over all runs, by name.
    pub fn counters(&self) -> impl Iterator<Item = (&str, CounterKind, &CounterStats)> {
        self.profile.marks.counters.iter().map(|((name, kind), stats)| (name.as_str(), *kind, stats))
    }

    /// [`CounterStats::per_cycle`], with the zeros of the cycles in which a sum was not added to.
    pub fn per_cycle(&self, kind: CounterKind, stats: &CounterStats) -> Summary {
        let cycles = stats.cycles.iter().filter_map(|cycle| self.profile.marks.phases.get(cycle));
        let cycles = cycles.map(|cycle| cycle.span_ns.count()).fold(0, u64::saturating_add);
        stats.per_cycle.padded_to(if matches!(kind, CounterKind::Counter | CounterKind::Tag) {
            cycles
        } else {
            0
        })
    }

    /// `None` if no run had this figure.
    pub fn per_run(&self, name: &str, measure: Measure) -> Option<PerRun> {
        self.per_run_as_in(self, name, measure)
    }

    /// The same, but a name that only `other` has counts as 0 in the runs that would have seen it.
    pub fn per_run_as_in(&self, other: &Figures, name: &str, measure: Measure) -> Option<PerRun> {
        let key = (name.to_owned(), measure);
        let [own, others] = [self, other].map(|side| side.profile.marks.over_runs.get(&key));
        let sources = own.or(others).filter(|_| measure.is_sum()).map_or(0, |it| it.sources);
        let own = own.cloned().unwrap_or_default();
        let watched = self.profile.marks.watched.iter().filter(|(set, _)| *set & sources != 0);
        let runs = watched.map(|(_, runs)| runs.0).fold(own.without_source.0, u64::saturating_add);
        let summary = own.summary.padded_to(runs.min(self.runs()));
        let value =
            |run: &Totals| run.marks.get(name, measure).or((run.marks.sources & sources != 0).then_some(0));
        let values = self.profile.kept_runs.iter().filter_map(value).collect();
        (summary.count() > 0).then_some(PerRun { summary, values })
    }

    /// The names that [`Figures::in_phase`] knows. One that never ended has samples but no figures.
    pub fn phase_names(&self) -> BTreeSet<&str> {
        self.profile.marks.phases.keys().chain(self.profile.names.phases.keys()).map(String::as_str).collect()
    }

    /// Runs hold their totals in 64 bits.
    pub(super) fn saturated_total(&self) -> Option<&str> {
        let mut sums = self.profile.marks.over_runs.iter().filter(|((_, measure), _)| measure.is_sum());
        sums.find(|(_, it)| it.summary.max() == Some(u64::MAX)).map(|((name, _), _)| name.as_str())
    }
}
