//! The figures of a whole profile.

use std::collections::BTreeSet;

use tallyprof_stats::Summary;

use super::function::Function;
use super::metric::{Arc, MetricFigures, Over, Tasks};
use super::spread::Spread;
use crate::account::Statistic;
use crate::facts::Fact;
use crate::ids::{FunctionId, MetricId, PhaseId, TaskId};
use crate::loads::Load;
use crate::metric::metrics::{CALLS, CPU};
use crate::metric::{Detail, Metric, Resolution};
use crate::modules::{LoadedModule, PhysicalFunction};
use crate::names::{Symbols, Task};
use crate::profile::Profile;

/// The part of a profile that is read.
#[derive(Clone, Debug, Default)]
pub(super) struct Selection {
    pub phase: Option<PhaseId>,
    pub has_only_some_tasks: bool,
    pub has_only_own_code: bool,
    pub had_callers: bool,
    /// Whether it has some threads of a process, and not what belongs to that as a whole.
    pub splits_a_process: bool,
    /// Whether the summaries over runs, and those over ranks, are right only in their sums.
    pub has_only_sums: [bool; 2],
}

/// The figures of a profile. Everything is listed in an order that depends only on the contents.
#[derive(Clone, Debug)]
pub struct Figures {
    pub(super) profile: Profile,
    pub(super) selection: Selection,
    pub(super) warnings: Vec<String>,
    /// By function: whether it has a row, or is only named.
    has_rows: Vec<Option<bool>>,
    /// By metric.
    all_tasks: Vec<Tasks>,
}

/// A figure of whole runs, such as `wall_ns`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunMetric<'a> {
    /// What it is.
    pub metric: &'a Metric,
    /// Over the runs that measured it.
    pub summary: Summary,
    /// Each run's value, earliest first. Empty past 10,000 runs.
    pub values: Vec<u64>,
}

impl Figures {
    pub(super) fn new(profile: Profile, selection: Selection, warnings: Vec<String>) -> Figures {
        let mut has_rows = vec![None; profile.names.functions.len()];
        if selection.phase.is_none() && !selection.has_only_some_tasks {
            // Among functions that were counted, one without a row would pass for never called.
            for (function, [_, not]) in profile.ranks.coverage.values().flat_map(|it| &it.functions) {
                *has_rows[function.0 as usize].get_or_insert(false) |= not.0 > 0;
            }
        }
        let seen = profile.ranks.functions.iter().filter(|(scope, _)| scope.1 == selection.phase);
        seen.flat_map(|(_, it)| it.keys()).for_each(|function| has_rows[function.0 as usize] = Some(true));
        let mut all_tasks = vec![Tasks::default(); profile.names.metrics.len()];
        for (position, ((metric, phase), _)) in profile.breakdowns.keys().enumerate() {
            all_tasks[metric.0 as usize].positions.extend((*phase == selection.phase).then_some(position));
        }
        Figures { profile, selection, warnings, has_rows, all_tasks }
    }

    /// The number of runs.
    pub fn runs(&self) -> u64 {
        self.profile.runs.count.0
    }

    /// When each run began, in nanoseconds since 1970, or 0 if that is not known. In the order of
    /// [`RunMetric::values`] and [`MetricFigures::each_run`]. Empty past 10,000 runs.
    pub fn run_starts(&self) -> impl Iterator<Item = u64> {
        self.profile.kept_values.iter().map(|run| run.started_unix_ns)
    }

    /// The number of ranks in all runs. A run that is no parallel job has one.
    pub fn ranks(&self) -> u64 {
        self.profile.ranks.count.0
    }

    /// The number of threads in all runs.
    pub fn threads(&self) -> u64 {
        self.profile.threads.0
    }

    /// Every reason to doubt the figures, as sentences that name the remedy.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The texts of one kind, each with the number of ranks that gave it.
    pub fn facts(&self, fact: Fact) -> impl Iterator<Item = (&str, u64)> {
        let of_this_kind = self.profile.facts.iter().filter(move |((kind, _), _)| kind == fact.key());
        of_this_kind.map(|((_, text), ranks)| (text.as_str(), ranks.0))
    }

    /// One line of the profiler's account of itself.
    pub fn statistic(&self, statistic: Statistic) -> Option<u128> {
        self.profile.account.get(statistic)
    }

    /// Whether it is of whole runs, and not of one phase or of some tasks.
    pub fn is_whole(&self) -> bool {
        self.selection.phase.is_none() && !self.selection.has_only_some_tasks
    }

    /// A figure of whole ranks, by one of the names in [`Load`]. Runs that are no job take no part.
    pub fn load(&self, name: &str) -> Option<&Load> {
        self.profile.loads.get(name).filter(|_| self.is_whole())
    }

    /// The metrics of whole runs, by name.
    pub fn run_metrics(&self) -> impl Iterator<Item = RunMetric<'_>> {
        self.profile.run_metrics.iter().filter_map(|(name, &summary)| {
            let values = self.profile.kept_values.iter().filter_map(|run| run.values.get(name).copied());
            Some(RunMetric {
                metric: self.profile.names.run_metrics.get(name)?,
                summary,
                values: values.collect(),
            })
        })
    }

    /// The metrics of functions that are declared, measured or not, in their order.
    pub fn metrics(&self) -> Vec<MetricFigures<'_>> {
        let mut metrics: Vec<_> =
            (0..self.all_tasks.len() as u32).map(|id| self.figures_of(MetricId(id))).collect();
        metrics.sort_by_key(|metric| (metric.order, &metric.declaration().name));
        metrics
    }

    /// `None` unless the profile declares it in a way that agrees.
    pub fn metric(&self, metric: &Metric) -> Option<MetricFigures<'_>> {
        Some(self.figures_of(self.profile.names.metric_id(metric)?)).filter(|ours| ours.agrees_with(metric))
    }

    /// CPU time, for the formats and the warnings that are about nothing else.
    pub fn cpu(&self) -> MetricFigures<'_> {
        self.figures_of(self.profile.names.metric_id(&CPU).expect("every profile declares it"))
    }

    /// Calls, which other metrics are divided by.
    pub fn calls(&self) -> MetricFigures<'_> {
        self.figures_of(self.profile.names.metric_id(&CALLS).expect("every profile declares it"))
    }

    /// Empty for a part of the profile.
    pub fn heap_sizes(&self) -> &crate::heap_sizes::HeapSizes {
        &self.profile.heap_sizes
    }

    /// The metric to show unless another is asked for: one that was counted by line, as that is why the run was
    /// made, or else the first of those with the most detail.
    pub fn main_metric(&self) -> MetricFigures<'_> {
        let costs = self.metrics().into_iter().filter(|it| it.is_measured() && it.detail != Detail::Pairs);
        costs.min_by_key(|metric| (metric.detail != Detail::Lines, metric.detail)).unwrap_or(self.cpu())
    }

    /// The one to draw stacks of, unless another is asked for.
    pub fn main_stack_metric(&self) -> MetricFigures<'_> {
        self.metrics()
            .into_iter()
            .find(|it| it.is_measured() && it.detail == Detail::Stacks)
            .unwrap_or(self.cpu())
    }

    fn figures_of(&self, metric: MetricId) -> MetricFigures<'_> {
        let (profile, scope) = (&self.profile, (metric, self.selection.phase));
        let declared = &profile.names.metrics[metric.0 as usize];
        let is_by_phase =
            declared.resolution == Resolution::Phase && (declared.has_lines() || !declared.adds_up());
        let is_known = (scope.1.is_none() || is_by_phase)
            && !(self.selection.splits_a_process && declared.resolution == Resolution::Process);
        let [runs, ranks] = [(&profile.runs, 0), (&profile.ranks, 1)].map(|(summaries, which)| Over {
            coverage: summaries.coverage.get(&metric).filter(|_| is_known),
            functions: summaries.functions.get(&scope),
            has_only_sums: self.selection.has_only_sums[which],
            level: which,
        });
        let (tasks, has_only_own_code) =
            (&self.all_tasks[metric.0 as usize], self.selection.has_only_own_code);
        MetricFigures {
            profile,
            scope,
            runs,
            ranks,
            tasks,
            has_only_own_code,
            had_callers: self.selection.had_callers,
        }
    }

    /// The tasks that had threads or costs, each with its threads over the runs that tell tasks apart.
    pub fn tasks(&self) -> impl Iterator<Item = (&Task, Option<Spread>)> {
        let tasks = &self.profile.tasks;
        let with_costs = self
            .profile
            .breakdowns
            .keys()
            .filter(|(scope, _)| scope.1 == self.selection.phase)
            .map(|key| key.1);
        let with_threads = tasks.threads.keys().copied().filter(|_| self.selection.phase.is_none());
        BTreeSet::<TaskId>::from_iter(with_costs.chain(with_threads)).into_iter().map(|task| {
            let threads = tasks.threads.get(&task).and_then(|it| Spread::of(it.padded_to(tasks.runs.0)));
            (self.profile.names.task_names(task), threads)
        })
    }

    /// Each module's name, with the build IDs, or other marks of its contents, under which it was seen.
    pub fn modules(&self) -> impl Iterator<Item = (&str, &BTreeSet<String>)> {
        self.profile.names.modules.keys().map(|key| (key.name.as_str(), &key.builds))
    }

    /// The modules that were stripped, and had no debug file.
    pub fn stripped_modules(&self) -> impl Iterator<Item = &str> {
        let modules = self.profile.names.modules.iter();
        modules.filter(|(_, module)| module.symbols == Symbols::Exported).map(|(key, _)| key.name.as_str())
    }

    /// A function's place in the file of its module. `None` if that is not known, or several builds are merged.
    pub fn locate(&self, function: Function<'_>) -> Option<(LoadedModule, PhysicalFunction)> {
        let function = self.profile.physical([function.id]).pop()?;
        let is_one_build =
            self.profile.names.modules.get_index(function.module.0 as usize)?.0.builds.len() == 1;
        is_one_build.then(|| (self.profile.modules().swap_remove(function.module.0 as usize), function))
    }

    /// The modules that were the recorded command's own executable.
    pub fn executables(&self) -> impl Iterator<Item = &str> {
        let modules = self.profile.names.modules.iter();
        modules.filter(|(_, module)| module.is_command).map(|(key, _)| key.name.as_str())
    }

    /// The functions that cost anything, or that could not be measured while the rest of their module was.
    pub fn functions(&self) -> impl Iterator<Item = Function<'_>> {
        self.functions_with(Some(true))
    }

    /// The functions that are not in [`Figures::functions`], but were named as measured or not measured.
    pub fn idle_functions(&self) -> impl Iterator<Item = Function<'_>> {
        self.functions_with(Some(false))
    }

    fn functions_with(&self, has_row: Option<bool>) -> impl Iterator<Item = Function<'_>> {
        let listed = self.has_rows.iter().zip(0..).filter(move |(it, _)| **it == has_row);
        listed.map(|(_, id)| self.function(FunctionId(id)))
    }

    /// The arcs of any metric: between physical functions, and to and from inlined ones.
    pub fn arcs(&self) -> Vec<Arc<'_>> {
        let mut arcs: Vec<_> = self.metrics().iter().flat_map(|it| it.breakdown().arcs.keys()).collect();
        arcs.sort();
        arcs.dedup();
        arcs.iter().map(|arc| Arc { caller: self.function(arc.0), callee: self.function(arc.1) }).collect()
    }

    fn function(&self, id: FunctionId) -> Function<'_> {
        Function { names: &self.profile.names, id }
    }
}
