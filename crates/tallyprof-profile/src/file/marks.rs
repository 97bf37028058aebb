//! Between phases and counters and their messages. A profile without any has none.

use tallyprof_stats::{Floor, Histogram, Peak};

use super::numbers::{Checked, all, counter, encode, encode_summary, summary, table};
use super::wire::marks as wire;
use crate::ids::Count;
use crate::marks::{
    Amount, AmountKey, CounterKind, CounterStats, Marks, Measure, OverRuns, PhaseStats, RunMarks,
};

pub(super) fn encode_marks(marks: &Marks) -> Option<wire::Marks> {
    let counters = marks.counters.iter().map(|((name, kind), stats)| wire::Counter {
        name: name.clone(),
        kind: *kind as u32,
        values: encode_summary(&stats.values),
        distribution: encode_histogram(&stats.distribution),
        per_cycle: encode_summary(&stats.per_cycle),
        cycle_ns: encode_summary(&stats.cycle_ns),
        cycles: stats.cycles.iter().cloned().collect(),
    });
    let over_runs = marks.over_runs.iter().map(|((name, measure), over)| wire::OverRuns {
        name: name.clone(),
        measure: *measure as u32,
        summary: encode_summary(&over.summary),
        witnesses: over.witnesses,
        unwitnessed: over.unwitnessed.0,
    });
    (!(marks.phases.is_empty() && marks.counters.is_empty() && marks.watched.is_empty())).then(|| {
        wire::Marks {
            phases: marks.phases.iter().map(|(name, stats)| encode_phase(name, stats)).collect(),
            counters: counters.collect(),
            watched: marks.watched.iter().map(|(&witnesses, runs)| (witnesses, runs.0)).collect(),
            over_runs: over_runs.collect(),
        }
    })
}

fn encode_phase(name: &str, stats: &PhaseStats) -> wire::Phase {
    wire::Phase {
        name: name.to_owned(),
        occurrences: encode(stats.occurrences.get()),
        span_ns: encode_summary(&stats.span_ns),
        covered_ns: encode_summary(&stats.covered_ns),
        busy_ns: encode_summary(&stats.busy_ns),
        workers: encode_summary(&stats.workers),
        least_worker_ns: stats.least_worker_ns.get(),
        most_worker_ns: stats.most_worker_ns.get(),
        spans: encode_histogram(&stats.spans),
        offered_ns: encode(stats.offered_ns.get()),
        used_ns: encode(stats.used_ns.get()),
        paced_ns: encode(stats.paced_ns.get()),
    }
}

fn encode_histogram(histogram: &Histogram) -> wire::Histogram {
    let (lowest, counts) = histogram.buckets().map(|bucket| (bucket.lowest, bucket.count)).unzip();
    wire::Histogram { lowest, counts }
}

pub(super) fn encode_run(run: &RunMarks) -> Option<wire::RunMarks> {
    let amounts = run.amounts.iter().map(|((name, measure), amount)| wire::Amount {
        name: name.clone(),
        measure: *measure as u32,
        value: encode(amount.value),
        witnesses: amount.witnesses,
    });
    (*run != RunMarks::default())
        .then(|| wire::RunMarks { witnesses: run.witnesses, amounts: amounts.collect() })
}

pub(super) fn marks(message: wire::Marks) -> Checked<Marks> {
    Ok(Marks {
        phases: table("phase", message.phases, phase)?.into_iter().collect(),
        counters: table("counter", message.counters, counter_stats)?.into_iter().collect(),
        watched: message.watched.into_iter().map(|(witnesses, runs)| (witnesses, Count(runs))).collect(),
        over_runs: table("total over runs", message.over_runs, over_runs)?.into_iter().collect(),
    })
}

pub(super) fn run(message: wire::RunMarks) -> Checked<RunMarks> {
    let amounts = all(message.amounts, |wire::Amount { name, measure, value, witnesses }| {
        Ok((amount_key(name, measure)?, Amount { value: counter(&value)?.get(), witnesses }))
    })?;
    Ok(RunMarks { witnesses: message.witnesses, amounts })
}

fn amount_key(name: String, measure: u32) -> Checked<AmountKey> {
    Ok((name, *Measure::ALL.get(measure as usize).ok_or("a measure is unknown")?))
}

fn over_runs(message: wire::OverRuns) -> Checked<(AmountKey, OverRuns)> {
    let (witnesses, unwitnessed) = (message.witnesses, Count(message.unwitnessed));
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
