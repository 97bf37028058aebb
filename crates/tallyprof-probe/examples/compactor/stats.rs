//! The way without a profiler: each worker fills a struct of its own, and the structs are merged.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use tallyprof_stats::{Counter, Intervals, Merge, Span, Summary};

/// One phase of one compaction. A worker that skips the phase leaves it empty, which changes no merge.
#[derive(Clone, Default, Merge)]
pub struct PhaseTimes {
    hull: Span,
    union: Intervals,
    busy_ns: Summary,
}

impl PhaseTimes {
    pub fn record(&mut self, stretch: Range<u64>) {
        self.busy_ns.record(stretch.end - stretch.start);
        self.hull.record(stretch.clone());
        self.union.record(stretch);
    }
}

#[derive(Default, Merge)]
pub struct WorkerStats {
    pub phases: BTreeMap<&'static str, PhaseTimes>,
    pub moved_objects: Counter,
    pub moved_bytes: Counter,
    pub fixed_up_objects: Counter,
}

/// Over all compactions. Their timestamps have nothing to do with each other, so only durations are kept.
#[derive(Default)]
pub struct History {
    /// Span, covered time, busy time and workers.
    phases: BTreeMap<&'static str, [Summary; 4]>,
    pub counters: BTreeMap<String, Counter>,
}

impl History {
    pub fn add(&mut self, all: &WorkerStats) {
        for (&name, PhaseTimes { hull, union, busy_ns }) in &all.phases {
            let figures =
                [hull.length().unwrap_or(0), union.covered(), busy_ns.sum() as u64, busy_ns.count()];
            self.phases.entry(name).or_default().merge(&figures.map(Summary::of));
        }
        let WorkerStats { moved_objects, moved_bytes, fixed_up_objects, .. } = all;
        let counters = [
            ("moved_objects", moved_objects),
            ("moved_bytes", moved_bytes),
            ("fixed_up_objects", fixed_up_objects),
        ];
        counters
            .into_iter()
            .for_each(|(name, count)| self.counters.entry(name.to_owned()).or_default().merge(count));
    }
}

impl fmt::Display for History {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            out,
            "{:<12}{:>7}{:>12}{:>12}{:>12}{:>9}",
            "mean of", "count", "span µs", "covered µs", "busy µs", "workers"
        )?;
        for (name, figures) in &self.phases {
            let [span, covered, busy, workers] = figures.map(|summary| summary.mean().unwrap_or(0.0));
            let ([span, covered, busy], count) =
                ([span, covered, busy].map(|ns| ns / 1e3), figures[0].count());
            writeln!(out, "{name:<12}{count:>7}{span:>12.1}{covered:>12.1}{busy:>12.1}{workers:>9.1}")?;
        }
        writeln!(out)?;
        self.counters.iter().try_for_each(|(name, count)| writeln!(out, "{name}: {}", count.get()))
    }
}
