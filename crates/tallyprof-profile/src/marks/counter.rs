//! Counters, peaks, observations and tags.

use std::collections::BTreeSet;

use tallyprof_stats::{Histogram, Merge, Summary};

/// What the values given under a name mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CounterKind {
    /// They add up.
    Counter,
    /// The greatest counts.
    Peak,
    /// Each is a measurement of its own.
    Observation,
    /// Each is 1, for one use of the text that ends the name.
    Tag,
}

impl CounterKind {
    /// In the order of their numbers in a file.
    pub(crate) const ALL: [CounterKind; 4] =
        [CounterKind::Counter, CounterKind::Peak, CounterKind::Observation, CounterKind::Tag];

    /// The name that reports show.
    pub fn name(self) -> &'static str {
        ["counter", "peak", "observation", "tag"][self as usize]
    }
}

/// The values given under one name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Merge)]
#[non_exhaustive]
pub struct CounterStats {
    /// All of them.
    pub values: Summary,
    /// The same, for observations only.
    pub distribution: Histogram,
    /// The total or peak of each finished cycle that had a value.
    pub per_cycle: Summary,
    /// The span of each of those cycles.
    pub cycle_ns: Summary,
    /// The rows of those cycles.
    pub cycles: BTreeSet<String>,
}

impl CounterStats {
    /// The observation that `fraction` of them do not exceed, within 1%.
    pub fn quantile(&self, fraction: f64) -> Option<u64> {
        super::quantile::quantile(&self.distribution, &self.values, fraction)
    }
}
