//! Moves costs between functions, when only their sums over all runs are known.
//!
//! That is exact for a summary of one run, rank or thread. Any other keeps its sum, and is marked as telling no more.

use tallyprof_stats::Summary;

use super::narrow;
use crate::amounts::{Amounts, PARTS, SELF};
use crate::ids::{FunctionId, Map, Scope, TaskId};
use crate::names::Names;
use crate::profile::Profile;
use crate::summaries::FunctionSummaries;

const RUNS: usize = 0;
const RANKS: usize = 1;
const THREADS: usize = 2;

type Change = [i128; PARTS];

/// By how much each function's costs change.
#[derive(Default)]
pub(super) struct Corrections {
    changes: Map<Scope, Map<(FunctionId, TaskId), Change>>,
    /// Functions that were several, each of which may have been seen in the same run, rank or thread.
    pub joined: Vec<FunctionId>,
}

impl Corrections {
    pub fn add(
        &mut self,
        (scope, task): (Scope, TaskId),
        sign: i128,
        rows: impl Iterator<Item = (FunctionId, Amounts)>,
    ) {
        let changes = self.changes.entry(scope).or_default();
        for (function, amounts) in rows {
            let change = changes.entry((function, task)).or_default();
            change.iter_mut().zip(amounts).for_each(|(part, amount)| *part += sign * i128::from(amount));
        }
    }

    pub fn apply(mut self, profile: &mut Profile, renamed: impl Fn(FunctionId) -> FunctionId) {
        self.joined.iter_mut().for_each(|function| *function = renamed(*function));
        for changes in self.changes.values_mut() {
            let needed = changes.drain(..).filter(|(_, change)| *change != [0; PARTS]);
            *changes = needed.map(|((function, task), change)| ((renamed(function), task), change)).collect();
        }
        self.apply_to_threads(profile);
        self.apply_to_totals(profile);
        let Profile { names, runs, ranks, kept_runs, .. } = profile;
        let (has_each_run, is_each_a_rank) = (!kept_runs.is_empty(), ranks.count.0 == runs.count.0);
        for (level, over) in [(RUNS, runs), (RANKS, ranks)].into_iter().filter(|(_, over)| over.count.0 > 0) {
            let is_summarised_anew = has_each_run && (level == RUNS || is_each_a_rank);
            let joined = if is_summarised_anew { &[][..] } else { &self.joined };
            for (scope, changes) in &self.changes {
                let changes = changes.iter().map(|(&(function, _), &change)| (function, change));
                correct(
                    over.functions.entry(*scope).or_default(),
                    changes,
                    (level, over.count.0 == 1),
                    names,
                );
            }
            over.functions.values_mut().for_each(|it| join(it, joined, (level, over.count.0 == 1), names));
        }
        if has_each_run {
            profile.take_runs().into_iter().for_each(|run| profile.add_run(run));
        }
        for (scope, of_ranks) in profile.ranks.functions.iter_mut().filter(|_| has_each_run && is_each_a_rank)
        {
            for function in &self.joined {
                let of_runs = profile.runs.functions.get(scope).and_then(|it| it.get(function));
                of_ranks.extend(of_runs.map(|summary| (*function, summary.clone())));
            }
        }
    }

    fn apply_to_threads(&self, profile: &mut Profile) {
        for (&(scope, task), breakdown) in &mut profile.breakdowns {
            // A task without threads has no summaries over them.
            let Some(threads) = profile
                .tasks
                .threads
                .get(&task)
                .map(Summary::sum)
                .or((!breakdown.threads.is_empty()).then_some(0))
            else {
                continue;
            };
            let threads = if profile.threads.0 == 1 { 1 } else { threads };
            let changes = self.changes.get(&scope).into_iter().flatten().filter(|((_, of), _)| *of == task);
            let level = (THREADS, threads == 1);
            correct(
                &mut breakdown.threads,
                changes.map(|(&(function, _), &change)| (function, change)),
                level,
                &mut profile.names,
            );
            join(&mut breakdown.threads, &self.joined, level, &mut profile.names);
            if threads == 1 {
                breakdown
                    .threads
                    .values_mut()
                    .for_each(|it| it.costs = it.costs.map(|cost| cost.padded_to(1)));
            }
        }
    }

    /// What is added goes to the first run that has the metric, and what is taken off to the first that have any.
    fn apply_to_totals(&self, profile: &mut Profile) {
        let mut left = self.changes.clone();
        for totals in
            profile.kept_runs.iter_mut().chain(profile.open_jobs.values_mut().map(|job| &mut job.totals))
        {
            for (scope, rows) in &mut totals.functions {
                let Some(changes) = left.get_mut(scope) else { continue };
                let take_added = |change: &mut Change| {
                    change
                        .each_mut()
                        .map(|part| narrow((std::mem::replace(part, (*part).min(0))).max(0) as u128))
                };
                rows.extend(changes.iter_mut().map(|(&key, change)| (key, take_added(change))));
                rows.change(|key, amounts| {
                    for (amount, part) in amounts.iter_mut().zip(changes.get_mut(&key).into_iter().flatten())
                    {
                        let taken = narrow(part.unsigned_abs()).min(*amount);
                        (*amount, *part) = (*amount - taken, *part + i128::from(taken));
                    }
                });
            }
        }
    }
}

fn correct(
    summaries: &mut FunctionSummaries,
    changes: impl Iterator<Item = (FunctionId, Change)>,
    (level, is_of_one): (usize, bool),
    names: &mut Names,
) {
    for (function, change) in changes {
        let summary = summaries.entry(function).or_default();
        for part in (0..PARTS).filter(|&part| change[part] != 0) {
            summary.costs[part] = of_sum(summary.costs[part].sum().saturating_add_signed(change[part]));
            names.functions[function.0 as usize].has_only_sums[level][part] |= !is_of_one;
        }
        if change[SELF] != 0 {
            summary.slowest = Default::default();
        }
    }
}

fn join(
    summaries: &mut FunctionSummaries,
    joined: &[FunctionId],
    (level, is_of_one): (usize, bool),
    names: &mut Names,
) {
    for function in joined {
        let Some(summary) = summaries.get_mut(function) else { continue };
        (summary.costs, summary.slowest) = (summary.costs.map(|cost| of_sum(cost.sum())), Default::default());
        names.functions[function.0 as usize].has_only_sums[level]
            .iter_mut()
            .for_each(|part| *part |= !is_of_one);
    }
}

fn of_sum(sum: u128) -> Summary {
    if sum > 0 { Summary::of(narrow(sum)) } else { Summary::default() }
}
