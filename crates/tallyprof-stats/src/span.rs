//! The hull of stretches of time.

use core::ops::Range;

use crate::{Floor, Merge, Peak};

/// From the earliest start to the latest end of some stretches of time, gaps included.
///
/// A stretch of no length still counts, as an instant. One that ends before it starts is taken for the
/// instant of its start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Merge)]
pub struct Span {
    start: Floor,
    end: Peak,
}

impl Span {
    /// The span of one stretch.
    pub fn new(stretch: Range<u64>) -> Self {
        Self { start: Floor::new(stretch.start), end: Peak::new(stretch.end.max(stretch.start)) }
    }

    /// Widens the span to take in `stretch`.
    pub fn record(&mut self, stretch: Range<u64>) {
        self.merge(&Self::new(stretch));
    }

    /// The earliest start and the latest end, or `None` if there has been no stretch.
    pub fn get(&self) -> Option<Range<u64>> {
        Some(self.start.get()?..self.end.get()?)
    }

    /// The time from start to end, or `None` if there has been no stretch.
    pub fn length(&self) -> Option<u64> {
        self.get().map(|hull| hull.end - hull.start)
    }
}
