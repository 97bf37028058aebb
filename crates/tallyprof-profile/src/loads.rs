//! Figures of whole ranks, which tell how evenly a job's work is shared.
//!
//! A rank that waits in MPI spins, so all ranks take about the same wall and CPU time. The one that
//! holds the others up is the one with the most time outside MPI.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tallyprof_stats::{Merge, Summary};

use crate::facts::Fact;
use crate::figures::Figures;
use crate::names::FunctionId;
use crate::profile::Profile;

/// The starts, up to a `.` or `_`, of the file names of the libraries of Open MPI, MPICH and their kin.
const MPI_LIBRARIES: [&str; 7] =
    ["libmpi", "libmpich", "libmpifort", "libmpichfort", "libopen-pal", "libopen-rte", "libpmix"];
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
}

impl Load {
    /// CPU time outside MPI's functions.
    pub const COMPUTE: &str = "compute_ns";
    /// CPU time in them and under them.
    pub const MPI: &str = "mpi_ns";
    /// The run metrics that are kept by rank too.
    pub const METRICS: [&str; 2] = ["wall_ns", "max_rss_bytes"];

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
        let load = |value| Load { summary: Summary::of(value), rank: rank.to_owned(), host: host.to_owned() };
        let measured = metrics.chain(times.filter(|_| self.ranks.timed.0 > 0));
        measured.map(|(name, value)| (name.to_owned(), load(value))).collect()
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
        let library = key.module.and_then(|module| self.names.module_name(module).split(['.', '_']).next());
        library.is_some_and(|library| MPI_LIBRARIES.contains(&library))
            || MPI_PREFIXES.iter().any(|prefix| key.name.starts_with(prefix))
    }
}

impl Figures {
    /// A figure of whole ranks, by one of the names in [`Load`]. Runs that are no job take no part.
    pub fn load(&self, name: &str) -> Option<&Load> {
        self.profile.loads.get(name).filter(|_| self.only_phase().is_none())
    }
}
