//! Figures over runs, ranks or threads.

use tallyprof_stats::Summary;

/// One figure over runs, ranks or threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spread {
    /// All that a summary tells.
    Summary(Summary),
    /// How they differ is not known, as for some tasks of many runs.
    #[allow(missing_docs)]
    Sum { count: u64, sum: u128 },
}

impl From<Summary> for Spread {
    fn from(summary: Summary) -> Spread {
        Spread::Summary(summary)
    }
}

impl Spread {
    /// `None` for a summary of nothing.
    pub fn of(summary: Summary) -> Option<Spread> {
        (summary.count() > 0).then_some(Spread::Summary(summary))
    }

    /// The number of values.
    pub fn count(&self) -> u64 {
        match self {
            Spread::Summary(summary) => summary.count(),
            Spread::Sum { count, .. } => *count,
        }
    }

    /// Their sum.
    pub fn sum(&self) -> u128 {
        match self {
            Spread::Summary(summary) => summary.sum(),
            Spread::Sum { sum, .. } => *sum,
        }
    }

    /// Their mean.
    pub fn mean(&self) -> f64 {
        self.summary().and_then(|it| it.mean()).unwrap_or(self.sum() as f64 / self.count() as f64)
    }

    /// Their deviation and range too, if those are known.
    pub fn summary(&self) -> Option<Summary> {
        if let Spread::Summary(summary) = self { Some(*summary) } else { None }
    }
}

/// One function's part in one metric. A figure that nobody measured is `None`.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Costs<'a> {
    /// In a physical function and the code inlined into it. 0 for an inlined function.
    pub self_cost: Option<Spread>,
    /// With it as the innermost frame, so without what was inlined into it.
    pub leaf_cost: Option<Spread>,
    /// With it anywhere on the stack. `None` if any run was sampled without callers.
    pub total_cost: Option<Spread>,
    /// With it as the innermost frame of the user's own code, so with the library code under it. For other code, what
    /// has no such frame. `None` if that was not kept.
    pub own_cost: Option<Spread>,
    /// The thread or rank with the highest self cost.
    pub slowest: Option<&'a str>,
}
