//! The profile and its merge.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use tallyprof_stats::{Merge, Summary};

use crate::account::Account;
use crate::breakdown::Breakdown;
use crate::facts::{Fact, Facts};
use crate::heap_sizes::HeapSizes;
use crate::ids::{Absorb, Count, Map, MetricId, Renaming, Scope, SiteId, TaskId};
use crate::loads::Loads;
use crate::marks::Marks;
use crate::memory::{Memory, ObjectSpreads};
use crate::metric::Metric;
use crate::names::Names;
use crate::summaries::{Summaries, TaskSummaries};
use crate::timeline::Track;
use crate::totals::{RunValues, Totals};

/// Up to this many runs, each one's totals are kept. Past it all are dropped, never just some,
/// so that the order of merging cannot show.
pub(crate) const KEPT_RUNS: u64 = 100;
/// The same, for run metrics.
pub(crate) const KEPT_VALUES: u64 = 10_000;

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
    /// They mean different things by one name.
    #[error("its metric '{0}' has another unit or other detail than in another profile; read the two apart")]
    OtherMetric(String),
}

/// A job of which some ranks have arrived. It becomes a run when all have.
#[derive(Clone, Debug)]
pub(crate) struct OpenJob {
    /// Without it the job stays open.
    pub size: Option<u32>,
    pub arrived: BTreeSet<u32>,
    pub totals: Totals,
}

/// Any number of runs. The default is empty, and is the identity of [`Profile::merge`].
#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub(crate) names: Names,
    pub(crate) recordings: BTreeSet<RunId>,
    pub(crate) open_jobs: BTreeMap<RunId, OpenJob>,
    /// Ranks, each with the job that is the last of its periods.
    pub(crate) last_periods: BTreeSet<(u32, RunId)>,
    pub(crate) runs: Summaries,
    pub(crate) ranks: Summaries,
    pub(crate) threads: Count,
    pub(crate) tasks: TaskSummaries,
    pub(crate) breakdowns: Map<(Scope, TaskId), Breakdown>,
    /// Over the runs in which each cost anything.
    pub(crate) sites: Map<(Scope, SiteId), Summary>,
    /// Empty once there are several ranks or runs.
    pub(crate) timeline: Vec<Track>,
    /// The ranks that had one.
    pub(crate) timelines: Count,
    /// The ranks that sampled a metric without callers, and so tell no totals.
    pub(crate) without_callers: Map<MetricId, Count>,
    pub(crate) run_metrics: BTreeMap<String, Summary>,
    pub(crate) loads: Loads,
    pub(crate) marks: Marks,
    pub(crate) kept_runs: Vec<Totals>,
    pub(crate) kept_values: Vec<RunValues>,
    pub(crate) heap_sizes: HeapSizes,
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
    /// If something would be counted twice, or the metrics disagree. `self` is then unchanged.
    pub fn merge(&mut self, other: &Profile) -> Result<(), MergeError> {
        self.check_disjoint(other)?;
        if let Some(metric) = self.names.disagreement(&other.names) {
            return Err(MergeError::OtherMetric(metric.to_owned()));
        }
        let renaming = self.names.absorb(&other.names);
        self.absorb(other, &renaming);
        Ok(())
    }

    /// Whether any of its runs gave this text.
    pub fn has_fact(&self, fact: Fact, text: &str) -> bool {
        self.facts.contains_key(&(fact.key().to_owned(), text.to_owned()))
    }

    /// Adds a reason to doubt all its runs.
    pub fn warn(&mut self, text: &str) {
        self.facts.insert((Fact::Warning.key().to_owned(), text.to_owned()), self.ranks.count);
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

    /// Adds all but the names.
    pub(crate) fn absorb(&mut self, other: &Profile, renaming: &Renaming) {
        self.recordings.extend(&other.recordings);
        self.last_periods.extend(&other.last_periods);
        self.runs.absorb(&other.runs, renaming);
        self.ranks.absorb(&other.ranks, renaming);
        self.threads.merge(&other.threads);
        self.tasks.absorb(&other.tasks, renaming);
        self.breakdowns.absorb(&other.breakdowns, renaming);
        self.sites.absorb(&other.sites, renaming);
        self.timelines.merge(&other.timelines);
        match self.ranks.count.0 {
            0 | 1 => self.timeline.extend(other.timeline.iter().map(|track| track.renamed(renaming))),
            _ => self.timeline = Vec::new(),
        }
        self.without_callers.absorb(&other.without_callers, renaming);
        Merge::merge(&mut self.run_metrics, &other.run_metrics);
        Merge::merge(&mut self.loads, &other.loads);
        self.marks.merge(&other.marks);
        self.heap_sizes.merge(&other.heap_sizes);
        self.memory.merge(&other.memory);
        self.object_spreads.merge(&other.object_spreads);
        Merge::merge(&mut self.facts, &other.facts);
        self.account.merge(&other.account);
        self.keep(other.kept_runs.iter().map(|run| run.renamed(renaming)), &other.kept_values);
        for (&id, job) in &other.open_jobs {
            let totals = job.totals.renamed(renaming);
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
        if job.get().size.is_some_and(|size| job.get().arrived.len() >= size as usize) {
            let totals = job.remove().totals;
            self.recordings.insert(id);
            self.add_run(totals);
        }
    }

    /// Makes `totals` one more observation of every summary over runs.
    pub(crate) fn add_run(&mut self, totals: Totals) {
        self.runs.add(&totals, &self.names);
        self.tasks.add(&totals, &self.names);
        totals.by_site().into_iter().for_each(|(key, sum)| self.sites.entry(key).or_default().record(sum.0));
        totals.objects.iter().for_each(|objects| self.object_spreads.add_run(objects));
        for (name, &value) in &totals.run.values {
            self.run_metrics.entry(name.clone()).or_default().record(value);
        }
        self.marks.add_run(&totals.marks);
        self.note_shared_names(&totals);
        let values = [totals.run.clone()];
        self.keep([totals], &values);
    }

    fn note_shared_names(&mut self, run: &Totals) {
        let loaded = run.coverage.values().flat_map(|coverage| coverage.modules.keys());
        let by_name: BTreeSet<_> = loaded.map(|&module| (self.names.module_name(module), module)).collect();
        let pairs = by_name.iter().zip(by_name.iter().skip(1)).filter(|(one, next)| one.0 == next.0);
        for module in pairs.flat_map(|(one, next)| [one.1, next.1]).collect::<Vec<_>>() {
            self.names.modules[module.0 as usize].shares_a_run = true;
        }
    }

    /// Undoes [`Profile::add_run`], for the few runs whose totals are kept.
    pub(crate) fn take_runs(&mut self) -> Vec<Totals> {
        self.marks.forget_runs();
        (self.runs, self.tasks, self.sites, self.object_spreads, self.run_metrics, self.kept_values) =
            Default::default();
        std::mem::take(&mut self.kept_runs)
    }

    fn keep(&mut self, runs: impl IntoIterator<Item = Totals>, values: &[RunValues]) {
        if self.runs.count.0 <= KEPT_RUNS {
            self.kept_runs.extend(runs);
        } else {
            self.kept_runs = Vec::new();
        }
        if self.runs.count.0 <= KEPT_VALUES {
            self.kept_values.extend_from_slice(values);
        } else {
            self.kept_values = Vec::new();
        }
    }

    /// What each task spent of a metric in whole runs.
    pub(crate) fn breakdowns_of(&self, metric: &Metric) -> impl Iterator<Item = &Breakdown> {
        let scope = self.names.metric_id(metric).map(|metric| (metric, None));
        self.breakdowns.iter().filter(move |(key, _)| Some(key.0) == scope).map(|(_, breakdown)| breakdown)
    }

    /// The name of each function's slowest thread, wherever there is one.
    pub(crate) fn slowest_threads_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let summaries = self.breakdowns.values_mut().flat_map(|breakdown| breakdown.threads.values_mut());
        summaries.map(|summary| &mut summary.slowest.name).filter(|name| !name.is_empty())
    }

    /// A copy whose every table is in an order that depends only on its contents.
    pub(crate) fn canonical(&self) -> Profile {
        let (names, renaming) = self.names.sorted();
        let mut sorted = Profile { names, ..Profile::default() };
        sorted.absorb(self, &renaming);
        sorted.runs.sort();
        sorted.ranks.sort();
        sorted.tasks.sort();
        sorted.breakdowns.sort();
        sorted.sites.sort();
        sorted.without_callers.sort();
        sorted.kept_runs.sort_unstable();
        sorted.kept_values.sort_unstable();
        sorted
    }
}
