//! How well a mean over runs is known.

use statrs::distribution::{ContinuousCDF, StudentsT};
use tallyprof_stats::Summary;

const CONFIDENCE: f64 = 0.95;
/// Far past this, statrs loses accuracy, while the quantile falls by only another 0.01%.
const MOST_DEGREES_OF_FREEDOM: u64 = 10_000;

/// As a fraction of the mean. `None` for fewer than two values, or a mean of 0.
pub(crate) fn relative_standard_error(summary: &Summary) -> Option<f64> {
    let mean = summary.mean().filter(|&mean| mean > 0.0)?;
    Some(summary.stddev()? / (summary.count() as f64).sqrt() / mean)
}

/// Half the width of the mean's 95% confidence interval by Student's t, as a fraction of the mean.
/// `None` for fewer than two values, or a mean of 0.
pub fn relative_margin(summary: &Summary) -> Option<f64> {
    let error = relative_standard_error(summary)?;
    let student = StudentsT::new(0.0, 1.0, (summary.count() - 1).min(MOST_DEGREES_OF_FREEDOM) as f64).ok()?;
    Some(error * student.inverse_cdf(f64::midpoint(1.0, CONFIDENCE)))
}
