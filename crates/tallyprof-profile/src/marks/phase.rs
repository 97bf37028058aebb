//! One phase over its occurrences.

use std::ops::Range;

use tallyprof_stats::{Counter, Floor, Histogram, Intervals, Merge, Peak, Span, Summary};

/// How the workers shared one occurrence of a phase.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WorkerTimes {
    /// Those who entered the phase.
    pub workers: u64,
    /// Their time in it, added up.
    pub busy_ns: u64,
    /// The time of the least busy one.
    pub least_ns: u64,
    /// The time of the busiest.
    pub most_ns: u64,
}

/// One occurrence of a phase. What was not measured is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Occurrence {
    /// From the first worker's entry to the last one's exit.
    pub span_ns: Option<u64>,
    /// The part of the span that lies between some worker's first entry and last exit.
    pub covered_ns: Option<u64>,
    /// The workers' part in it.
    pub worker_times: Option<WorkerTimes>,
}

/// The workers of one occurrence, on one clock. The default is a worker that stayed idle.
#[derive(Clone, Debug, Default, PartialEq, Eq, Merge)]
pub struct WorkerSpans {
    hull: Span,
    union: Intervals,
    busy_ns: Summary,
}

impl WorkerSpans {
    /// One worker, who was busy for `busy_ns` of the span from its first entry to its last exit.
    pub fn of_one(span: Range<u64>, busy_ns: u64) -> WorkerSpans {
        WorkerSpans {
            hull: Span::new(span.clone()),
            union: [span].into_iter().collect(),
            busy_ns: Summary::of(busy_ns),
        }
    }

    /// The timestamps become durations, which merge across occurrences and machines.
    pub fn occurrence(&self) -> Occurrence {
        let worker_times = WorkerTimes {
            workers: self.busy_ns.count(),
            busy_ns: u64::try_from(self.busy_ns.sum()).unwrap_or(u64::MAX),
            least_ns: self.busy_ns.min().unwrap_or(0),
            most_ns: self.busy_ns.max().unwrap_or(0),
        };
        Occurrence {
            span_ns: self.hull.length(),
            covered_ns: Some(self.union.covered()),
            worker_times: Some(worker_times),
        }
    }
}

/// A phase over its occurrences. A summary holds those that measured its figure.
#[derive(Clone, Debug, Default, PartialEq, Eq, Merge)]
#[non_exhaustive]
pub struct PhaseStats {
    /// As [`Occurrence::span_ns`].
    pub span_ns: Summary,
    /// As [`Occurrence::covered_ns`].
    pub covered_ns: Summary,
    /// As [`WorkerTimes::busy_ns`].
    pub busy_ns: Summary,
    /// As [`WorkerTimes::workers`].
    pub workers: Summary,
    /// The least time that any worker was busy in one occurrence.
    pub least_worker_ns: Floor,
    /// The most.
    pub most_worker_ns: Peak,
    pub(crate) occurrences: Counter,
    pub(crate) spans: Histogram,
    /// Span times workers, and the busy time of the occurrences that have both.
    pub(crate) offered_ns: Counter,
    pub(crate) used_ns: Counter,
    /// The busy time that there would be if all had worked as long as the busiest.
    pub(crate) paced_ns: Counter,
}

impl PhaseStats {
    /// Occurrences of one worker each, from the summary and the histogram of their durations.
    pub fn of_visits(durations: Summary, spans: Histogram) -> PhaseStats {
        let (visits, total) = (durations.count(), Counter::new(durations.sum()));
        PhaseStats {
            span_ns: durations,
            covered_ns: durations,
            busy_ns: durations,
            workers: Summary::from_parts(visits, visits.into(), [visits, 0, 0], 1, 1).unwrap_or_default(),
            least_worker_ns: durations.min().map(Floor::new).unwrap_or_default(),
            most_worker_ns: durations.max().map(Peak::new).unwrap_or_default(),
            occurrences: Counter::new(visits.into()),
            spans,
            offered_ns: total,
            used_ns: total,
            paced_ns: total,
        }
    }

    /// Adds one occurrence.
    pub fn record(&mut self, occurrence: &Occurrence) {
        self.occurrences.add(1);
        self.span_ns.extend(occurrence.span_ns);
        self.spans.extend(occurrence.span_ns);
        self.covered_ns.extend(occurrence.covered_ns);
        let Some(WorkerTimes { workers, busy_ns, least_ns, most_ns }) = occurrence.worker_times else {
            return;
        };
        self.busy_ns.record(busy_ns);
        self.workers.record(workers);
        if workers > 0 {
            self.least_worker_ns.record(least_ns);
            self.most_worker_ns.record(most_ns);
        }
        // A log rounds each figure on its own, which can leave the product below the sum.
        let for_all = |ns: u64| Counter::new((u128::from(ns) * u128::from(workers)).max(busy_ns.into()));
        self.paced_ns.merge(&for_all(most_ns));
        if let Some(span_ns) = occurrence.span_ns {
            self.offered_ns.merge(&for_all(span_ns));
            self.used_ns.add(busy_ns);
        }
    }

    /// How often it occurred.
    pub fn occurrences(&self) -> u128 {
        self.occurrences.get()
    }

    /// The distribution of the occurrences' spans.
    pub fn spans(&self) -> &Histogram {
        &self.spans
    }

    /// The span that `fraction` of the occurrences do not exceed, within 1%.
    pub fn quantile_ns(&self, fraction: f64) -> Option<u64> {
        super::quantile::quantile(&self.spans, &self.span_ns, fraction)
    }

    /// Busy time as a share of span times workers: 1 if all worked throughout.
    pub fn efficiency(&self) -> Option<f64> {
        (self.offered_ns.get() > 0).then(|| self.used_ns.get() as f64 / self.offered_ns.get() as f64)
    }

    /// By how much the busiest worker exceeds the mean one, as a fraction: 0 if all did the same.
    pub fn imbalance(&self) -> Option<f64> {
        let busy_ns = self.busy_ns.sum();
        (busy_ns > 0).then(|| self.paced_ns.get().saturating_sub(busy_ns) as f64 / busy_ns as f64)
    }
}
