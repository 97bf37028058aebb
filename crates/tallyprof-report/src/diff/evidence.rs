//! All that the runs say of one figure, as one interval.

use super::ratio::{Interval, Ratio};

/// The chance of any wrong interval in a whole diff.
pub(super) const ALPHA: f64 = 0.05;
/// Estimates of the runs needed stop here.
pub(super) const MOST_RUNS: u64 = 10_000;

#[derive(Clone, Copy, Debug)]
pub(super) struct Evidence {
    pub own: Ratio,
    /// The figure as a multiple of the rest of its run.
    pub against_rest: Option<Ratio>,
    /// This figure's part of [`ALPHA`].
    pub alpha: f64,
}

impl Evidence {
    /// There are two ways to rule a ratio out, each with half of the level. The figure's own test
    /// may do it. Or the test against the rest may, which is sharper, but would be misled if the
    /// rest had changed unnoticed. So it has to hold whether what the rest did was noise or real,
    /// and the figure's own test has to agree, uncorrected.
    pub fn interval(&self) -> Interval {
        let Some(against_rest) = self.against_rest else { return self.own.interval(self.alpha) };
        let if_noise = against_rest.interval(self.alpha / 2.0);
        let if_real = if_noise.times(self.ratio_of_rest(&against_rest));
        self.own
            .interval(self.alpha / 2.0)
            .intersection(if_noise.hull(if_real).hull(self.own.interval(ALPHA)))
    }

    /// Whether `ratio` lies outside the interval. Far quicker than finding it.
    pub fn excludes(&self, ratio: f64) -> bool {
        let own = self.own.p_value(ratio);
        let Some(rest) = self.against_rest else { return own < self.alpha };
        let agree = (rest.estimate() > ratio) == (self.own.estimate() > ratio);
        let readings = [ratio, ratio / self.ratio_of_rest(&rest)];
        let by_rest = || readings.into_iter().all(|ratio| rest.p_value(ratio) < self.alpha / 2.0);
        own < self.alpha / 2.0 || (own < ALPHA && agree && by_rest())
    }

    /// What the rest seems to have done. A figure that is 0 on either side does not tell.
    fn ratio_of_rest(&self, against_rest: &Ratio) -> f64 {
        Some(self.own.estimate() / against_rest.estimate()).filter(|ratio| ratio.is_normal()).unwrap_or(1.0)
    }

    /// About how many runs a side would give a verdict, if the means and the noise stayed as they are.
    /// Past `kept_runs`, a profile has no pairs and no rest.
    pub fn runs_needed(&self, threshold: f64, kept_runs: u64) -> Option<u64> {
        let present = self.own.old.runs.min(self.own.new.runs) as u64;
        let more = |&runs: &u64| runs.checked_add(1 + runs / 10).filter(|&runs| runs <= MOST_RUNS);
        let mut candidates = std::iter::successors(more(&present), more);
        candidates.find(|&runs| self.with_runs(runs, runs <= kept_runs).is_settled(threshold))
    }

    fn with_runs(&self, runs: u64, are_kept: bool) -> Evidence {
        let own = Ratio { covariance: self.own.covariance.filter(|_| are_kept), ..self.own.with_runs(runs) };
        let against_rest = self.against_rest.filter(|_| are_kept).map(|ratio| ratio.with_runs(runs));
        Evidence { own, against_rest, ..*self }
    }

    fn is_settled(&self, threshold: f64) -> bool {
        let is_within = (self.own.estimate() - 1.0).abs() < threshold
            && self.excludes(1.0 + threshold)
            && (threshold >= 1.0 || self.excludes(1.0 - threshold));
        is_within || self.excludes(1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diff::ratio::Moments;

    #[test]
    fn no_more_runs_are_asked_of_a_profile_with_the_most_that_it_can_hold() {
        let side = Moments { runs: u64::MAX as f64, mean: 1.0, variance: 1e30, least_variance: 0.0 };
        let own = Ratio { old: side, new: side, covariance: None };
        assert_eq!(Evidence { own, against_rest: None, alpha: ALPHA }.runs_needed(0.01, 0), None);
    }
}
