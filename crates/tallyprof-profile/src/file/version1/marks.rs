//! Phases and counters.

use tallyprof_stats::Counter;

use super::message::{Message, by_tags};
use crate::file::check::{Checked, one_of};
use crate::marks::{
    Amount, AmountKey, CounterKind, CounterStats, Marks, Measure, OverRuns, PhaseStats, RunMarks,
};

pub(super) fn all_runs(message: &Message<'_>) -> Checked<Marks> {
    let phases = message.rows(1, |it| {
        let stats = by_tags!(it => PhaseStats {
            occurrences: 2, span_ns: 3, covered_ns: 4, busy_ns: 5, workers: 6, least_worker_ns: 7,
            most_worker_ns: 8, spans: 9, offered_ns: 10, used_ns: 11, paced_ns: 12
        });
        Ok((it.get(1)?, stats))
    })?;
    let counters = message.rows(2, |it| {
        let stats =
            by_tags!(it => CounterStats { values: 3, distribution: 4, per_cycle: 5, cycle_ns: 6, cycles: 7 });
        Ok(((it.get(1)?, one_of(it.get(2)?, CounterKind::ALL)?), stats))
    })?;
    let over_runs = message.rows(4, |it| {
        Ok((key(it)?, by_tags!(it => OverRuns { summary: 3, sources: 4, without_source: 5 })))
    })?;
    Ok(Marks { phases, counters, watched: message.get(3)?, over_runs })
}

pub(super) fn one_run(message: &Message<'_>) -> Checked<RunMarks> {
    let amounts = message
        .rows(2, |it| Ok((key(it)?, Amount { value: it.get::<Counter>(3)?.get(), sources: it.get(4)? })))?;
    Ok(RunMarks { sources: message.get(1)?, amounts })
}

fn key(message: &Message<'_>) -> Checked<AmountKey> {
    Ok((message.get(1)?, one_of(message.get(2)?, Measure::ALL)?))
}
