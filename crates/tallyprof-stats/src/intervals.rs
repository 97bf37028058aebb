//! The union of stretches of time.

use alloc::collections::BTreeMap;
use core::ops::Range;

use crate::{Merge, Span};

/// The time that some stretches cover, with overlaps counted once and gaps left out.
///
/// Stretches are half-open. Those that overlap or touch are joined and empty ones are dropped, so two
/// values are equal exactly when they cover the same time.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Intervals {
    end_by_start: BTreeMap<u64, u64>,
}

impl Intervals {
    /// Covers `stretch` too, in amortised logarithmic time. One that ends before it starts is empty.
    pub fn record(&mut self, stretch: Range<u64>) {
        if stretch.is_empty() {
            return;
        }
        let mut joined = stretch;
        while let Some((&start, &end)) = self.end_by_start.range(..=joined.end).next_back()
            && end >= joined.start
        {
            self.end_by_start.remove(&start);
            joined = joined.start.min(start)..joined.end.max(end);
        }
        self.end_by_start.insert(joined.start, joined.end);
    }

    /// How much time is covered.
    pub fn covered(&self) -> u64 {
        self.iter().map(|stretch| stretch.end - stretch.start).sum()
    }

    /// The hull of the covered time.
    pub fn span(&self) -> Span {
        match (self.iter().next(), self.iter().next_back()) {
            (Some(first), Some(last)) => Span::new(first.start..last.end),
            _ => Span::default(),
        }
    }

    /// The disjoint stretches, in ascending order. Collecting them gives back an equal value.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Range<u64>> + ExactSizeIterator {
        self.end_by_start.iter().map(|(&start, &end)| start..end)
    }
}

impl Merge for Intervals {
    fn merge(&mut self, other: &Self) {
        self.extend(other.iter());
    }
}

impl Extend<Range<u64>> for Intervals {
    fn extend<I: IntoIterator<Item = Range<u64>>>(&mut self, stretches: I) {
        stretches.into_iter().for_each(|stretch| self.record(stretch));
    }
}

impl FromIterator<Range<u64>> for Intervals {
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(stretches: I) -> Self {
        let mut intervals = Self::default();
        intervals.extend(stretches);
        intervals
    }
}
