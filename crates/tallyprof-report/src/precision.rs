//! How well a mean over runs is known.

use rustc_hash::FxHashMap;
use statrs::distribution::{ContinuousCDF, StudentsT};
use tallyprof_profile::MetricFigures;
use tallyprof_stats::Summary;

const CONFIDENCE: f64 = 0.95;
const NORMAL_QUANTILE: f64 = 1.959_964;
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
    Some(relative_standard_error(summary)? * student_quantile(summary.count() - 1)?)
}

fn student_quantile(degrees_of_freedom: u64) -> Option<f64> {
    let student = StudentsT::new(0.0, 1.0, degrees_of_freedom.min(MOST_DEGREES_OF_FREEDOM) as f64).ok()?;
    Some(student.inverse_cdf(f64::midpoint(1.0, CONFIDENCE)))
}

/// Gives 95% intervals for the mean of a run's sampled cost in each function.
pub(crate) struct SampledIntervals {
    period: Option<f64>,
    /// Of all functions, over all runs.
    whole: f64,
    /// By the number of runs. Each takes a search.
    quantiles: FxHashMap<u64, Option<f64>>,
}

impl SampledIntervals {
    pub fn new(metric: MetricFigures<'_>) -> Self {
        Self { period: metric.period(), whole: metric.sum() as f64, quantiles: FxHashMap::default() }
    }

    /// Covers both the spread between runs and the chance in sampling: a few runs that agree on one
    /// sample each prove little. `None` if neither is known.
    pub fn of(&mut self, cost: &Summary) -> Option<[f64; 2]> {
        match (self.between_runs(cost), self.of_sampling(cost)) {
            (Some([low, high]), Some([least, most])) => Some([low.min(least), high.max(most)]),
            (one, other) => one.or(other),
        }
    }

    fn between_runs(&mut self, cost: &Summary) -> Option<[f64; 2]> {
        let (mean, runs) = (cost.mean()?, cost.count());
        let error = cost.stddev()? / (runs as f64).sqrt();
        let margin = error * (*self.quantiles.entry(runs).or_insert_with(|| student_quantile(runs - 1)))?;
        Some([(mean - margin).max(0.0), mean + margin])
    }

    /// Wilson's interval for its share of the samples.
    fn of_sampling(&self, cost: &Summary) -> Option<[f64; 2]> {
        let samples = Some(self.whole / self.period?).filter(|&samples| samples > 0.0)?;
        let (share, pull) = (cost.sum() as f64 / self.whole, NORMAL_QUANTILE.powi(2) / samples);
        let margin = (pull * (share * (1.0 - share) + pull / 4.0)).sqrt();
        let per_run = self.whole / cost.count() as f64 / (1.0 + pull);
        Some([-margin, margin].map(|margin| (share + pull / 2.0 + margin).max(0.0) * per_run))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn interval(period: Option<f64>, whole: f64, times: &[u64]) -> Option<[f64; 2]> {
        let mut intervals = SampledIntervals { period, whole, quantiles: FxHashMap::default() };
        intervals.of(&times.iter().copied().collect()).map(|ends| ends.map(f64::round))
    }

    #[test]
    fn one_run_has_wilsons_interval() {
        // 81 of 263 gives 0.2553 to 0.3662.
        assert_eq!(interval(Some(10_000.0 / 263.0), 10_000.0, &[3080]), Some([2553.0, 3662.0]));
        assert_eq!(interval(None, 10_000.0, &[3080]), None);
    }

    #[test]
    fn runs_that_differ_have_students_interval() {
        // 2000 ± 4.3027 × 100 / √3.
        assert_eq!(interval(Some(1.0), 60_000.0, &[1900, 2000, 2100]), Some([1752.0, 2248.0]));
    }

    #[test]
    fn runs_that_agree_on_few_samples_are_still_unsure() {
        // 2 of 100 gives 0.005502 to 0.070012, of 50,000.
        assert_eq!(interval(Some(1000.0), 100_000.0, &[1000, 1000]), Some([275.0, 3501.0]));
    }
}
