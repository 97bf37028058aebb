//! Gathers the samples, counts and names of one run.

use rustc_hash::{FxHashMap, FxHashSet};

use super::pending::Pending;
use super::thread::{Frame, Sums, ThreadCosts};
use super::timeline::TimelineBuilder;
use crate::account::Statistic;
use crate::amounts::{self, Amounts, flat};
use crate::coverage::{Coverage, note};
use crate::definition::{Definition, Placeholder};
use crate::facts::Fact;
use crate::ids::{Count, FileId, FunctionId, Map, MetricId, ModuleId, PhaseId, Scope, SiteId, TaskId};
use crate::marks::RunMarks;
use crate::metric::Metric;
use crate::mpi;
use crate::names::{Symbols, Task, intern};
use crate::profile::Profile;
use crate::site::Site;
use crate::totals::Totals;

/// Past this many in a run, new names of threads and processes share [`OTHER_TASKS`].
const MOST_TASKS: usize = 1000;
const OTHER_TASKS: &str = "[other]";

/// Gathers one run or rank. Its memory follows the distinct things seen, not their number.
#[derive(Default)]
pub struct RunBuilder {
    pub(super) profile: Profile,
    pub(super) totals: Totals,
    /// The first path of each module.
    pub(super) module_paths: Map<ModuleId, String>,
    pub(super) amounts: Map<Scope, Map<(FunctionId, TaskId), Amounts>>,
    /// The number of threads that ran each function, by any metric.
    pub(super) runners: Map<(Option<PhaseId>, TaskId), Map<FunctionId, u64>>,
    pub(super) threads_by_name: FxHashMap<String, u64>,
    pub(super) pruned: u64,
    pub(super) timeline: Option<TimelineBuilder>,
    /// Metrics that are a part of another, each with that.
    pub(super) wholes: Map<MetricId, MetricId>,
    pub(super) discarded: Vec<MetricId>,
    pub(super) pending: Pending,
}

impl RunBuilder {
    /// Names a module by its path or its file name. `build` is its build ID, or another mark of its contents.
    pub fn module(&mut self, path: &str, build: &str) -> ModuleId {
        let module = self.profile.names.module(path, build);
        self.module_paths.entry(module).or_insert_with(|| path.to_owned());
        module
    }

    /// Marks the module as the executable of the command itself.
    pub fn module_is_command(&mut self, module: ModuleId) {
        self.profile.names.modules[module.0 as usize].is_command = true;
    }

    /// Says what a module's code is named from. Short of lines, the profile keeps what it takes to name it later.
    pub fn named_from(&mut self, module: ModuleId, symbols: Symbols) {
        self.profile.names.modules[module.0 as usize].symbols = symbols;
    }

    /// Names a function. Definitions with one key are one function.
    pub fn function(&mut self, definition: &Definition<'_>) -> FunctionId {
        self.profile.names.define(definition)
    }

    /// Names a stand-in for a function.
    pub fn placeholder(&mut self, placeholder: Placeholder) -> FunctionId {
        self.profile.names.placeholder(placeholder)
    }

    /// Names a source file.
    pub fn file(&mut self, path: &str) -> FileId {
        self.profile.names.file(path)
    }

    /// Gives reports the fields of a metric. They are null unless it is measured too.
    pub fn declare(&mut self, metric: &Metric) {
        self.profile.names.declare(metric);
    }

    fn coverage(&mut self, metric: &Metric) -> &mut Coverage {
        self.totals.coverage.entry(self.profile.names.declare(metric)).or_default()
    }

    /// Says that a metric was measured in all code, so that a function without any of it has 0.
    pub fn measured(&mut self, metric: &Metric) {
        self.coverage(metric).everywhere = true;
    }

    /// Says that a metric turned out to be incomplete. It is null, whatever was given of it.
    pub fn discard(&mut self, metric: &Metric) {
        self.discarded.push(self.profile.names.declare(metric));
    }

    /// Says how large a process's heap was, so long after the run began.
    pub fn heap_size(&mut self, time_ns: u64, bytes: u64) {
        self.profile.heap_sizes.note(time_ns, bytes);
    }

    /// Says that `whole` is the sum of `parts`, which have stacks. It is measured if they all are.
    pub fn add_up(&mut self, whole: &Metric, parts: &[&Metric]) {
        let names = &mut self.profile.names;
        self.wholes.extend(parts.iter().map(|part| (names.declare(part), names.declare(whole))));
    }

    /// Says whether it was measured for a module's physical functions. The default is no, and one no
    /// outweighs any yes, since a partial count would be a wrong one.
    pub fn measured_in(&mut self, metric: &Metric, module: ModuleId, is_measured: bool) {
        note(&mut self.coverage(metric).modules, module, is_measured);
    }

    /// Says the same of one function, in place of what was said of its module.
    pub fn measured_for(&mut self, metric: &Metric, function: FunctionId, is_measured: bool) {
        note(&mut self.coverage(metric).functions, function, is_measured);
    }

    /// Says that a metric's samples were taken without their callers, and so tell no totals.
    pub fn lacks_callers(&mut self, metric: &Metric) {
        self.profile.without_callers.insert(self.profile.names.declare(metric), Count(1));
    }

    /// Sets when the run began.
    pub fn started(&mut self, unix_ns: u64) {
        self.totals.run.started_unix_ns = unix_ns;
    }

    /// Sets a figure of the whole run.
    pub fn run_metric(&mut self, metric: &Metric, value: u64) {
        self.profile.names.run_metrics.insert(metric.name.clone(), metric.clone());
        self.totals.run.values.insert(metric.name.clone(), value);
    }

    /// Describes the run. Saying the same twice changes nothing.
    pub fn fact(&mut self, fact: Fact, text: &str) {
        self.profile.facts.insert((fact.key().to_owned(), text.to_owned()), Count(1));
    }

    /// Adds to the profiler's account of itself, by the statistic's rule.
    pub fn account(&mut self, statistic: Statistic, value: u64) {
        self.profile.account.note(statistic, value);
    }

    fn sums<'t>(
        &mut self,
        thread: &'t mut ThreadCosts,
        metric: &Metric,
        phase: Option<&str>,
    ) -> &'t mut Sums {
        let phase = phase.map(|name| PhaseId(intern(&mut self.profile.names.phases, name).0));
        thread.0.entry((self.profile.names.declare(metric), phase)).or_default()
    }

    /// Adds a stack, outermost frame first, that stands for `amount` of a metric which is measured in all code.
    pub fn sample(&mut self, thread: &mut ThreadCosts, metric: &Metric, frames: &[Frame], amount: u64) {
        if amount > 0 {
            self.measured(metric);
            let sums = self.sums(thread, metric, None);
            self.pruned += u64::from(self.pending.add_or_hold(sums, frames, amount, &mut self.profile.names));
        }
    }

    /// Says that a stack given to [`RunBuilder::sample`] was taken in `phase`. It may be in several.
    pub fn sample_in_phase(
        &mut self,
        thread: &mut ThreadCosts,
        phase: &str,
        metric: &Metric,
        frames: &[Frame],
        amount: u64,
    ) {
        if amount > 0 {
            let sums = self.sums(thread, metric, Some(phase));
            self.pending.add_or_hold(sums, frames, amount, &mut self.profile.names);
        }
    }

    /// Says which site a stack given to [`RunBuilder::sample`] or [`RunBuilder::sample_in_phase`] is put down to.
    pub fn put_down_to(
        &mut self,
        thread: &mut ThreadCosts,
        (metric, phase): (&Metric, Option<&str>),
        site: &Site,
        amount: u64,
    ) {
        if amount > 0 {
            let site = SiteId(intern(&mut self.profile.names.sites, site).0);
            let sum = self.sums(thread, metric, phase).sites.entry(site).or_default();
            *sum = sum.saturating_add(amount);
        }
    }

    /// Says that so much of what was put down to a site had a size of up to 2 to the `power`, and of more than half that.
    pub fn count_by_size(
        &mut self,
        thread: &mut ThreadCosts,
        metric: &Metric,
        site: &Site,
        (power, amount): (u8, u64),
    ) {
        if amount > 0 {
            let site = SiteId(intern(&mut self.profile.names.sites, site).0);
            let sum = self.sums(thread, metric, None).sizes.entry((site, power.min(64))).or_default();
            *sum = sum.saturating_add(amount);
        }
    }

    /// Whether a stack is in or under one of MPI's functions. `None` if no MPI library has been named.
    pub fn is_in_mpi(&self, frames: &[Frame]) -> Option<bool> {
        let names = &self.profile.names;
        let is_inside = frames.iter().any(|frame| mpi::is_mpi(frame.function, names));
        (is_inside || names.modules.keys().any(|module| mpi::is_mpi_library(&module.name)))
            .then_some(is_inside)
    }

    /// Adds to a physical function's self cost, for a metric without stacks.
    pub fn count(&mut self, thread: &mut ThreadCosts, metric: &Metric, function: FunctionId, amount: u64) {
        if amount > 0 {
            self.sums(thread, metric, None).add_to_function(function, flat(amount));
        }
    }

    /// Adds the amount `each` to the instructions of one line at `addresses`, for a metric that is known by those.
    /// `frames` are their physical function and those inlined into it. Without instructions, the line is known to have 0.
    /// What was counted in a phase is given once for that, and once without.
    pub fn count_instructions(
        &mut self,
        thread: &mut ThreadCosts,
        (metric, phase): (&Metric, Option<&str>),
        frames: &[Frame],
        addresses: &[u64],
        each: u64,
    ) {
        self.sums(thread, metric, phase).add_instructions(frames, addresses, each, &self.profile.names);
    }

    /// Adds to a line of a physical function, for such a metric from a file that lacks the addresses.
    pub fn count_line(&mut self, thread: &mut ThreadCosts, metric: &Metric, frame: Frame, amount: u64) {
        self.sums(thread, metric, None).add_to_line(&[frame], amount, &self.profile.names);
    }

    /// Says that a part of what was given to [`RunBuilder::count`] was counted in `phase`.
    pub fn count_in_phase(
        &mut self,
        thread: &mut ThreadCosts,
        phase: &str,
        metric: &Metric,
        function: FunctionId,
        amount: u64,
    ) {
        self.sums(thread, metric, Some(phase)).add_to_function(function, flat(amount));
    }

    /// Says why a function's instructions were not counted, in words that call it "it".
    pub fn left_uncounted(&mut self, function: FunctionId, reason: &str) {
        self.profile.names.functions[function.0 as usize].why_uncounted.insert(reason.to_owned());
    }

    /// Adds to its total cost, for a metric that has totals but no stacks.
    pub fn count_total(
        &mut self,
        thread: &mut ThreadCosts,
        metric: &Metric,
        function: FunctionId,
        amount: u64,
    ) {
        if amount > 0 {
            self.sums(thread, metric, None).add_to_function(function, [0, 0, amount, 0]);
        }
    }

    /// Adds to a pair of physical functions, and to its callee's self cost.
    pub fn count_pair(
        &mut self,
        thread: &mut ThreadCosts,
        metric: &Metric,
        (caller, callee): (FunctionId, FunctionId),
        amount: u64,
    ) {
        if amount > 0 {
            let sums = self.sums(thread, metric, None);
            sums.add_to_function(callee, flat(amount));
            sums.add_to_arc((caller, callee), amount);
        }
    }

    /// Ends a thread. It is called `name`, or `name#number` if the run has others of that name.
    pub fn end_thread(&mut self, thread: ThreadCosts, process: &str, name: &str, number: u64) {
        let Some(thread) = self.pending.unless_waiting(thread, process, name, number) else { return };
        let thread = self.with_wholes(thread);
        let (id, names) = (self.task(process, name), &self.profile.names);
        if names.task_names(id).is_named() {
            *self.totals.threads.entry(id).or_default() += 1;
        }
        *self.threads_by_name.entry(name.to_owned()).or_default() += 1;
        self.profile.threads.add(1);
        let (label, mut seen) = (format!("{name}#{number}"), FxHashSet::default());
        for (&scope, sums) in &thread.0 {
            let summaries = &mut self.profile.breakdowns.entry((scope, id)).or_default().threads;
            let runners = self.runners.entry((scope.1, id)).or_default();
            for (function, amounts) in sums.functions() {
                summaries.entry(function).or_default().record(amounts, &label);
                *runners.entry(function).or_default() += u64::from(seen.insert((scope.1, function)));
            }
        }
        self.add_to_task(thread, id);
    }

    /// Takes what belongs to a process, and to none of its threads.
    pub fn end_process(&mut self, costs: ThreadCosts, process: &str) {
        if !costs.is_empty() {
            let task = self.task(process, "");
            self.add_to_task(costs, task);
        }
    }

    fn task(&mut self, process: &str, thread: &str) -> TaskId {
        let (names, task) = (&mut self.profile.names, Task::new(process, thread));
        let has_room = names.tasks.len() < MOST_TASKS || names.tasks.contains_key(&task);
        names.task(&if has_room { task } else { Task::new(OTHER_TASKS, OTHER_TASKS) })
    }

    /// Takes what all threads did together, where they cannot be told apart.
    pub fn end_all_threads(&mut self, threads: ThreadCosts) {
        let task = self.profile.names.task(&Task::default());
        self.add_to_task(self.with_wholes(threads), task);
    }

    fn with_wholes(&self, mut thread: ThreadCosts) -> ThreadCosts {
        let mut wholes = Map::<Scope, Sums>::default();
        for (&(metric, phase), part) in &thread.0 {
            let whole = self.wholes.get(&metric).map(|&whole| wholes.entry((whole, phase)).or_default());
            whole.into_iter().for_each(|whole| whole.add_stacks_of(part));
        }
        thread.0.extend(wholes);
        thread
    }

    fn add_to_task(&mut self, thread: ThreadCosts, task: TaskId) {
        for (scope, sums) in thread.0 {
            let all = self.amounts.entry(scope).or_default();
            sums.functions()
                .for_each(|(function, more)| amounts::add(all.entry((function, task)).or_default(), more));
            for (&site, &more) in &sums.sites {
                let amount = self.totals.sites.entry(((scope, site), task)).or_default();
                *amount = amount.saturating_add(more);
            }
            sums.add_to(self.profile.breakdowns.entry((scope, task)).or_default());
        }
    }

    /// Forgets the samples, counts, accesses, phases and counters so far. Names and facts stay. The caller
    /// starts each running thread's costs anew.
    pub fn reset(&mut self) {
        let Profile { names, threads, breakdowns, marks, memory, .. } = &mut self.profile;
        (names.stacks, names.phases, names.tasks, *threads, *breakdowns, *marks, *memory) =
            Default::default();
        (self.totals.threads, self.amounts, self.runners, self.threads_by_name, self.pruned) =
            Default::default();
        (names.sites, self.totals.sites, self.profile.heap_sizes) = Default::default();
        self.timeline.iter_mut().for_each(TimelineBuilder::reset);
        self.pending = Pending::default();
        self.totals.marks = RunMarks { sources: self.totals.marks.sources, ..RunMarks::default() };
        self.totals.objects.iter_mut().for_each(|objects| *objects = Default::default());
    }
}
