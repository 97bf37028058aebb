//! The ranks of a parallel job, and how they become one run.

use std::collections::{BTreeMap, BTreeSet};

use tallyprof_stats::{Counter, Summary};

use crate::account::Statistic;
use crate::facts::Fact;
use crate::loads::{Load, Loads};
use crate::metric::metrics::{CPU, READY};
use crate::mpi;
use crate::names::Names;
use crate::profile::{MergeError, OpenJob, Profile, RunId};
use crate::totals::Totals;

/// How many jobs' IDs belong to the periods of one launch.
const MOST_PERIODS: u128 = 1 << 48;

/// The runs, ranks and metrics of many profiles, without their figures.
#[derive(Debug, Default)]
pub struct MergeCheck(Profile);

impl MergeCheck {
    /// Notes what `profile` holds. Profiles that were all admitted merge without an error.
    ///
    /// # Errors
    /// As [`Profile::merge`] of those before it would.
    pub fn admit(&mut self, profile: &Profile) -> Result<(), MergeError> {
        let bare = |(&id, job): (&RunId, &OpenJob)| {
            (id, OpenJob { size: job.size, arrived: job.arrived.clone(), totals: Totals::default() })
        };
        let open_jobs: BTreeMap<_, _> = profile.open_jobs.iter().map(bare).collect();
        let (metrics, run_metrics) = (profile.names.metrics.clone(), profile.names.run_metrics.clone());
        let names = Names { metrics, run_metrics, ..Names::default() };
        self.0.merge(&Profile {
            names,
            recordings: profile.recordings.clone(),
            open_jobs,
            ..Profile::default()
        })
    }
}

impl Profile {
    /// The jobs that still lack ranks.
    pub fn unfinished_jobs(&self) -> impl Iterator<Item = RunId> {
        self.open_jobs.keys().copied()
    }

    /// Turns this profile's single run into one rank, counted from 0, of a job of `size` ranks.
    ///
    /// # Errors
    /// If the profile is not exactly one run.
    ///
    /// # Panics
    /// If the rank is not below the size.
    pub fn become_rank(&mut self, job: RunId, rank: u32, size: Option<u32>) -> Result<(), MergeError> {
        assert!(size.is_none_or(|size| rank < size), "rank {rank} in a job of {size:?}");
        self.name_rank(&format!("rank {rank}"))?;
        for name in self.slowest_threads_mut() {
            *name += &format!(" of rank {rank}");
        }
        self.recordings.clear();
        let totals = self.take_runs_as_one();
        self.add_to_job(job, OpenJob { size, arrived: [rank].into(), totals });
        Ok(())
    }

    /// Notes that `job` is the last period of `rank`, which is then not missed in later ones. Their IDs
    /// count on from that of `job`.
    pub fn end_periods(&mut self, job: RunId, rank: u32) {
        self.last_periods.insert((rank, job));
    }

    /// The ranks of an open job that need no further file: those that arrived, and those that had ended.
    pub(crate) fn accounted_ranks(&self, id: RunId, job: &OpenJob) -> BTreeSet<u32> {
        let earlier = self.last_periods.iter().filter(|(_, last)| id.0.wrapping_sub(last.0) < MOST_PERIODS);
        let ended = earlier.map(|&(rank, _)| rank).filter(|&rank| job.size.is_none_or(|size| rank < size));
        ended.chain(job.arrived.iter().copied()).collect()
    }

    /// Takes this profile's single run for a rank called `name`, ready for [`Profile::add_rank`].
    /// The ranks of a run that already has several keep their names.
    ///
    /// # Errors
    /// If the profile is not exactly one run.
    pub fn name_rank(&mut self, name: &str) -> Result<(), MergeError> {
        self.only_run()?;
        for summary in self.ranks.functions.values_mut().flat_map(|functions| functions.values_mut()) {
            if summary.slowest.amount > 0 && summary.slowest.name.is_empty() {
                name.clone_into(&mut summary.slowest.name);
            }
        }
        if self.ranks.count.0 == 1 && self.loads.is_empty() {
            self.loads = self.loads_as_rank(name);
        }
        Ok(())
    }

    /// For a profile of one run of one rank.
    fn loads_as_rank(&self, rank: &str) -> Loads {
        let host = self.facts.keys().find(|(kind, _)| kind == Fact::Host.key()).map_or("", |(_, host)| host);
        let metrics =
            Load::METRICS.into_iter().filter_map(|name| Some((name, self.run_metrics.get(name)?.max()?)));
        let cpu = self.names.metric_id(&CPU);
        let is_timed = cpu.and_then(|cpu| self.ranks.coverage.get(&cpu)).is_some_and(|it| it.anywhere.0 > 0);
        let [[compute_ns, mpi_ns], [ready_ns, _]] =
            [&CPU, &READY].map(|it| mpi::time_outside_and_inside(self, it));
        let own_ns = self.account.get(Statistic::OwnWaitNs).map(|blocked_ns| {
            u64::try_from(blocked_ns + u128::from(compute_ns) + u128::from(ready_ns)).unwrap_or(u64::MAX)
        });
        let times =
            [(Load::COMPUTE, compute_ns), (Load::MPI, mpi_ns)].into_iter().chain(Some(Load::OWN).zip(own_ns));
        let load = |name: &str, value: u64| {
            let total = Load::PACES.contains(&name).then(|| (rank.to_owned(), Counter::new(value.into())));
            let (rank, host) = (rank.to_owned(), host.to_owned());
            Load { summary: Summary::of(value), rank, host, totals: total.into_iter().collect() }
        };
        let measured = metrics.chain(times.filter(|_| is_timed));
        measured.map(|(name, value)| (name.to_owned(), load(name, value))).collect()
    }

    /// Adds the single run of `rank` to this profile's single run, as part of the same job.
    /// An empty profile becomes that run.
    ///
    /// # Errors
    /// If either holds more than one run, or both the same. `self` is then unchanged.
    pub fn add_rank(&mut self, rank: &Profile) -> Result<(), MergeError> {
        rank.only_run()?;
        if self.ranks.count.0 > 0 {
            self.only_run()?;
        }
        self.merge(rank)?;
        let whole = self.take_runs_as_one();
        self.add_run(whole);
        Ok(())
    }

    /// Checks that it holds one run, which may be a job that still lacks ranks.
    ///
    /// # Errors
    /// If it holds none or several.
    pub fn check_one_job(&self) -> Result<(), MergeError> {
        if (self.runs.count.0, self.open_jobs.len()) == (0, 1) { Ok(()) } else { self.only_run() }
    }

    fn only_run(&self) -> Result<(), MergeError> {
        match (self.runs.count.0, self.open_jobs.len()) {
            (1, 0) => Ok(()),
            (runs, jobs) => Err(MergeError::NotOneRun(runs, jobs)),
        }
    }

    fn take_runs_as_one(&mut self) -> Totals {
        let mut parts = self.take_runs().into_iter();
        let mut whole = parts.next().unwrap_or_default();
        parts.for_each(|part| whole.add_ranks(&part, &self.names));
        whole
    }
}
