//! From phases and counters to their messages. A profile without any has none.

use tallyprof_stats::Histogram;

use super::{ObjectNames, arcs, counter, lines, number, population, stacks, summary, totals};
use crate::file::wire::marks as wire;
use crate::marks::{Marks, PhaseStats, RunMarks};

pub(super) fn marks(marks: &Marks) -> Option<wire::Marks> {
    let counters = marks.counters.iter().map(|((name, kind), stats)| wire::Counter {
        name: name.clone(),
        kind: *kind as u32,
        values: summary(&stats.values),
        distribution: histogram(&stats.distribution),
        per_cycle: summary(&stats.per_cycle),
        cycle_ns: summary(&stats.cycle_ns),
        cycles: stats.cycles.iter().cloned().collect(),
    });
    let over_runs = marks.over_runs.iter().map(|((name, measure), over)| wire::OverRuns {
        name: name.clone(),
        measure: *measure as u32,
        summary: summary(&over.summary),
        witnesses: over.witnesses,
        unwitnessed: over.unwitnessed.0,
    });
    let sampled = marks.sampled.iter().map(|(phase, sampled)| wire::Sampled {
        phase: phase.clone(),
        runs: population(&sampled.runs),
        ranks: population(&sampled.ranks),
        threads: population(&sampled.threads),
        stacks: stacks(&sampled.paths),
        arcs: arcs(&sampled.paths),
        lines: lines(&sampled.paths),
    });
    (!marks.is_empty()).then(|| wire::Marks {
        phases: marks.phases.iter().map(|(name, stats)| phase(name, stats)).collect(),
        counters: counters.collect(),
        watched: marks.watched.iter().map(|(&witnesses, runs)| (witnesses, runs.0)).collect(),
        over_runs: over_runs.collect(),
        sampled: sampled.collect(),
    })
}

fn phase(name: &str, stats: &PhaseStats) -> wire::Phase {
    wire::Phase {
        name: name.to_owned(),
        occurrences: counter(&stats.occurrences),
        span_ns: summary(&stats.span_ns),
        covered_ns: summary(&stats.covered_ns),
        busy_ns: summary(&stats.busy_ns),
        workers: summary(&stats.workers),
        least_worker_ns: stats.least_worker_ns.get(),
        most_worker_ns: stats.most_worker_ns.get(),
        spans: histogram(&stats.spans),
        offered_ns: counter(&stats.offered_ns),
        used_ns: counter(&stats.used_ns),
        paced_ns: counter(&stats.paced_ns),
    }
}

fn histogram(histogram: &Histogram) -> wire::Histogram {
    let (lowest, counts) = histogram.buckets().map(|bucket| (bucket.lowest, bucket.count)).unzip();
    wire::Histogram { lowest, counts }
}

pub(super) fn run_marks(run: &RunMarks, objects: &ObjectNames) -> Option<wire::RunMarks> {
    let amounts = run.amounts.iter().map(|((name, measure), amount)| wire::Amount {
        name: name.clone(),
        measure: *measure as u32,
        value: number(&amount.value.to_le_bytes()),
        witnesses: amount.witnesses,
    });
    let sampled = run
        .sampled
        .iter()
        .map(|(phase, it)| wire::RunSampled { phase: phase.clone(), totals: totals(it, objects) });
    (*run != RunMarks::default()).then(|| wire::RunMarks {
        witnesses: run.witnesses,
        amounts: amounts.collect(),
        sampled: sampled.collect(),
    })
}
