//! From messages to phases and counters.

use tallyprof_stats::{Floor, Histogram, Peak};

use super::{Checked, Ids, all, counter, summary, table};
use crate::file::wire::marks as wire;
use crate::marks::{
    Amount, AmountKey, CounterKind, CounterStats, Marks, Measure, OverRuns, PhaseStats, RunMarks, Sampled,
};
use crate::names::Names;
use crate::population::Members;

impl Ids {
    pub(super) fn marks(&self, message: wire::Marks, names: &Names) -> Checked<Marks> {
        Ok(Marks {
            phases: table("phase", message.phases, phase)?.into_iter().collect(),
            counters: table("counter", message.counters, counter_stats)?.into_iter().collect(),
            watched: message
                .watched
                .into_iter()
                .map(|(witnesses, runs)| (witnesses, Members(runs)))
                .collect(),
            over_runs: table("total over runs", message.over_runs, over_runs)?.into_iter().collect(),
            sampled: table("sampled phase", message.sampled, |it| self.sampled(it, names))?
                .into_iter()
                .collect(),
        })
    }

    fn sampled(&self, message: wire::Sampled, names: &Names) -> Checked<(String, Sampled)> {
        let sampled = Sampled {
            runs: self.population(message.runs, names)?,
            ranks: self.population(message.ranks, names)?,
            threads: self.population(message.threads, names)?,
            paths: self.paths(&message.stacks, message.arcs, message.lines)?,
        };
        Ok((message.phase, sampled))
    }

    pub(super) fn run_marks(&self, message: wire::RunMarks) -> Checked<RunMarks> {
        let amounts = all(message.amounts, |wire::Amount { name, measure, value, witnesses }| {
            Ok((amount_key(name, measure)?, Amount { value: counter(&value)?.get(), witnesses }))
        })?;
        let sampled = all(message.sampled, |it| Ok((it.phase, self.totals(it.totals)?)))?;
        Ok(RunMarks { witnesses: message.witnesses, amounts, sampled })
    }
}

fn amount_key(name: String, measure: u32) -> Checked<AmountKey> {
    Ok((name, *Measure::ALL.get(measure as usize).ok_or("a measure is unknown")?))
}

fn over_runs(message: wire::OverRuns) -> Checked<(AmountKey, OverRuns)> {
    let (witnesses, unwitnessed) = (message.witnesses, Members(message.unwitnessed));
    let over = OverRuns { summary: summary(&message.summary)?, witnesses, unwitnessed };
    Ok((amount_key(message.name, message.measure)?, over))
}

fn histogram(wire::Histogram { lowest, counts }: wire::Histogram) -> Checked<Histogram> {
    let is_even = lowest.len() == counts.len();
    let histogram = Histogram::from_buckets(lowest.into_iter().zip(counts)).filter(|_| is_even);
    histogram.ok_or_else(|| "a histogram fits no data".to_owned())
}

fn phase(message: wire::Phase) -> Checked<(String, PhaseStats)> {
    let stats = PhaseStats {
        occurrences: counter(&message.occurrences)?,
        span_ns: summary(&message.span_ns)?,
        covered_ns: summary(&message.covered_ns)?,
        busy_ns: summary(&message.busy_ns)?,
        workers: summary(&message.workers)?,
        least_worker_ns: message.least_worker_ns.map(Floor::new).unwrap_or_default(),
        most_worker_ns: message.most_worker_ns.map(Peak::new).unwrap_or_default(),
        spans: histogram(message.spans)?,
        offered_ns: counter(&message.offered_ns)?,
        used_ns: counter(&message.used_ns)?,
        paced_ns: counter(&message.paced_ns)?,
    };
    Ok((message.name, stats))
}

fn counter_stats(message: wire::Counter) -> Checked<((String, CounterKind), CounterStats)> {
    let stats = CounterStats {
        values: summary(&message.values)?,
        distribution: histogram(message.distribution)?,
        per_cycle: summary(&message.per_cycle)?,
        cycle_ns: summary(&message.cycle_ns)?,
        cycles: message.cycles.into_iter().collect(),
    };
    Ok(((message.name, *CounterKind::ALL.get(message.kind as usize).ok_or("its kind is unknown")?), stats))
}
