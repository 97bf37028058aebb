//! The profile and its merge.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use tallyprof_stats::{Merge, Summary};

use crate::account::Account;
use crate::facts::Facts;
use crate::job::OpenJob;
use crate::loads::Loads;
use crate::marks::Marks;
use crate::memory::{Memory, ObjectSpreads};
use crate::names::{Kind, Names, Renaming};
use crate::paths::Paths;
use crate::population::Population;
use crate::totals::{Metrics, Totals};

/// Up to this many runs, each one's totals are kept. Past it all are dropped, never just some,
/// so that the order of merging cannot show.
pub(crate) const KEPT_RUNS: u64 = 100;
/// The same, for run metrics.
pub(crate) const KEPT_METRICS: u64 = 10_000;

/// Tells one recorded run or job from every other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunId(pub u128);

impl fmt::Display for RunId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:032x}", self.0)
    }
}

/// Why two profiles cannot be merged.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MergeError {
    /// Both hold the same run.
    #[error(
        "it repeats run {0}, which would be counted twice; give each recording once, and if the ranks of a \
         launch record several times, give each recording its own --job NAME"
    )]
    SameRun(RunId),
    /// Both hold the same rank of one job.
    #[error(
        "it repeats rank {1} of job {0}, which would be counted twice; give each rank's file once, and if a rank \
         records several times, give each recording its own --job NAME"
    )]
    SameRank(RunId, u32),
    /// They disagree on the number of ranks in a job.
    #[error("job {0} has {1} ranks in one profile and {2} in the other; merge the files of one launch only")]
    JobSize(RunId, u32, u32),
    /// Only a profile of one whole run can be taken for a rank.
    #[error("it holds {0} finished runs and {1} unfinished jobs, and only a single run can become a rank")]
    NotOneRun(u64, usize),
}

/// Any number of runs. The default is empty, and is the identity of [`Profile::merge`].
#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub(crate) names: Names,
    pub(crate) recordings: BTreeSet<RunId>,
    pub(crate) open_jobs: BTreeMap<RunId, OpenJob>,
    /// Ranks, each with the job that is the last of its periods.
    pub(crate) last_periods: BTreeSet<(u32, RunId)>,
    pub(crate) runs: Population,
    pub(crate) ranks: Population,
    pub(crate) threads: Population,
    pub(crate) metrics: BTreeMap<String, Summary>,
    pub(crate) loads: Loads,
    pub(crate) marks: Marks,
    pub(crate) kept_runs: Vec<Totals>,
    pub(crate) kept_metrics: Vec<Metrics>,
    pub(crate) paths: Paths,
    pub(crate) memory: Memory,
    pub(crate) object_spreads: ObjectSpreads,
    pub(crate) facts: Facts,
    pub(crate) account: Account,
    /// Whether there is a [`Fact::NoCallers`](crate::Fact::NoCallers). Set only for reading.
    pub(crate) lacks_callers: bool,
}

impl Profile {
    /// Adds the runs of `other`, in time proportional to its size. Ranks of one job add up into
    /// one run. Any order and grouping of merges gives the same [`Profile::to_bytes`].
    ///
    /// # Errors
    /// If something would be counted twice. `self` is then unchanged.
    pub fn merge(&mut self, other: &Profile) -> Result<(), MergeError> {
        self.check_disjoint(other)?;
        self.absorb(other);
        Ok(())
    }

    pub(crate) fn has_stacks(&self) -> bool {
        let is_inlined = |function| self.names.key(function).kind == Kind::Inlined;
        self.paths.stacks.keys().any(|node| node.parent.is_some() && !is_inlined(node.function))
    }

    fn check_disjoint(&self, other: &Profile) -> Result<(), MergeError> {
        let is_ours = |id: &&RunId| self.recordings.contains(id) || self.open_jobs.contains_key(id);
        let finished_here = other.open_jobs.keys().find(|id| self.recordings.contains(id));
        if let Some(&id) = other.recordings.iter().find(is_ours).or(finished_here) {
            return Err(MergeError::SameRun(id));
        }
        for (&id, theirs) in &other.open_jobs {
            let Some(ours) = self.open_jobs.get(&id) else { continue };
            if ours.size != theirs.size {
                return Err(MergeError::JobSize(id, ours.size.unwrap_or(0), theirs.size.unwrap_or(0)));
            }
            if let Some(&rank) = ours.arrived.intersection(&theirs.arrived).next() {
                return Err(MergeError::SameRank(id, rank));
            }
        }
        Ok(())
    }

    fn absorb(&mut self, other: &Profile) {
        let renaming = self.names.absorb(&other.names);
        self.absorb_figures(other, renaming);
    }

    pub(crate) fn absorb_figures(&mut self, other: &Profile, renaming: Renaming) {
        self.recordings.extend(&other.recordings);
        self.last_periods.extend(&other.last_periods);
        self.marks.absorb(&other.marks, &renaming);
        self.runs.absorb(&other.runs, &renaming);
        self.ranks.absorb(&other.ranks, &renaming);
        self.threads.absorb(&other.threads, &renaming);
        Merge::merge(&mut self.metrics, &other.metrics);
        Merge::merge(&mut self.loads, &other.loads);
        self.paths.absorb(&other.paths, &renaming);
        self.memory.merge(&other.memory);
        self.object_spreads.merge(&other.object_spreads);
        Merge::merge(&mut self.facts, &other.facts);
        self.account.merge(&other.account);
        self.keep(other.kept_runs.iter().map(|run| run.renamed(&renaming)), &other.kept_metrics);
        for (&id, job) in &other.open_jobs {
            let totals = job.totals.renamed(&renaming);
            self.add_to_job(id, OpenJob { size: job.size, arrived: job.arrived.clone(), totals });
        }
    }

    /// Makes `totals` one more observation of every summary over runs.
    pub(crate) fn add_run(&mut self, totals: Totals) {
        self.runs.add_totals(&totals, "", &self.names);
        totals.objects.iter().for_each(|objects| self.object_spreads.add_run(objects));
        for (name, &value) in &totals.metrics.values {
            self.metrics.entry(name.clone()).or_default().record(value);
        }
        self.marks.add_run(&totals, &self.names);
        let metrics = [totals.metrics.clone()];
        self.keep([totals], &metrics);
    }

    fn keep(&mut self, runs: impl IntoIterator<Item = Totals>, metrics: &[Metrics]) {
        if self.runs.size.0 <= KEPT_RUNS {
            self.kept_runs.extend(runs);
        } else {
            self.kept_runs = Vec::new();
        }
        if self.runs.size.0 <= KEPT_METRICS {
            self.kept_metrics.extend_from_slice(metrics);
        } else {
            self.kept_metrics = Vec::new();
        }
    }

    /// The name of each function's slowest thread, in all and in each phase.
    pub(crate) fn slowest_threads_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let in_phases = self.marks.sampled.values_mut().map(|sampled| &mut sampled.threads);
        let spreads = in_phases.chain([&mut self.threads]).flat_map(|it| it.functions.values_mut());
        spreads.map(|spread| &mut spread.slowest.name)
    }

    /// A copy whose every table is in an order that depends only on its contents.
    pub(crate) fn canonical(&self) -> Profile {
        let mut sorted = Profile { names: self.names.sorted(), ..Profile::default() };
        sorted.absorb(self);
        [&mut sorted.runs, &mut sorted.ranks, &mut sorted.threads].into_iter().for_each(Population::sort);
        sorted.marks.sort();
        sorted.kept_runs.sort_unstable();
        sorted.kept_metrics.sort_unstable();
        sorted.paths.sort();
        sorted
    }
}
