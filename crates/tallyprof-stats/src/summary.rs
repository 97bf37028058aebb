//! Count, sum, sum of squares and range, held in integers.

use ethnum::U256;

use crate::Merge;

/// The count, mean, deviation and range of `u64` values.
///
/// Only integers are stored, so the order of recording and merging leaves no trace. They are exact for
/// up to `u64::MAX` values of any size. Past that they saturate: the laws of [`Merge`] still hold and
/// the range stays exact, but the mean and the deviation lose their meaning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Summary {
    count: u64,
    sum: u128,
    sum_of_squares: [u64; 3],
    // Both are 0 while `count` is, so that there is one empty value.
    min: u64,
    max: u64,
}

impl Summary {
    /// The summary of one value.
    #[inline]
    pub fn of(value: u64) -> Self {
        Self { count: 1, sum: value.into(), sum_of_squares: narrow(square(value)), min: value, max: value }
    }

    /// Restores a stored summary. The parts of the empty one are all 0.
    ///
    /// Returns `None` if the parts contradict each other: the sum must fit the count and the range, and
    /// the sum of squares must have the sum's parity and lie between those of the most even and the most
    /// spread-out values that fit the rest. Whatever is accepted has its mean within its range and a
    /// variance that is not negative.
    pub fn from_parts(count: u64, sum: u128, sum_of_squares: [u64; 3], min: u64, max: u64) -> Option<Self> {
        let summary = Self { count, sum, sum_of_squares, min, max };
        let is_possible = match count {
            0 => summary == Self::default(),
            1 => summary == Self::of(min),
            u64::MAX => min <= max && summary.could_be_saturated(),
            _ => min <= max && summary.sums_fit_range(),
        };
        is_possible.then_some(summary)
    }

    /// Adds one value.
    #[inline]
    pub fn record(&mut self, value: u64) {
        self.merge(&Self::of(value));
    }

    /// This summary with zeros added until it has `count` values; unchanged if it has as many already.
    #[must_use]
    pub fn padded_to(&self, count: u64) -> Self {
        if count > self.count { Self { count, min: 0, ..*self } } else { *self }
    }

    /// How many values there are.
    pub const fn count(&self) -> u64 {
        self.count
    }

    /// The sum of the values.
    pub const fn sum(&self) -> u128 {
        self.sum
    }

    /// The sum of the values' squares: a 192-bit integer, least significant word first.
    pub const fn sum_of_squares(&self) -> [u64; 3] {
        self.sum_of_squares
    }

    /// The least value, or `None` if there are none.
    pub fn min(&self) -> Option<u64> {
        (self.count > 0).then_some(self.min)
    }

    /// The greatest value, or `None` if there are none.
    pub fn max(&self) -> Option<u64> {
        (self.count > 0).then_some(self.max)
    }

    /// The arithmetic mean, or `None` if there are no values.
    pub fn mean(&self) -> Option<f64> {
        // Rounding the sum may carry the quotient just outside the range.
        (self.count > 0)
            .then(|| (self.sum as f64 / self.count as f64).clamp(self.min as f64, self.max as f64))
    }

    /// The sample variance, whose divisor is n − 1, or `None` for fewer than two values.
    pub fn variance(&self) -> Option<f64> {
        if self.count < 2 {
            return None;
        }
        // nΣx² − (Σx)² fits 256 bits, so the subtraction that would cancel in floats is exact.
        let (count, sum) = (U256::from(self.count), U256::from(self.sum));
        let scatter = (count * widen(self.sum_of_squares)).saturating_sub(sum * sum);
        Some(scatter.as_f64() / (count * (count - 1)).as_f64())
    }

    /// The sample standard deviation, or `None` for fewer than two values.
    pub fn stddev(&self) -> Option<f64> {
        self.variance().map(libm::sqrt)
    }

    /// Needs `count >= 2` and `min <= max`.
    fn sums_fit_range(&self) -> bool {
        let (count, min, max) = (u128::from(self.count), u128::from(self.min), u128::from(self.max));
        if !((count - 1) * min + max..=(count - 1) * max + min).contains(&self.sum) {
            return false;
        }
        // One value is `min` and one is `max`. Only the others are free.
        let free = FreeValues { count: count - 2, sum: self.sum - min - max, min, max };
        let ends = square(self.min) + square(self.max);
        let squares = widen(self.sum_of_squares);
        (ends + free.least_squares()..=ends + free.greatest_squares()).contains(&squares)
            && squares.low() % 2 == self.sum % 2
    }

    /// A saturated count understates the true one, so only lower bounds remain. Needs `min <= max`.
    fn could_be_saturated(&self) -> bool {
        let others = U256::from(self.count - 1);
        U256::from(self.sum) >= others * U256::from(self.min) + U256::from(self.max)
            && widen(self.sum_of_squares) >= others * square(self.min) + square(self.max)
    }
}

impl Merge for Summary {
    #[inline]
    fn merge(&mut self, other: &Self) {
        if other.count == 0 {
            return;
        }
        self.min = if self.count == 0 { other.min } else { self.min.min(other.min) };
        self.max = self.max.max(other.max);
        self.count = self.count.saturating_add(other.count);
        self.sum = self.sum.saturating_add(other.sum);
        self.sum_of_squares = narrow(widen(self.sum_of_squares) + widen(other.sum_of_squares));
    }
}

impl Extend<u64> for Summary {
    fn extend<I: IntoIterator<Item = u64>>(&mut self, values: I) {
        values.into_iter().for_each(|value| self.record(value));
    }
}

impl FromIterator<u64> for Summary {
    fn from_iter<I: IntoIterator<Item = u64>>(values: I) -> Self {
        let mut summary = Self::default();
        summary.extend(values);
        summary
    }
}

/// Any `count` integers in `min..=max` that add up to `sum`. Some such integers must exist.
struct FreeValues {
    count: u128,
    sum: u128,
    min: u128,
    max: u128,
}

impl FreeValues {
    /// The sum of squares when the values differ by at most 1.
    fn least_squares(&self) -> U256 {
        let Some(level) = self.sum.checked_div(self.count) else { return U256::ZERO };
        let raised = self.sum % self.count;
        squares(self.count - raised, level) + squares(raised, level + 1)
    }

    /// The sum of squares when all values but one are at an end of the range.
    fn greatest_squares(&self) -> U256 {
        let (excess, width) = (self.sum - self.count * self.min, self.max - self.min);
        if excess == self.count * width {
            return squares(self.count, self.max);
        }
        let (at_max, between) = (excess / width, self.min + excess % width);
        squares(at_max, self.max) + squares(1, between) + squares(self.count - at_max - 1, self.min)
    }
}

fn squares(copies: u128, value: u128) -> U256 {
    U256::from(copies) * U256::from(value) * U256::from(value)
}

#[inline]
fn square(value: u64) -> U256 {
    U256::from(u128::from(value) * u128::from(value))
}

#[inline]
fn widen([low, middle, high]: [u64; 3]) -> U256 {
    U256::from_words(high.into(), u128::from(middle) << 64 | u128::from(low))
}

/// Saturates at 192 bits.
#[inline]
fn narrow(value: U256) -> [u64; 3] {
    let (high, low) = value.into_words();
    u64::try_from(high).map_or([u64::MAX; 3], |high| [low as u64, (low >> 64) as u64, high])
}
