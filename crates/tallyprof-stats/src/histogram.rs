//! Log-linear buckets, for quantiles.

use alloc::collections::BTreeMap;

use crate::Merge;

/// Each power of two has 2⁶ buckets, so a bucket's middle is within 1/128 of all its values.
/// Stored histograms depend on this number.
const PRECISION_BITS: u32 = 6;

/// Fractions are rounded to this many parts, since in floats 0.07 of 100 values is more than 7.
const FRACTION_PARTS: u128 = 1_000_000_000_000;

/// The distribution of `u64` values, precise enough for quantiles within 1%.
///
/// All histograms share one layout: each value below 128 has its own bucket, and each higher power of
/// two is cut into 64 equal ones. Only occupied buckets take memory, and there are 3,776 at most.
/// A bucket's count saturates at `u64::MAX`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Histogram {
    /// By the bucket's lowest value. No count is 0.
    counts: BTreeMap<u64, u64>,
}

/// One occupied bucket of a [`Histogram`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bucket {
    /// The least value that falls in this bucket.
    pub lowest: u64,
    /// The greatest value that falls in this bucket.
    pub highest: u64,
    /// How many values fell in it.
    pub count: u64,
}

impl Histogram {
    /// Restores a stored histogram from the `(lowest, count)` of its [buckets](Self::buckets).
    ///
    /// Returns `None` unless they are buckets of the layout, occupied and each given once.
    pub fn from_buckets(buckets: impl IntoIterator<Item = (u64, u64)>) -> Option<Self> {
        let mut counts = BTreeMap::new();
        for (lowest, count) in buckets {
            if lowest & ignored_bits(lowest) != 0 || count == 0 || counts.insert(lowest, count).is_some() {
                return None;
            }
        }
        Some(Self { counts })
    }

    /// Adds one value.
    pub fn record(&mut self, value: u64) {
        self.record_many(value, 1);
    }

    /// Adds `copies` values that are all `value`.
    pub fn record_many(&mut self, value: u64, copies: u64) {
        if copies > 0 {
            let count = self.counts.entry(value & !ignored_bits(value)).or_default();
            *count = count.saturating_add(copies);
        }
    }

    /// How many values there are, or `u64::MAX` if there are more.
    pub fn count(&self) -> u64 {
        u64::try_from(self.wide_count()).unwrap_or(u64::MAX)
    }

    /// The least value that `fraction` of all values do not exceed, within 1%: 0.5 gives the median.
    ///
    /// The answer is the middle of a bucket, so it need not be a recorded value. It is `None` if there
    /// are no values, or if `fraction` is not in `0.0..=1.0`.
    pub fn quantile(&self, fraction: f64) -> Option<u64> {
        if !(0.0..=1.0).contains(&fraction) {
            return None;
        }
        let parts = libm::round(fraction * FRACTION_PARTS as f64) as u128;
        let rank = (self.wide_count() * parts).div_ceil(FRACTION_PARTS);
        let mut passed = 0;
        let bucket = self.buckets().find(|bucket| {
            passed += u128::from(bucket.count);
            passed >= rank
        })?;
        Some(bucket.lowest.midpoint(bucket.highest))
    }

    /// The occupied buckets, in ascending order.
    pub fn buckets(&self) -> impl DoubleEndedIterator<Item = Bucket> + ExactSizeIterator {
        self.counts.iter().map(|(&lowest, &count)| Bucket {
            lowest,
            highest: lowest | ignored_bits(lowest),
            count,
        })
    }

    fn wide_count(&self) -> u128 {
        self.counts.values().copied().map(u128::from).sum()
    }
}

impl Merge for Histogram {
    fn merge(&mut self, other: &Self) {
        for (&lowest, &count) in &other.counts {
            self.record_many(lowest, count);
        }
    }
}

impl Extend<u64> for Histogram {
    fn extend<I: IntoIterator<Item = u64>>(&mut self, values: I) {
        values.into_iter().for_each(|value| self.record(value));
    }
}

impl FromIterator<u64> for Histogram {
    fn from_iter<I: IntoIterator<Item = u64>>(values: I) -> Self {
        let mut histogram = Self::default();
        histogram.extend(values);
        histogram
    }
}

/// A mask of the low bits in which the values of `value`'s bucket differ.
fn ignored_bits(value: u64) -> u64 {
    let leading_bit = value.checked_ilog2().unwrap_or(0);
    (1 << leading_bit.saturating_sub(PRECISION_BITS)) - 1
}
