//! Ends a run. Only then is it known what could be measured, and which names are shared.

use std::collections::BTreeMap;

use super::run::RunBuilder;
use crate::account::{Statistic, Subject};
use crate::ids::{FunctionId, MetricId, ModuleId};
use crate::metric::Resolution;
use crate::metric::metrics::{CALLS, CPU, PEAK};
use crate::profile::{Profile, RunId};

/// Where a run came from.
#[derive(Clone, Copy, Debug)]
pub enum Origin {
    /// A whole recorded run.
    Recorded(RunId),
    /// One rank, counted from 0, of a job of `size` ranks.
    Rank {
        /// The same for all the ranks.
        job: RunId,
        /// Below `size`.
        rank: u32,
        /// The number of ranks.
        size: u32,
    },
    /// Another tool's file, which has no identity.
    Imported,
}

impl RunBuilder {
    /// Ends the run.
    ///
    /// # Panics
    /// If a rank is not below its job's size.
    pub fn finish(mut self, origin: Origin) -> Profile {
        self.finish_timeline();
        self.finish_pending();
        self.measure_wholes();
        self.drop_discarded();
        for coverage in self.totals.coverage.values_mut() {
            for &module in self.module_paths.keys() {
                *coverage.modules.entry(module).or_default() |= coverage.everywhere;
            }
        }
        self.add_zeros_of_threads();
        self.keep_measured();
        self.complete_account(origin);
        self.shorten_thread_names();
        self.label_namesakes();
        let RunBuilder { mut profile, totals, .. } = self;
        profile.ranks.add(&totals, &profile.names);
        profile.add_run(totals);
        match origin {
            Origin::Recorded(id) => drop(profile.recordings.insert(id)),
            Origin::Rank { job, rank, size } => {
                profile.become_rank(job, rank, Some(size)).expect("it is one run")
            }
            Origin::Imported => {}
        }
        profile
    }

    fn measure_wholes(&mut self) {
        for &whole in self.wholes.values() {
            let mut parts = self.wholes.iter().filter(|(_, of)| **of == whole);
            if parts.all(|(part, _)| self.totals.coverage.get(part).is_some_and(|it| it.everywhere)) {
                self.totals.coverage.entry(whole).or_default().everywhere = true;
            } else {
                self.discarded.push(whole);
            }
        }
    }

    fn drop_discarded(&mut self) {
        let is_kept = |metric: &MetricId| !self.discarded.contains(metric);
        self.totals.coverage.retain(|metric, _| is_kept(metric));
        self.totals.sites.retain(|(((metric, _), _), _), _| is_kept(metric));
        self.profile.breakdowns.retain(|((metric, _), _), _| is_kept(metric));
        self.amounts.retain(|(metric, _), _| is_kept(metric));
        if self.profile.names.metric_id(&PEAK).is_some_and(|peak| !is_kept(&peak)) {
            self.profile.heap_sizes = Default::default();
        }
    }

    /// A thread that ran a function has 0 for the metrics that it has none of.
    fn add_zeros_of_threads(&mut self) {
        for (&(phase, task), runners) in &self.runners {
            let is_by_phase = |metric: &&MetricId| {
                self.profile.names.metrics[metric.0 as usize].resolution < Resolution::Process
                    && (phase.is_none() || self.amounts.contains_key(&(**metric, phase)))
            };
            for &metric in self.totals.coverage.keys().filter(is_by_phase) {
                let summaries =
                    &mut self.profile.breakdowns.entry(((metric, phase), task)).or_default().threads;
                for (&function, &threads) in runners {
                    let costs = &mut summaries.entry(function).or_default().costs;
                    *costs = costs.map(|summary| summary.padded_to(threads));
                }
            }
        }
    }

    fn keep_measured(&mut self) {
        let (coverage, names) = (&self.totals.coverage, &self.profile.names);
        let is_measured = |metric, function: FunctionId| {
            coverage.get(&metric).is_some_and(|it| it.includes(function, names))
        };
        for (&((metric, _), _), breakdown) in &mut self.profile.breakdowns {
            breakdown.threads.retain(|&function, _| is_measured(metric, function));
            breakdown.lines.retain(|line, _| is_measured(metric, line.host));
            breakdown.instructions.retain(|key, _| is_measured(metric, key.line.host));
            breakdown.arcs.retain(|&(_, callee), _| is_measured(metric, callee));
        }
        for (scope, amounts) in self.amounts.drain(..) {
            let measured = amounts.into_iter().filter(|&((function, _), _)| is_measured(scope.0, function));
            self.totals.functions.entry(scope).or_default().extend(measured);
        }
    }

    /// After a merge, nothing else tells what this run lacked.
    fn complete_account(&mut self, origin: Origin) {
        self.account(Statistic::SamplesPruned, self.pruned);
        let narrow = |ns: u128| u64::try_from(ns).unwrap_or(u64::MAX);
        let given = |statistic| self.profile.account.get(statistic);
        if let (Some(sampled_ns), None) = (given(Statistic::SampledNs), given(Statistic::CpuNs)) {
            self.account(Statistic::UncheckedNs, narrow(sampled_ns));
        }
        let stacks = || self.profile.breakdowns_of(&CPU).flat_map(|breakdown| &breakdown.stacks);
        if matches!(origin, Origin::Imported)
            && !stacks().any(|(&stack, _)| self.profile.names.has_callers(stack))
        {
            let ns = stacks().map(|(_, [ns])| ns.get()).sum();
            self.account(Statistic::StacklessNs, narrow(ns));
        }
        for (metric, subject) in [(&CALLS, Subject::Calls), (&CPU, Subject::Time)] {
            let coverage = self.profile.names.metric_id(metric).and_then(|it| self.totals.coverage.get(&it));
            if coverage.is_none_or(|coverage| coverage.is_empty()) {
                self.profile.account.forget(subject);
            }
        }
    }

    fn shorten_thread_names(&mut self) {
        for label in self.profile.slowest_threads_mut() {
            let name = label.rsplit_once('#').map_or("", |(name, _)| name);
            if self.threads_by_name.get(name) == Some(&1) && !name.is_empty() {
                label.truncate(name.len());
            }
        }
    }

    /// Files of one name get as many folders as tell them apart. Where none do, they get their builds.
    fn label_namesakes(&mut self) {
        let names = &mut self.profile.names;
        let mut by_name = BTreeMap::<String, Vec<(ModuleId, &str)>>::new();
        for (&module, path) in &self.module_paths {
            by_name.entry(names.module_name(module).to_owned()).or_default().push((module, path));
        }
        for namesakes in by_name.values().filter(|namesakes| namesakes.len() > 1) {
            let mut users = BTreeMap::<&str, u32>::new();
            namesakes.iter().flat_map(|it| tails(it.1)).for_each(|tail| *users.entry(tail).or_default() += 1);
            for &(module, path) in namesakes {
                let (key, described) = names.modules.get_index_mut(module.0 as usize).expect("it was named");
                let tail = tails(path).find(|tail| users[tail] == 1);
                described.labels.insert(tail.map_or_else(|| key.with_build(&key.name), str::to_owned));
            }
        }
    }
}

/// Shortest first, ending with the whole path.
fn tails(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(at, _)| &path[at + 1..]).chain([path])
}
