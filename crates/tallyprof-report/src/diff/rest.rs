//! Sets each part of a run's cost against the rest of that run.
//!
//! Most noise is the whole machine's, and cancels in that quotient. The rest must itself be
//! unchanged, so parts that stand out are taken from it, and it is given up if it changed as a whole.

use super::figure::{Figure, Noise};
use super::ratio::{Moments, Ratio, covariance, mean};

/// The cost of some parts, in each old and each new run.
type Costs = [Vec<f64>; 2];

pub(super) struct Rest {
    paired: bool,
    periods: [f64; 2],
    /// By the position of its figure. The slight figures are one last part together.
    parts: Vec<Option<Costs>>,
    is_steady: Vec<bool>,
    steady_total: Costs,
}

impl Rest {
    /// `figures` are disjoint parts of the sampled cost. A part stands out at the level `alpha`, and
    /// the whole at `whole_alpha`. `None` if no rest can be trusted.
    pub fn new(figures: &[Figure<'_>], paired: bool, alpha: f64, whole_alpha: f64) -> Option<Rest> {
        let first = figures.iter().find_map(|figure| figure.both())?;
        let period = |noise| if let Noise::Sampling { period, .. } = noise { period } else { 0.0 };
        let zeros = first.map(|series| vec![0.0; series.values.len()]);
        if zeros.iter().any(|runs| runs.len() < 2) {
            return None;
        }
        let (mut parts, mut slight) = (Vec::new(), zeros.clone());
        for figure in figures {
            let mut costs = figure.both().map(|sides| sides.map(|series| series.values.clone()));
            costs.take_if(|_| figure.is_slight()).inspect(|costs| add(&mut slight, costs, 1.0));
            parts.push(costs);
        }
        parts.push(Some(slight).filter(|slight| *slight != zeros));
        let mut steady_total = zeros;
        parts.iter().flatten().for_each(|costs| add(&mut steady_total, costs, 1.0));
        let is_steady = parts.iter().map(Option::is_some).collect();
        let periods = first.map(|series| period(series.noise));
        let mut rest = Rest { paired, periods, parts, is_steady, steady_total };
        rest.drop_those_that_stand_out(alpha)?;
        let whole = rest.ratio_of(&rest.steady_total, [0.0; 2]);
        (whole.p_value(1.0) >= whole_alpha).then_some(rest)
    }

    /// The clearest first, since it makes all the others seem to move the opposite way.
    fn drop_those_that_stand_out(&mut self, alpha: f64) -> Option<()> {
        loop {
            let steady: Vec<_> = (0..self.parts.len()).filter(|&part| self.is_steady[part]).collect();
            let p_values = steady.iter().map(|&part| Some((self.against(part)?.p_value(1.0), part)));
            let (p_value, part) = p_values.flatten().min_by(|left, right| left.0.total_cmp(&right.0))?;
            if p_value >= alpha {
                return Some(());
            }
            // Of two that disagree, either may be the one that changed.
            if steady.len() <= 2 {
                return None;
            }
            self.is_steady[part] = false;
            add(&mut self.steady_total, self.parts[part].as_ref()?, -1.0);
        }
    }

    /// The figure at `position`, divided by the steady parts other than itself.
    pub fn against(&self, position: usize) -> Option<Ratio> {
        let costs = self.parts[position].as_ref()?;
        let mut others = self.steady_total.clone();
        add(&mut others, costs, if self.is_steady[position] { -1.0 } else { 0.0 });
        if others.iter().flatten().any(|&cost| cost <= 0.0) {
            return None;
        }
        let quotients: Costs = [0, 1]
            .map(|side| costs[side].iter().zip(&others[side]).map(|(cost, rest)| cost / rest).collect());
        // Both are counts of samples, and their relative variances add.
        let least_variances = [0, 1].map(|side| {
            let quotient = mean(&quotients[side]);
            self.periods[side] * quotient * (1.0 + quotient) / mean(&others[side])
        });
        Some(self.ratio_of(&quotients, least_variances))
    }

    fn ratio_of(&self, values: &Costs, least_variances: [f64; 2]) -> Ratio {
        let [old, new] = [0, 1].map(|side| Moments {
            least_variance: least_variances[side],
            ..Moments::of_values(&values[side])
        });
        Ratio { old, new, covariance: self.paired.then(|| covariance(&values[0], &values[1])) }
    }
}

fn add(total: &mut Costs, part: &Costs, factor: f64) {
    for (total, part) in total.iter_mut().zip(part) {
        total.iter_mut().zip(part).for_each(|(total, part)| *total += factor * part);
    }
}
