//! Narrows the figures to one phase, or to some tasks. Accesses are known by neither, and go.

use super::whole::{Figures, Selection};
use crate::ids::{Absorb, Count, Map, PhaseId, Scope, TaskId};
use crate::names::{Task, intern};
use crate::profile::Profile;
use crate::summaries::{FunctionSummaries, Summaries};

/// Why the figures of some tasks cannot be told.
#[derive(Debug, thiserror::Error)]
#[error(
    "some of the runs do not name their processes and threads, and cannot be left out of jobs or of over 100 runs; \
     read the others without them"
)]
pub struct SplitError;

impl Figures {
    /// The phase to which the figures of functions are restricted, if any.
    pub fn only_phase(&self) -> Option<&str> {
        Some(self.profile.names.phases.get_index(self.selection.phase?.0 as usize)?.0)
    }

    /// Keeps only what was measured in one phase. Metrics without lines are not measured there.
    #[must_use]
    pub fn in_phase(self, phase: &str) -> Figures {
        let Figures { mut profile, selection, warnings, .. } = self;
        (profile.memory, profile.object_spreads, profile.heap_sizes) = Default::default();
        let phase = Some(PhaseId(intern(&mut profile.names.phases, phase).0));
        Figures::new(profile, Selection { phase, ..selection }, warnings)
    }

    /// Gives the cost of all code that is not the user's own, inlined or not, to the nearest frame that is. Self costs
    /// are then those of [`Costs::own_cost`](crate::Costs::own_cost), also for inlined functions.
    #[must_use]
    pub fn in_own_code(self) -> Figures {
        let had_callers = self.metrics().iter().any(|metric| metric.has_stacks());
        let Figures { mut profile, selection, warnings, .. } = self;
        profile.narrow_to_own_code();
        Figures::new(
            profile.canonical(),
            Selection { has_only_own_code: true, had_callers, ..selection },
            warnings,
        )
    }

    /// Whether that was done.
    pub fn has_only_own_code(&self) -> bool {
        self.selection.has_only_own_code
    }

    /// Keeps only what some tasks did. Over ranks, and over more than 100 runs, only sums and means are then known.
    ///
    /// # Errors
    /// If it is not known how many runs could have had those tasks.
    pub fn in_tasks(self, is_chosen: impl Fn(&Task) -> bool) -> Result<Figures, SplitError> {
        let Figures { mut profile, selection, warnings, .. } = self;
        let chosen: Vec<_> =
            profile.names.tasks.keys().map(|task| task.is_named() && is_chosen(task)).collect();
        let is_kept = |task: TaskId| chosen[task.0 as usize];
        let tasks = || profile.names.tasks.keys().zip(&chosen);
        let is_split = |process: &str| tasks().any(|(task, &is_chosen)| is_chosen && task.process == process);
        let splits_a_process =
            tasks().any(|(task, &is_chosen)| !is_chosen && task.thread.is_empty() && is_split(&task.process));
        let lacks_runs = profile.kept_runs.is_empty();
        let lacks_ranks = lacks_runs || profile.ranks.count.0 > profile.runs.count.0;
        let mut coverage = profile.runs.coverage.values().chain(profile.ranks.coverage.values());
        if lacks_ranks && coverage.any(|it| it.by_task.0 < it.anywhere.0) {
            return Err(SplitError);
        }
        (profile.memory, profile.object_spreads, profile.heap_sizes) = Default::default();
        profile.breakdowns.retain(|key, _| is_kept(key.1));
        profile.timeline.retain(|track| is_chosen(&Task::new(&track.life.process, &track.life.thread)));
        profile.tasks.costs.retain(|key, _| is_kept(key.1));
        profile.tasks.threads.retain(|&task, _| is_kept(task));
        let threads = profile.tasks.threads.values().map(|threads| threads.sum()).sum::<u128>();
        profile.threads = Count(threads.try_into().unwrap_or(u64::MAX));
        match lacks_runs {
            true => profile.runs.functions = sums_over_threads(&profile),
            false => summarise_runs_again(&mut profile, is_kept),
        }
        match lacks_ranks {
            true => profile.ranks.functions = sums_over_threads(&profile),
            false => profile.ranks = profile.runs.clone(),
        }
        let has_only_sums = [lacks_runs, lacks_ranks];
        Ok(Figures::new(
            profile,
            Selection { has_only_some_tasks: true, has_only_sums, splits_a_process, ..selection },
            warnings,
        ))
    }
}

fn summarise_runs_again(profile: &mut Profile, is_kept: impl Fn(TaskId) -> bool) {
    profile.runs = Summaries::default();
    for run in &mut profile.kept_runs {
        if run.threads.is_empty() {
            run.coverage.clear();
        }
        run.functions.values_mut().for_each(|rows| rows.retain(|_, task| is_kept(task)));
        run.sites.retain(|&(_, task), _| is_kept(task));
        profile.runs.add(run, &profile.names);
    }
}

fn sums_over_threads(profile: &Profile) -> Map<Scope, FunctionSummaries> {
    let mut sums = Map::<Scope, FunctionSummaries>::default();
    for (&(scope, _), breakdown) in &profile.breakdowns {
        sums.entry(scope).or_default().absorb(&breakdown.threads, &Default::default());
    }
    for functions in sums.values_mut() {
        functions.retain(|_, summary| summary.costs.iter().any(|cost| cost.sum() > 0));
        functions.values_mut().for_each(|summary| summary.slowest = Default::default());
    }
    sums
}
