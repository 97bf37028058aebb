//! The ratio of two means: its test and its interval.
//!
//! The interval is Fieller's: the ratios r for which a t-test does not tell `new` from r × `old`.
//! The test is the paired one if the runs are pairs, and else Welch's. Unlike a test on logarithms,
//! it is about the means that are shown, takes zeros, and needs no more than a summary holds.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};
use tallyprof_stats::Summary;

/// Past this, the t-distribution is the normal one to within a few parts in a million.
const MOST_DEGREES: f64 = 1e6;
/// Enough to narrow the stretch from 0 to 1 down to the precision of a float.
const BISECTIONS: usize = 52;

/// One figure over the runs of one side.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moments {
    pub runs: f64,
    pub mean: f64,
    pub variance: f64,
    /// The variance that the way of measuring implies, even if the runs happen to agree.
    pub least_variance: f64,
}

impl Moments {
    /// `None` for fewer than two runs.
    pub fn of_summary(summary: &Summary) -> Option<Moments> {
        let (mean, variance) = (summary.mean()?, summary.variance()?);
        Some(Moments { runs: summary.count() as f64, mean, variance, least_variance: 0.0 })
    }

    pub fn of_values(values: &[f64]) -> Moments {
        let variance = covariance(values, values);
        Moments { runs: values.len() as f64, mean: mean(values), variance, least_variance: 0.0 }
    }
}

pub(super) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

pub(super) fn covariance(left: &[f64], right: &[f64]) -> f64 {
    let (left_mean, right_mean) = (mean(left), mean(right));
    let products = left.iter().zip(right).map(|(left, right)| (left - left_mean) * (right - right_mean));
    products.sum::<f64>() / (left.len() - 1) as f64
}

/// Ratios of new to old. `high` is infinite if the runs set no bound.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub fn times(self, factor: f64) -> Interval {
        Interval { low: self.low * factor, high: self.high * factor }
    }

    pub fn hull(self, other: Interval) -> Interval {
        Interval { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub fn intersection(self, other: Interval) -> Interval {
        Interval { low: self.low.max(other.low), high: self.high.min(other.high) }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Ratio {
    pub old: Moments,
    pub new: Moments,
    /// Between the two runs of a pair. `None` if the runs are not pairs.
    pub covariance: Option<f64>,
}

impl Ratio {
    /// Infinite from 0, and not a number if both means are 0.
    pub fn estimate(&self) -> f64 {
        self.new.mean / self.old.mean
    }

    /// The same figures, as if they came from `runs` runs a side.
    pub fn with_runs(self, runs: u64) -> Ratio {
        let runs = runs as f64;
        Ratio { old: Moments { runs, ..self.old }, new: Moments { runs, ..self.new }, ..self }
    }

    /// A few runs of skewed noise often miss its tail, and then look both fast and steady. This takes
    /// the side with fewer runs to be at least as noisy as the other.
    pub fn wary_of_skew(mut self) -> Ratio {
        let (few, many) = match self.old.runs < self.new.runs {
            true => (&mut self.old, self.new),
            false => (&mut self.new, self.old),
        };
        if few.runs < many.runs {
            let scale = (few.mean / many.mean).min(1.0);
            few.least_variance = few.least_variance.max(many.variance * scale * scale);
        }
        self
    }

    /// The two-sided p-value of the hypothesis that the true ratio is `ratio`.
    pub fn p_value(&self, ratio: f64) -> f64 {
        self.p_value_at(position_of(ratio))
    }

    /// Holds the true ratio but for a share `alpha` of the time. It excludes 1 exactly if the test does.
    pub fn interval(&self, alpha: f64) -> Interval {
        let estimate = position_of(self.estimate());
        let bound = |end: f64| {
            let unchanged = Some(0.5).filter(|middle| (middle - estimate) * (end - estimate) > 0.0);
            let rejected = unchanged.into_iter().chain([end]).find(|&at| self.p_value_at(at) < alpha);
            rejected.map_or(end, |rejected| bisect(estimate, rejected, |at| self.p_value_at(at) < alpha))
        };
        let interval = Interval { low: ratio_at(bound(0.0)), high: ratio_at(bound(1.0)) };
        interval.hull(Interval { low: self.estimate(), high: self.estimate() })
    }

    /// The least by which the new mean exceeds the old one, but for a share `alpha` of the time.
    pub fn least_gain(&self, alpha: f64) -> f64 {
        let gain = self.new.mean - self.old.mean;
        let is_too_small = |least: f64| {
            let old = Moments { mean: self.old.mean + least, ..self.old };
            Ratio { old, ..*self }.p_value(1.0) < alpha
        };
        if gain > 0.0 && is_too_small(0.0) { bisect(gain, 0.0, is_too_small) } else { 0.0 }
    }

    fn p_value_at(&self, position: f64) -> f64 {
        let (old, new) = (&self.old, &self.new);
        let (old_weight, new_weight) = (position, 1.0 - position);
        let gap = (new_weight * new.mean - old_weight * old.mean).abs();
        if gap == 0.0 {
            return 1.0;
        }
        let (old_scale, new_scale) = (old_weight.powi(2) / old.runs, new_weight.powi(2) / new.runs);
        let (old_part, new_part) = (old_scale * old.variance, new_scale * new.variance);
        let (variance, degrees) = match self.covariance {
            Some(covariance) => {
                (old_part + new_part - 2.0 * old_weight * new_weight * covariance / old.runs, old.runs - 1.0)
            }
            None => {
                let scatter = old_part.powi(2) / (old.runs - 1.0) + new_part.powi(2) / (new.runs - 1.0);
                (old_part + new_part, (old_part + new_part).powi(2) / scatter)
            }
        };
        // The least variance is known, not estimated, so it gets the normal distribution.
        let least_variance = old_scale * old.least_variance + new_scale * new.least_variance;
        two_tails(gap, variance, degrees).max(two_tails(gap, least_variance, f64::INFINITY))
    }
}

/// Maps the ratios from 0 to infinity onto 0 to 1, so that both ends can be tested and bisected.
fn position_of(ratio: f64) -> f64 {
    if ratio.is_infinite() { 1.0 } else { ratio / (1.0 + ratio) }
}

fn ratio_at(position: f64) -> f64 {
    position / (1.0 - position)
}

fn bisect(mut accepted: f64, mut rejected: f64, is_rejected: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..BISECTIONS {
        let middle = accepted.midpoint(rejected);
        *(if is_rejected(middle) { &mut rejected } else { &mut accepted }) = middle;
    }
    accepted
}

fn two_tails(gap: f64, variance: f64, degrees: f64) -> f64 {
    if variance <= 0.0 {
        return 0.0;
    }
    let statistic = gap / variance.sqrt();
    let student = StudentsT::new(0.0, 1.0, degrees).ok().filter(|_| degrees < MOST_DEGREES);
    2.0 * student.map_or_else(|| Normal::standard().sf(statistic), |student| student.sf(statistic))
}

/// Whether the runs, in order of time, come two by two with one from each side. Each list ascends.
pub(super) fn are_pairs([old, new]: [Vec<u64>; 2]) -> bool {
    let pairs: Vec<_> = old.iter().zip(&new).map(|(&old, &new)| [old.min(new), old.max(new)]).collect();
    let is_in_turn = pairs.as_flattened().is_sorted_by(|earlier, later| 0 < *earlier && earlier < later);
    old.len() == new.len() && pairs.len() > 1 && is_in_turn
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_side_may_lead_a_pair() {
        assert!(are_pairs([vec![1, 3, 5], vec![2, 4, 6]]));
        assert!(are_pairs([vec![1, 4, 5], vec![2, 3, 6]]));
    }

    #[test]
    fn blocks_extra_runs_and_unknown_times_are_not_pairs() {
        assert!(!are_pairs([vec![1, 2], vec![3, 4]]));
        assert!(!are_pairs([vec![1, 3, 4], vec![2, 5, 6]]));
        assert!(!are_pairs([vec![1, 3, 5], vec![2, 4]]));
        assert!(!are_pairs([vec![1, 3], vec![1, 3]]));
        assert!(!are_pairs([vec![0, 2], vec![1, 3]]));
        assert!(!are_pairs([vec![1], vec![2]]));
    }
}
