//! A quotient that stays exact until it is shown.

use std::num::NonZeroU64;

use tallyprof_profile::Spread;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Mean {
    sum: u128,
    count: NonZeroU64,
}

impl Mean {
    pub fn new(sum: u128, count: u64) -> Option<Mean> {
        Some(Mean { sum, count: NonZeroU64::new(count)? })
    }

    pub fn of(spread: impl Into<Spread>) -> Option<Mean> {
        let spread = spread.into();
        Mean::new(spread.sum(), spread.count())
    }

    pub fn count(self) -> u64 {
        self.count.get()
    }

    /// The whole part, and what is left of the sum.
    pub fn divided(self) -> (u128, u128) {
        let count = u128::from(self.count());
        (self.sum / count, self.sum % count)
    }

    pub fn whole(self) -> Option<u128> {
        let (whole, rest) = self.divided();
        (rest == 0).then_some(whole)
    }

    pub fn to_f64(self) -> f64 {
        self.sum as f64 / self.count() as f64
    }

    /// The whole part and 64 bits of fraction: floats would take large counts that differ for equal.
    pub fn fixed_point(self) -> (u128, u64) {
        let (whole, rest) = self.divided();
        (whole, ((rest << 64) / u128::from(self.count())) as u64)
    }
}
