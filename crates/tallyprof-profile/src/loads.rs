//! Figures of whole ranks, which tell how evenly a job's work is shared.
//!
//! A rank that waits in MPI spins, so all ranks take about the same wall and CPU time. The one that
//! holds the others up is the one with the most time outside MPI, on a CPU or not.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tallyprof_stats::{Counter, Merge, Summary};

/// One figure over the ranks that measured it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Load {
    /// Over the ranks of all jobs.
    pub summary: Summary,
    /// The rank with the most. Ties go by name.
    pub rank: String,
    /// Its machine, or empty.
    pub host: String,
    /// Each rank's sum over all runs. Only for the figures in [`Load::PACES`].
    pub(crate) totals: BTreeMap<String, Counter>,
}

impl Load {
    /// Time outside MPI's functions: on a CPU, ready, or blocked otherwise than for other threads and ranks.
    pub const OWN: &str = "outside_mpi_ns";
    /// CPU time outside them.
    pub const COMPUTE: &str = "compute_ns";
    /// CPU time in them and under them.
    pub const MPI: &str = "mpi_ns";
    /// The run metrics that are kept by rank too.
    pub const METRICS: [&str; 2] = ["wall_ns", "max_rss_bytes"];
    /// The figures that tell which rank is the slowest, the better one first.
    pub const PACES: [&str; 3] = [Load::OWN, Load::COMPUTE, Load::METRICS[0]];

    /// The rank with the most in all runs together, and by what fraction that exceeds the mean. Ties go
    /// by name. `None` unless this is one of [`Load::PACES`], and above 0.
    pub fn slowest(&self) -> Option<(&str, f64)> {
        let (rank, most) = self.totals.iter().min_by_key(|(_, total)| Reverse(total.get()))?;
        let sum: f64 = self.totals.values().map(|total| total.get() as f64).sum();
        (sum > 0.0).then(|| (&rank[..], (most.get() as f64 * self.totals.len() as f64 - sum).max(0.0) / sum))
    }

    fn lead(&self) -> impl Ord {
        (self.summary.max(), Reverse((&self.rank, &self.host)))
    }
}

impl Merge for Load {
    fn merge(&mut self, other: &Self) {
        if other.lead() > self.lead() {
            (self.rank, self.host) = (other.rank.clone(), other.host.clone());
        }
        self.summary.merge(&other.summary);
        Merge::merge(&mut self.totals, &other.totals);
    }
}

pub(crate) type Loads = BTreeMap<String, Load>;
