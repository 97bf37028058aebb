//! Adds phases and counters to a run, and the samples that were taken in each phase.

use std::mem::swap;

use tallyprof_stats::Merge;

use super::{Frame, RunBuilder, ThreadTally};
use crate::marks::{Amount, CounterKind, CounterStats, Marks, Measure, PhaseStats, RunMarks, Witness};
use crate::paths::Paths;
use crate::population::Population;
use crate::totals::{Amounts, FunctionTotals, Totals};

impl RunBuilder {
    /// Says that `witness` watched the run. A name that it gives for other runs counts as 0 for this one.
    pub fn watched_by(&mut self, witness: Witness) {
        self.totals.marks.witnesses |= witness.bit();
    }

    /// Adds occurrences of a phase. Without a witness, a run that lacks the name did not measure it.
    pub fn phase(&mut self, name: &str, stats: &PhaseStats, witness: Option<Witness>) {
        if stats.occurrences() == 0 {
            return;
        }
        self.profile.marks.phases.entry(name.to_owned()).or_default().merge(stats);
        self.add_amount(name, Measure::Occurrences, stats.occurrences(), witness);
        for (measure, summary) in [(Measure::SpanNs, stats.span_ns), (Measure::BusyNs, stats.busy_ns)] {
            if summary.count() > 0 {
                self.add_amount(name, measure, summary.sum(), witness);
            }
        }
    }

    /// Adds values of a counter, peak, observation or tag, as [`RunBuilder::phase`] does occurrences.
    pub fn counter(&mut self, name: &str, kind: CounterKind, stats: &CounterStats, witness: Option<Witness>) {
        let Some(greatest) = stats.values.max() else { return };
        self.profile.marks.counters.entry((name.to_owned(), kind)).or_default().merge(stats);
        let mut add = |measure, value| self.add_amount(name, measure, value, witness);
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

    fn add_amount(&mut self, name: &str, measure: Measure, value: u128, witness: Option<Witness>) {
        witness.into_iter().for_each(|witness| self.watched_by(witness));
        let witnesses = witness.map_or(0, Witness::bit);
        self.totals.marks.add((name.to_owned(), measure), Amount { value, witnesses });
    }

    /// Says that a stack given to [`RunBuilder::sample`] was taken in `phase`. It may be in several.
    pub fn sample_in_phase(&mut self, thread: &mut ThreadTally, phase: &str, frames: &[Frame], ns: u64) {
        if ns == 0 {
            return;
        }
        let (mut sampled, pruned) = (std::mem::take(&mut self.profile.marks.sampled), self.pruned);
        let paths = &mut sampled.entry(phase.to_owned()).or_default().paths;
        swap(&mut self.profile.paths, paths);
        self.sample(thread.phases.entry(phase.to_owned()).or_default(), frames, ns);
        swap(&mut self.profile.paths, paths);
        (self.profile.marks.sampled, self.pruned) = (sampled, pruned);
    }

    /// Forgets the samples, calls, accesses, phases and counters so far. Names and facts stay. The caller starts
    /// each running thread's tally anew.
    pub fn reset(&mut self) {
        self.profile.paths = Paths::default();
        self.profile.threads = Population::default();
        self.profile.marks = Marks::default();
        self.totals.marks = RunMarks { witnesses: self.totals.marks.witnesses, ..RunMarks::default() };
        self.profile.memory = Default::default();
        self.totals.objects.iter_mut().for_each(|objects| *objects = Default::default());
        self.amounts.clear();
        self.threads_by_name.clear();
        self.pruned = 0;
    }

    pub(super) fn end_thread_in_phases(&mut self, thread: &ThreadTally, label: &str) {
        for (phase, tally) in &thread.phases {
            self.profile
                .marks
                .sampled
                .entry(phase.clone())
                .or_default()
                .threads
                .add_thread(&tally.functions, label);
            let totals = self.totals.marks.sampled.entry(phase.clone()).or_default();
            for (&function, amounts) in &tally.functions {
                let unlisted = FunctionTotals { amounts: Amounts::default(), counted: false };
                totals.functions.entry(function).or_insert(unlisted).amounts.add(amounts);
            }
        }
    }

    pub(super) fn end_rank_in_phases(&mut self) {
        for (phase, totals) in &self.totals.marks.sampled {
            let ranks = &mut self.profile.marks.sampled.entry(phase.clone()).or_default().ranks;
            ranks.add_totals(&Totals { timed: true, ..totals.clone() }, "", &self.profile.names);
        }
    }
}
