//! Each function's costs, summarised over runs, ranks or threads.

use std::cmp::Reverse;

use tallyprof_stats::{Merge, Summary};

use crate::amounts::{Amounts, PARTS};
use crate::coverage::CoverageCounts;
use crate::ids::{Count, FunctionId, Map, MetricId, Scope, TaskId, absorb};
use crate::names::Names;
use crate::totals::Totals;

/// The rank or thread with the highest self cost. Ties go by name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Slowest {
    pub amount: u64,
    pub name: String,
}

impl Slowest {
    fn offer(&mut self, amount: u64, name: &str) {
        if (amount, Reverse(name)) > (self.amount, Reverse(self.name.as_str())) {
            *self = Slowest { amount, name: name.to_owned() };
        }
    }
}

impl Merge for Slowest {
    fn merge(&mut self, other: &Self) {
        self.offer(other.amount, &other.name);
    }
}

#[derive(Clone, Debug, Default, Merge)]
pub(crate) struct FunctionSummary {
    /// In the order of [`Amounts`].
    pub costs: [Summary; PARTS],
    pub slowest: Slowest,
}

absorb!(FunctionSummary);

impl FunctionSummary {
    /// Zeros are left out, and added from the number of those that measured the function.
    pub fn record(&mut self, amounts: Amounts, name: &str) {
        for (summary, amount) in self.costs.iter_mut().zip(amounts).filter(|(_, amount)| *amount > 0) {
            summary.record(amount);
        }
        // An inlined function has only a leaf cost.
        let [self_cost, leaf_cost, ..] = amounts;
        self.slowest.offer(self_cost.max(leaf_cost), name);
    }

    pub fn count(&self) -> u64 {
        self.costs.iter().map(Summary::count).fold(0, u64::max)
    }
}

pub(crate) type FunctionSummaries = Map<FunctionId, FunctionSummary>;

/// Over runs, or over ranks. Each counts as 0 for whatever it could measure and did not see.
#[derive(Clone, Debug, Default)]
pub(crate) struct Summaries {
    pub count: Count,
    pub coverage: Map<MetricId, CoverageCounts>,
    pub functions: Map<Scope, FunctionSummaries>,
}

absorb!(Summaries { count, coverage, functions });

impl Summaries {
    pub fn add(&mut self, totals: &Totals, names: &Names) {
        self.count.add(1);
        for (&metric, coverage) in &totals.coverage {
            self.coverage.entry(metric).or_default().add(coverage, !totals.threads.is_empty(), names);
        }
        for (scope, rows, coverage) in totals.scopes() {
            let functions = self.functions.entry(scope).or_default();
            for (function, amounts) in rows.by_function().filter(|row| coverage.includes(row.0, names)) {
                functions.entry(function).or_default().record(amounts, "");
            }
        }
    }
}

/// Each task as a whole, over the runs that had it.
#[derive(Clone, Debug, Default)]
pub(crate) struct TaskSummaries {
    /// Those that tell tasks apart.
    pub runs: Count,
    pub threads: Map<TaskId, Summary>,
    pub costs: Map<(Scope, TaskId), Summary>,
}

absorb!(TaskSummaries { runs, threads, costs });

impl TaskSummaries {
    pub fn add(&mut self, run: &Totals, names: &Names) {
        self.runs.add((!run.threads.is_empty()).into());
        run.threads
            .iter()
            .for_each(|(&task, &threads)| self.threads.entry(task).or_default().record(threads));
        for (scope, rows, coverage) in run.scopes() {
            let mut sums = Map::<TaskId, Count>::default();
            for ((_, task), [_, leaf_cost, ..]) in rows.rows().filter(|row| coverage.includes(row.0.0, names))
            {
                sums.entry(task).or_default().add(leaf_cost);
            }
            sums.into_iter()
                .for_each(|(task, sum)| self.costs.entry((scope, task)).or_default().record(sum.0));
        }
    }
}
