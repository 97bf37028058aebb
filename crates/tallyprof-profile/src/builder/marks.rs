//! Adds phases and counters to a run.

use tallyprof_stats::Merge;

use super::run::RunBuilder;
use crate::marks::{Amount, CounterKind, CounterStats, MarkSource, Measure, PhaseStats};

impl RunBuilder {
    /// Says that `source` watched the run. A name that it gives for other runs counts as 0 for this one.
    pub fn watched_by(&mut self, source: MarkSource) {
        self.totals.marks.sources |= source.bit();
    }

    /// Adds occurrences of a phase. Without a source, a run that lacks the name did not measure it.
    pub fn phase(&mut self, name: &str, stats: &PhaseStats, source: Option<MarkSource>) {
        if stats.occurrences() == 0 {
            return;
        }
        self.profile.marks.phases.entry(name.to_owned()).or_default().merge(stats);
        self.add_amount(name, Measure::Occurrences, stats.occurrences(), source);
        for (measure, summary) in [(Measure::SpanNs, stats.span_ns), (Measure::BusyNs, stats.busy_ns)] {
            if summary.count() > 0 {
                self.add_amount(name, measure, summary.sum(), source);
            }
        }
    }

    /// Adds values of a counter, peak, observation or tag, as [`RunBuilder::phase`] does occurrences.
    pub fn counter(
        &mut self,
        name: &str,
        kind: CounterKind,
        stats: &CounterStats,
        source: Option<MarkSource>,
    ) {
        let Some(greatest) = stats.values.max() else { return };
        self.profile.marks.counters.entry((name.to_owned(), kind)).or_default().merge(stats);
        let mut add = |measure, value| self.add_amount(name, measure, value, source);
        match kind {
            CounterKind::Counter => add(Measure::Total, stats.values.sum()),
            CounterKind::Tag => add(Measure::Tagged, stats.values.sum()),
            CounterKind::Peak => add(Measure::Peak, greatest.into()),
            CounterKind::Observation => {
                add(Measure::Observations, stats.values.count().into());
                add(Measure::ObservedSum, stats.values.sum());
            }
        }
    }

    fn add_amount(&mut self, name: &str, measure: Measure, value: u128, source: Option<MarkSource>) {
        source.into_iter().for_each(|source| self.watched_by(source));
        let sources = source.map_or(0, MarkSource::bit);
        self.totals.marks.add((name.to_owned(), measure), Amount { value, sources });
    }
}
