//! Quantiles of values that have both a histogram and a summary.

use tallyprof_stats::{Histogram, Summary};

/// The middle of a bucket may lie outside the range, which is exact.
pub(super) fn quantile(histogram: &Histogram, range: &Summary, fraction: f64) -> Option<u64> {
    Some(histogram.quantile(fraction)?.clamp(range.min()?, range.max()?))
}
