//! The greatest and the least value seen.

use crate::Merge;

/// A high-water mark, which merges by maximum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Peak(Option<u64>);

impl Peak {
    /// The peak of one value.
    pub const fn new(value: u64) -> Self {
        Self(Some(value))
    }

    /// Raises the peak to `value`, if that is higher.
    #[inline]
    pub fn record(&mut self, value: u64) {
        self.merge(&Self::new(value));
    }

    /// The greatest value, or `None` if there has been none.
    pub const fn get(&self) -> Option<u64> {
        self.0
    }
}

impl Merge for Peak {
    #[inline]
    fn merge(&mut self, other: &Self) {
        self.0 = self.0.into_iter().chain(other.0).max();
    }
}

/// A low-water mark, which merges by minimum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Floor(Option<u64>);

impl Floor {
    /// The floor of one value.
    pub const fn new(value: u64) -> Self {
        Self(Some(value))
    }

    /// Lowers the floor to `value`, if that is lower.
    #[inline]
    pub fn record(&mut self, value: u64) {
        self.merge(&Self::new(value));
    }

    /// The least value, or `None` if there has been none.
    pub const fn get(&self) -> Option<u64> {
        self.0
    }
}

impl Merge for Floor {
    #[inline]
    fn merge(&mut self, other: &Self) {
        self.0 = self.0.into_iter().chain(other.0).min();
    }
}
