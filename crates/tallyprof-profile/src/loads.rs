//! Figures of whole ranks, which tell how evenly a job's work is shared.
//!
//! A rank that waits in MPI spins, so all ranks take about the same wall and CPU time. The one that
//! holds the others up is the one with the most time outside MPI.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tallyprof_stats::{Counter, Merge, Summary};

use crate::facts::Fact;
use crate::figures::Figures;
use crate::names::FunctionId;
use crate::profile::Profile;

/// The starts, up to a `.` or `_`, of the file names of the libraries of Open MPI, MPICH and their kin.
const MPI_LIBRARIES: [&str; 6] =
    ["libmpich", "libmpifort", "libmpichfort", "libopen-pal", "libopen-rte", "libpmix"];
/// How the word after `libmpi_` starts in bindings and vendors' builds. Users name their own libraries so too.
const MPI_VARIANTS: [&str; 11] =
    ["mpifh", "usempi", "cxx", "java", "gnu", "cray", "intel", "nvidia", "aocc", "gtl", "ibm"];
/// The standard reserves these.
const MPI_PREFIXES: [&str; 2] = ["MPI_", "PMPI_"];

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
    /// CPU time outside MPI's functions.
    pub const COMPUTE: &str = "compute_ns";
    /// CPU time in them and under them.
    pub const MPI: &str = "mpi_ns";
    /// The run metrics that are kept by rank too.
    pub const METRICS: [&str; 2] = ["wall_ns", "max_rss_bytes"];
    /// The figures that tell which rank is the slowest, the better one first.
    pub const PACES: [&str; 2] = [Load::COMPUTE, Load::METRICS[0]];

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

impl Profile {
    /// For a profile of one run of one rank.
    pub(crate) fn loads_as_rank(&self, rank: &str) -> Loads {
        let host = self.facts.keys().find(|(kind, _)| kind == Fact::Host.key()).map_or("", |(_, host)| host);
        let metrics =
            Load::METRICS.into_iter().filter_map(|name| Some((name, self.metrics.get(name)?.max()?)));
        let times = [Load::COMPUTE, Load::MPI].into_iter().zip(self.time_outside_and_in_mpi());
        let load = |name: &str, value: u64| {
            let total = Load::PACES.contains(&name).then(|| (rank.to_owned(), Counter::new(value.into())));
            let (rank, host) = (rank.to_owned(), host.to_owned());
            Load { summary: Summary::of(value), rank, host, totals: total.into_iter().collect() }
        };
        let measured = metrics.chain(times.filter(|_| self.ranks.timed.0 > 0));
        measured.map(|(name, value)| (name.to_owned(), load(name, value))).collect()
    }

    fn time_outside_and_in_mpi(&self) -> [u64; 2] {
        let (mut times, mut is_inside) = ([0_u64; 2], Vec::with_capacity(self.paths.stacks.len()));
        for (node, ns) in &self.paths.stacks {
            let inside = node.parent.is_some_and(|it| is_inside[it as usize]) || self.is_mpi(node.function);
            let time = &mut times[usize::from(inside)];
            *time = time.saturating_add(ns.get().try_into().unwrap_or(u64::MAX));
            is_inside.push(inside);
        }
        times
    }

    fn is_mpi(&self, function: FunctionId) -> bool {
        let key = self.names.key(function);
        key.module.is_some_and(|module| is_mpi_library(self.names.module_name(module)))
            || MPI_PREFIXES.iter().any(|prefix| key.name.starts_with(prefix))
    }
}

fn is_mpi_library(file_name: &str) -> bool {
    let mut words = file_name.split('.').next().unwrap_or_default().split('_');
    match words.next().unwrap_or_default() {
        "libmpi" => words.next().is_none_or(|word| MPI_VARIANTS.iter().any(|it| word.starts_with(it))),
        first => MPI_LIBRARIES.contains(&first),
    }
}

impl Figures {
    /// A figure of whole ranks, by one of the names in [`Load`]. Runs that are no job take no part.
    pub fn load(&self, name: &str) -> Option<&Load> {
        self.profile.loads.get(name).filter(|_| self.only_phase().is_none())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_library_is_not_taken_for_mpi() {
        let real = ["libmpi.so.40", "libmpi_usempif08.so.40", "libmpi_gnu_91.so.12", "libmpifort_cray.so"];
        assert_eq!(real.map(is_mpi_library), [true; 4]);
        assert_eq!(["libmpi_solver.so", "libmpint.so", "mpi"].map(is_mpi_library), [false; 3]);
    }
}
