//! A total.

use crate::Merge;

/// A total, which merges by adding. It saturates at `u128::MAX`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Counter(u128);

impl Counter {
    /// A counter that stands at `total`.
    pub const fn new(total: u128) -> Self {
        Self(total)
    }

    /// Raises the total by `amount`.
    #[inline]
    pub fn add(&mut self, amount: u64) {
        self.merge(&Self(amount.into()));
    }

    /// The total.
    pub const fn get(&self) -> u128 {
        self.0
    }
}

impl Merge for Counter {
    #[inline]
    fn merge(&mut self, other: &Self) {
        self.0 = self.0.saturating_add(other.0);
    }
}
