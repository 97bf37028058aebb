//! The figures of one observation: a run, a rank, or the ranks of a job that have arrived so far.

use std::collections::BTreeMap;

use crate::amounts::{Amounts, PARTS, add};
use crate::coverage::Coverage;
use crate::ids::{Count, FunctionId, Map, MetricId, Rename, Renaming, Scope, SiteId, TaskId};
use crate::marks::RunMarks;
use crate::memory::RunObjects;
use crate::names::Names;

/// What each function cost in each task, sorted, and without rows of zeros.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FunctionTotals(Vec<((FunctionId, TaskId), Amounts)>);

impl Extend<((FunctionId, TaskId), Amounts)> for FunctionTotals {
    fn extend<I: IntoIterator<Item = ((FunctionId, TaskId), Amounts)>>(&mut self, rows: I) {
        self.0.extend(rows.into_iter().filter(|(_, amounts)| *amounts != [0; PARTS]));
        self.0.sort_by_key(|&(key, _)| key);
        self.0.dedup_by(|next, last| (next.0 == last.0).then(|| add(&mut last.1, next.1)).is_some());
    }
}

impl FunctionTotals {
    pub fn rows(&self) -> impl Iterator<Item = ((FunctionId, TaskId), Amounts)> {
        self.0.iter().copied()
    }

    /// Each function in all tasks together.
    pub fn by_function(&self) -> impl Iterator<Item = (FunctionId, Amounts)> {
        self.0.chunk_by(|one, next| one.0.0 == next.0.0).map(|rows| (rows[0].0.0, sum(rows)))
    }

    pub fn of(&self, function: FunctionId) -> Amounts {
        let from = &self.0[self.0.partition_point(|row| row.0.0 < function)..];
        sum(&from[..from.iter().take_while(|row| row.0.0 == function).count()])
    }

    /// Rows that become zeros go.
    pub fn change(&mut self, mut change: impl FnMut((FunctionId, TaskId), &mut Amounts)) {
        self.0.retain_mut(|(key, amounts)| {
            change(*key, amounts);
            *amounts != [0; PARTS]
        });
    }

    pub fn retain(&mut self, is_kept: impl Fn(FunctionId, TaskId) -> bool) {
        self.0.retain(|&((function, task), _)| is_kept(function, task));
    }
}

fn sum<K>(rows: &[(K, Amounts)]) -> Amounts {
    let mut sum = [0; PARTS];
    rows.iter().for_each(|row| add(&mut sum, row.1));
    sum
}

/// The run metrics of one observation. They sort by their start, which pairs interleaved runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RunValues {
    pub started_unix_ns: u64,
    pub values: BTreeMap<String, u64>,
}

impl RunValues {
    fn add_ranks(&mut self, ranks: &RunValues, names: &Names) {
        self.started_unix_ns = self.started_unix_ns.min(ranks.started_unix_ns);
        // A sum over some of the ranks would pass for the whole job's.
        self.values.retain(|name, value| {
            let Some(&other) = ranks.values.get(name) else { return false };
            let is_peak = names.run_metrics.get(name).is_some_and(|metric| metric.is_peak);
            *value = if is_peak { other.max(*value) } else { other.saturating_add(*value) };
            true
        });
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Totals {
    pub run: RunValues,
    pub coverage: BTreeMap<MetricId, Coverage>,
    /// Those outside the coverage are of only some ranks.
    pub functions: BTreeMap<Scope, FunctionTotals>,
    pub sites: BTreeMap<((Scope, SiteId), TaskId), u64>,
    /// The number in each task that has names.
    pub threads: BTreeMap<TaskId, u64>,
    pub marks: RunMarks,
    /// `None` if accesses to memory were not counted.
    pub objects: Option<RunObjects>,
}

impl Totals {
    /// Each scope that has figures, with the coverage of its metric.
    pub fn scopes(&self) -> impl Iterator<Item = (Scope, &FunctionTotals, &Coverage)> {
        self.functions.iter().filter_map(|(&scope, rows)| Some((scope, rows, self.coverage.get(&scope.0)?)))
    }

    /// Each site in all tasks together, for the metrics that were measured.
    pub fn by_site(&self) -> Map<(Scope, SiteId), Count> {
        let mut sums = Map::<_, Count>::default();
        let measured = self.sites.iter().filter(|(((scope, _), _), _)| self.coverage.contains_key(&scope.0));
        measured.for_each(|(&(key, _), &amount)| sums.entry(key).or_default().add(amount));
        sums
    }

    /// Adds other ranks of the same job. A figure stays measured only if every rank measured it.
    pub fn add_ranks(&mut self, ranks: &Totals, names: &Names) {
        self.coverage
            .retain(|metric, ours| ranks.coverage.get(metric).map(|it| ours.add_ranks(it, names)).is_some());
        self.add_by_name(ranks, &Renaming::default());
        self.marks.add_ranks(&ranks.marks);
        self.run.add_ranks(&ranks.run, names);
        self.objects = RunObjects::of_ranks(self.objects.take(), ranks.objects.as_ref());
    }

    fn add_by_name(&mut self, other: &Totals, renaming: &Renaming) {
        for (scope, theirs) in &other.functions {
            let rows = theirs.rows().map(|(key, amounts)| (key.renamed(renaming), amounts));
            self.functions.entry(scope.renamed(renaming)).or_default().extend(rows);
        }
        for (key, &amount) in &other.sites {
            let ours = self.sites.entry(key.renamed(renaming)).or_default();
            *ours = ours.saturating_add(amount);
        }
        for (task, &threads) in &other.threads {
            let ours = self.threads.entry(task.renamed(renaming)).or_default();
            *ours = ours.saturating_add(threads);
        }
    }

    /// Functions that get one name are added up.
    pub fn renamed(&self, renaming: &Renaming) -> Totals {
        let coverage =
            self.coverage.iter().map(|(metric, it)| (metric.renamed(renaming), it.renamed(renaming)));
        let (run, marks, objects) = (self.run.clone(), self.marks.clone(), self.objects.clone());
        let mut renamed = Totals { run, coverage: coverage.collect(), marks, objects, ..Totals::default() };
        renamed.add_by_name(self, renaming);
        renamed
    }
}
