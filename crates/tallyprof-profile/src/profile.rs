//! The profile and its merge.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use tallyprof_stats::{Merge, Summary};

use crate::account::Account;
use crate::facts::Facts;
use crate::marks::Marks;
use crate::memory::{Memory, ObjectSpreads};
use crate::names::Names;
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
    #[error("it repeats run {0}, which would be counted twice; give each recording once")]
    SameRun(RunId),
    /// Both hold the same rank of one job.
    #[error("it repeats rank {1} of job {0}, which would be counted twice; give each rank's file once")]
    SameRank(RunId, u32),
    /// They disagree on the number of ranks in a job.
    #[error("job {0} has {1} ranks in one profile and {2} in the other; merge the files of one launch only")]
    JobSize(RunId, u32, u32),
    /// Only a profile of one whole run can be taken for a rank.
    #[error("it holds {0} finished runs and {1} unfinished jobs, and only a single run can become a rank")]
    NotOneRun(u64, usize),
}

/// A job of which some ranks have arrived. It becomes a run when all have.
#[derive(Clone, Debug)]
pub(crate) struct OpenJob {
    pub size: u32,
    pub arrived: BTreeSet<u32>,
    pub totals: Totals,
}

/// Any number of runs. The default is empty, and is the identity of [`Profile::merge`].
#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub(crate) names: Names,
    pub(crate) recordings: BTreeSet<RunId>,
    pub(crate) open_jobs: BTreeMap<RunId, OpenJob>,
    pub(crate) runs: Population,
    pub(crate) ranks: Population,
    pub(crate) threads: Population,
    pub(crate) metrics: BTreeMap<String, Summary>,
    pub(crate) marks: Marks,
    pub(crate) kept_runs: Vec<Totals>,
    pub(crate) kept_metrics: Vec<Metrics>,
    pub(crate) paths: Paths,
    pub(crate) memory: Memory,
    pub(crate) object_spreads: ObjectSpreads,
    pub(crate) facts: Facts,
    pub(crate) account: Account,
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

    /// Takes this profile's single run for a rank called `name`, ready for [`Profile::add_rank`].
    /// The ranks of a run that already has several keep their names.
    ///
    /// # Errors
    /// If the profile is not exactly one run.
    pub fn name_rank(&mut self, name: &str) -> Result<(), MergeError> {
        self.only_run()?;
        self.marks.name_rank(name);
        for spread in self.ranks.functions.values_mut() {
            if spread.slowest.ns > 0 && spread.slowest.name.is_empty() {
                name.clone_into(&mut spread.slowest.name);
            }
        }
        Ok(())
    }

    /// Adds the single run of `rank` to this profile's single run, as part of the same job.
    /// An empty profile becomes that run.
    ///
    /// # Errors
    /// If either holds more than one run, or both the same. `self` is then unchanged.
    pub fn add_rank(&mut self, rank: &Profile) -> Result<(), MergeError> {
        rank.only_run()?;
        if self.ranks.size.0 > 0 {
            self.only_run()?;
        }
        self.merge(rank)?;
        let mut parts = std::mem::take(&mut self.kept_runs).into_iter();
        let mut whole = parts.next().unwrap_or_default();
        parts.for_each(|part| whole.add_ranks(&part, &self.names));
        self.marks.forget_runs();
        self.runs = Population::default();
        self.object_spreads = ObjectSpreads::default();
        self.metrics.clear();
        self.kept_metrics.clear();
        self.add_run(whole);
        Ok(())
    }

    fn only_run(&self) -> Result<(), MergeError> {
        match (self.runs.size.0, self.open_jobs.len()) {
            (1, 0) => Ok(()),
            (runs, jobs) => Err(MergeError::NotOneRun(runs, jobs)),
        }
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
                return Err(MergeError::JobSize(id, ours.size, theirs.size));
            }
            if let Some(&rank) = ours.arrived.intersection(&theirs.arrived).next() {
                return Err(MergeError::SameRank(id, rank));
            }
        }
        Ok(())
    }

    fn absorb(&mut self, other: &Profile) {
        let renaming = self.names.absorb(&other.names);
        self.recordings.extend(&other.recordings);
        self.marks.absorb(&other.marks, &renaming);
        self.runs.absorb(&other.runs, &renaming);
        self.ranks.absorb(&other.ranks, &renaming);
        self.threads.absorb(&other.threads, &renaming);
        Merge::merge(&mut self.metrics, &other.metrics);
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

    pub(crate) fn add_to_job(&mut self, id: RunId, ranks: OpenJob) {
        let job = match self.open_jobs.entry(id) {
            Entry::Vacant(entry) => entry.insert_entry(ranks),
            Entry::Occupied(mut entry) => {
                entry.get_mut().arrived.extend(ranks.arrived);
                entry.get_mut().totals.add_ranks(&ranks.totals, &self.names);
                entry
            }
        };
        if job.get().arrived.len() >= job.get().size as usize {
            let totals = job.remove().totals;
            self.recordings.insert(id);
            self.add_run(totals);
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

    /// A copy whose every table is in an order that depends only on its contents.
    pub(crate) fn canonical(&self) -> Profile {
        let mut sorted = Profile { names: self.names.sorted(), ..Profile::default() };
        sorted.absorb(self);
        for population in [&mut sorted.runs, &mut sorted.ranks, &mut sorted.threads] {
            population.counted.sort_unstable_keys();
            population.functions.sort_unstable_keys();
            population.work.functions.sort_unstable_keys();
        }
        sorted.marks.sort();
        sorted.kept_runs.sort_unstable();
        sorted.kept_metrics.sort_unstable();
        sorted.paths.sort();
        sorted
    }
}
