//! The figures of one metric.

use std::ops::Deref;
use std::sync::OnceLock;

use tallyprof_stats::Summary;

use super::function::Function;
use super::spread::{Costs, Spread};
use crate::account::Statistic;
use crate::amounts::SELF;
use crate::breakdown::{Breakdown, LineKey};
use crate::coverage::CoverageCounts;
use crate::definition::Kind;
use crate::ids::{Absorb, FunctionId, ModuleId, Renaming, Scope, TaskId};
use crate::metric::metrics::CPU;
use crate::metric::{Detail, Metric, Resolution};
use crate::names::{StackKey, Task};
use crate::profile::Profile;
use crate::summaries::{FunctionSummaries, FunctionSummary};
use crate::totals::Totals;

/// A caller and a callee.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Arc<'a> {
    /// The function that the callee returns to.
    pub caller: Function<'a>,
    /// The function called.
    pub callee: Function<'a>,
}

/// A source line in one physical function, with totals over all runs.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Line<'a> {
    /// The physical function that holds the code.
    pub host: Function<'a>,
    /// The function whose source this is: the host, or one inlined into it.
    pub function: Function<'a>,
    /// The source file.
    pub file: Option<&'a str>,
    /// The line, counted from 1.
    pub line: Option<u32>,
    /// Of the samples whose innermost line this was.
    pub self_cost: u128,
    /// With the line anywhere on the stack: in it, in code inlined at it, or in calls from it.
    pub total_cost: u128,
    /// Of the samples whose innermost line of own code this was.
    pub own_cost: u128,
}

/// A node of the call tree, inlined functions included.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Stack<'a> {
    /// The position of its parent in the same list, always an earlier one.
    pub parent: Option<usize>,
    /// Its innermost function.
    pub function: Function<'a>,
    /// Of the samples that ended here, over all runs.
    pub self_cost: u128,
}

/// One metric over runs, or over ranks.
#[derive(Clone, Copy, Debug)]
pub(super) struct Over<'a> {
    pub coverage: Option<&'a CoverageCounts>,
    pub functions: Option<&'a FunctionSummaries>,
    /// Whether `functions` are right only in their sums.
    pub has_only_sums: bool,
    /// 0 for runs and 1 for ranks.
    pub level: usize,
}

/// Where a profile has one metric's breakdowns, and their sum once it is needed.
#[derive(Clone, Debug, Default)]
pub(super) struct Tasks {
    pub positions: Vec<usize>,
    sum: OnceLock<Breakdown>,
}

/// All that is known of one metric. It stands for its declaration too.
#[derive(Clone, Copy, Debug)]
pub struct MetricFigures<'a> {
    pub(super) profile: &'a Profile,
    pub(super) scope: Scope,
    pub(super) runs: Over<'a>,
    pub(super) ranks: Over<'a>,
    pub(super) tasks: &'a Tasks,
    pub(super) has_only_own_code: bool,
    /// Whether any stack had a caller before library code was taken out.
    pub(super) had_callers: bool,
}

impl Deref for MetricFigures<'_> {
    type Target = Metric;

    fn deref(&self) -> &Metric {
        self.declaration()
    }
}

impl<'a> MetricFigures<'a> {
    /// What it is.
    pub fn declaration(&self) -> &'a Metric {
        &self.profile.names.metrics[self.scope.0.0 as usize]
    }

    /// The number of runs that measured it for any function.
    pub fn runs(&self) -> u64 {
        self.runs.coverage.map_or(0, |coverage| coverage.anywhere.0)
    }

    /// Whether any rank measured it.
    pub fn is_measured(&self) -> bool {
        self.ranks.coverage.is_some_and(|coverage| coverage.anywhere.0 > 0)
    }

    /// The number of runs in which a function of `module` that is not listed has 0. Without a module, those
    /// that measured all code.
    pub fn runs_in(&self, module: Option<&str>) -> u64 {
        let mut modules = self.profile.names.modules.keys();
        let module = modules.position(|key| Some(&key.name[..]) == module).map(|at| ModuleId(at as u32));
        self.runs.coverage.map_or(0, |coverage| coverage.of_module(module))
    }

    /// What the mean sample stands for.
    pub fn period(&self) -> Option<f64> {
        if self.name != CPU.name {
            return (self.period > 0).then_some(self.period as f64);
        }
        // A timer's samples may each stand for several periods, so the rate is only the second choice.
        let amount = |statistic| self.profile.account.get(statistic).filter(|&it| it > 0).map(|it| it as f64);
        let by_weight =
            amount(Statistic::SampledNs).zip(amount(Statistic::Samples)).map(|(ns, count)| ns / count);
        by_weight.or(amount(Statistic::SamplingRate).map(|rate| 1e9 / rate))
    }

    /// The cost of all functions, over all runs.
    pub fn sum(&self) -> u128 {
        let summaries = self.runs.functions.into_iter().flat_map(|functions| functions.values());
        summaries.map(|FunctionSummary { costs: [_, leaf, ..], .. }| leaf.sum()).fold(0, u128::saturating_add)
    }

    /// Over the runs that measured the function, those that never saw it counting as 0.
    pub fn over_runs(&self, function: Function<'_>) -> Costs<'a> {
        self.over(self.runs, function.id)
    }

    /// The same, over ranks.
    pub fn over_ranks(&self, function: Function<'_>) -> Costs<'a> {
        self.over(self.ranks, function.id)
    }

    /// Over the threads, of all runs, that called it or had it on a sampled stack.
    pub fn over_threads(&self, function: Function<'_>) -> Costs<'a> {
        let [.., has_only_sums] = self.profile.names.source(function.id).has_only_sums;
        self.costs(self.breakdown().threads.get(&function.id), |part, it| {
            Spread::of(it).filter(|_| !has_only_sums[part])
        })
    }

    fn over(&self, over: Over<'a>, function: FunctionId) -> Costs<'a> {
        let count = over.coverage.map_or(0, |coverage| coverage.of(function, &self.profile.names));
        if count == 0 {
            return Costs::default();
        }
        let has_only_sums = self.profile.names.source(function).has_only_sums[over.level];
        self.costs(over.functions.and_then(|it| it.get(&function)), |part, summary| {
            match over.has_only_sums || has_only_sums[part] {
                true => Some(Spread::Sum { count, sum: summary.sum() }),
                false => Spread::of(summary.padded_to(count)),
            }
        })
    }

    fn costs(
        &self,
        summary: Option<&'a FunctionSummary>,
        spread: impl Fn(usize, Summary) -> Option<Spread>,
    ) -> Costs<'a> {
        let costs = summary.map(|it| it.costs).unwrap_or_default();
        let [self_cost, leaf_cost, total_cost, own_cost] =
            std::array::from_fn(|part| spread(part, costs[part]));
        let has_totals = self.has_totals() && !self.profile.without_callers.contains_key(&self.scope.0);
        let slowest = summary.map(|it| it.slowest.name.as_str()).filter(|name| !name.is_empty());
        Costs { self_cost, leaf_cost, total_cost: total_cost.filter(|_| has_totals), own_cost, slowest }
    }

    /// The self costs that [`MetricFigures::over_runs`] summarises, earliest first. Empty past 100 runs.
    pub fn each_run(&self, function: Function<'_>) -> Vec<u64> {
        let self_cost = |run: &Totals| {
            let is_measured = run.coverage.get(&self.scope.0)?.includes(function.id, &self.profile.names);
            is_measured.then(|| run.functions.get(&self.scope).map_or(0, |rows| rows.of(function.id)[SELF]))
        };
        let is_known =
            self.runs.coverage.is_some() && !self.profile.names.source(function.id).has_only_sums[0][SELF];
        self.profile.kept_runs.iter().filter(|_| is_known).filter_map(self_cost).collect()
    }

    /// A whole task, over the runs that measured the metric. For a task with names, only over those that
    /// tell tasks apart.
    pub fn of_task(&self, task: &Task) -> Option<Spread> {
        let (coverage, id) =
            (self.runs.coverage?, TaskId(self.profile.names.tasks.get_index_of(task)? as u32));
        (self.resolution < Resolution::Process || task.thread.is_empty()).then_some(())?;
        let summary = self.profile.tasks.costs.get(&(self.scope, id)).copied().unwrap_or_default();
        if task.is_named() {
            return Spread::of(summary.padded_to(coverage.by_task.0));
        }
        // Format version 1 has no summaries of whole tasks.
        let others = self.profile.tasks.costs.iter().filter(|(key, _)| key.0 == self.scope && key.1 != id);
        let (count, sum) =
            (coverage.anywhere.0, others.fold(self.sum(), |left, it| left.saturating_sub(it.1.sum())));
        (count > 0).then(|| {
            if sum == summary.sum() { summary.padded_to(count).into() } else { Spread::Sum { count, sum } }
        })
    }

    /// Of all tasks together.
    pub(super) fn breakdown(&self) -> &'a Breakdown {
        let Tasks { positions, sum } = self.tasks;
        if let [only] = positions[..] {
            return &self.profile.breakdowns[only];
        }
        sum.get_or_init(|| {
            let mut all = Breakdown::default();
            positions
                .iter()
                .for_each(|&task| all.absorb(&self.profile.breakdowns[task], &Renaming::default()));
            all.sort();
            all
        })
    }

    fn function(&self, id: FunctionId) -> Function<'a> {
        Function { names: &self.profile.names, id }
    }

    /// The cost under an arc, over all runs. Without `inlines`, inlined functions are folded into their hosts.
    pub fn of_arc(&self, Arc { caller, callee }: Arc<'_>, inlines: bool) -> Option<u128> {
        self.ranks.coverage.filter(|coverage| coverage.of(callee.id, &self.profile.names) > 0)?;
        let amount =
            self.breakdown().arcs.get(&(caller.id, callee.id)).map_or(0, |it| it[usize::from(inlines)].get());
        match self.detail {
            Detail::Stacks => Some(amount),
            // Nothing is known to call a function whose stack was cut, or that own code reaches through a library.
            Detail::Pairs => {
                ((caller.kind() == Kind::Physical && !self.has_only_own_code) || amount > 0).then_some(amount)
            }
            _ => None,
        }
    }

    /// The cost under the arc between two physical functions, or 0.
    pub fn between(&self, caller: Function<'_>, callee: Function<'_>) -> u128 {
        self.of_arc(Arc { caller, callee }, false).unwrap_or(0)
    }

    /// The lines that were on a sampled stack, or are in a function that ran where instructions were counted.
    /// Code without line tables has one line per function.
    pub fn lines(&self) -> impl Iterator<Item = Line<'a>> + use<'a> {
        let metric = *self;
        self.breakdown().lines.iter().map(move |(key, costs)| metric.line(key, costs.map(|cost| cost.get())))
    }

    /// The instructions that cost anything: an address within each, in its module, and its line with its own cost. One
    /// may come several times, each with a part of that.
    pub fn instructions(&self) -> impl Iterator<Item = (u64, Line<'a>)> + use<'a> {
        let metric = *self;
        self.breakdown().instructions.iter().flat_map(move |(key, [cost])| {
            key.addresses().map(move |address| (address, metric.line(&key.line, [cost.get(); 3])))
        })
    }

    fn line(&self, key: &LineKey, [self_cost, total_cost, own_cost]: [u128; 3]) -> Line<'a> {
        let (host, function) = (self.function(key.host), self.function(key.function));
        let (file, line) =
            (key.file.map(|file| self.profile.names.path(file)), (key.line > 0).then_some(key.line));
        Line { host, function, file, line, self_cost, total_cost, own_cost }
    }

    /// Whether any sample has a caller. None in a gmon.out has.
    pub fn has_stacks(&self) -> bool {
        self.breakdown().stacks.keys().any(|&stack| self.had_callers || self.profile.names.has_callers(stack))
    }

    /// What ended in each of the [`stack_nodes`](crate::Figures::stack_nodes), task by task, over all runs.
    pub fn stacks_by_task(&self) -> impl Iterator<Item = (&'a Task, usize, u128)> + use<'a> {
        let profile = self.profile;
        self.tasks.positions.iter().filter_map(|&at| profile.breakdowns.get_index(at)).flat_map(
            move |(key, breakdown)| {
                let task = profile.names.task_names(key.1);
                breakdown.stacks.iter().map(move |(stack, [cost])| (task, stack.0 as usize, cost.get()))
            },
        )
    }

    /// The call tree, depth first.
    pub fn stacks(&self) -> Vec<Stack<'a>> {
        let names = &self.profile.names;
        let mut costs = vec![None; names.stacks.len()];
        self.breakdown().stacks.iter().for_each(|(stack, [cost])| costs[stack.0 as usize] = Some(cost.get()));
        for (node, &StackKey { parent, .. }) in names.stacks.keys().enumerate().rev() {
            if let (Some(parent), Some(_)) = (parent, costs[node]) {
                costs[parent.0 as usize].get_or_insert(0);
            }
        }
        let (mut stacks, mut positions) = (Vec::new(), Vec::with_capacity(costs.len()));
        for (&StackKey { parent, function, .. }, cost) in names.stacks.keys().zip(costs) {
            positions.push(stacks.len());
            let (parent, function) = (parent.map(|it| positions[it.0 as usize]), self.function(function));
            stacks.extend(cost.map(|self_cost| Stack { parent, function, self_cost }));
        }
        stacks
    }
}
