//! The figures of one observation: a run, a rank, or the ranks of a job that have arrived so far.

use std::collections::BTreeMap;

use crate::marks::RunMarks;
use crate::memory::RunObjects;
use crate::names::{FunctionId, ModuleId, Names, Renaming};
use crate::work::RunWork;

/// What one function did in one thread, rank or run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Amounts {
    pub calls: u64,
    pub self_ns: u64,
    /// Self time, less that of the code inlined into the function.
    pub own_ns: u64,
    pub total_ns: u64,
}

impl Amounts {
    pub fn add(&mut self, other: &Amounts) {
        self.calls = self.calls.saturating_add(other.calls);
        self.self_ns = self.self_ns.saturating_add(other.self_ns);
        self.own_ns = self.own_ns.saturating_add(other.own_ns);
        self.total_ns = self.total_ns.saturating_add(other.total_ns);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FunctionTotals {
    pub amounts: Amounts,
    /// Whether `amounts.calls` is complete.
    pub counted: bool,
}

/// The run metrics of one observation. They sort by their start, which pairs interleaved runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Metrics {
    pub started_unix_ns: u64,
    pub values: BTreeMap<String, u64>,
}

impl Metrics {
    /// Ranks run side by side, so these are the largest of any rank. Other metrics add up.
    const PEAKS: [&str; 2] = ["wall_ns", "max_rss_bytes"];

    fn add_rank(&mut self, rank: &Metrics) {
        self.started_unix_ns = self.started_unix_ns.min(rank.started_unix_ns);
        // A sum over some of the ranks would pass for the whole job's.
        self.values.retain(|name, value| {
            let Some(&other) = rank.values.get(name) else { return false };
            let is_peak = Self::PEAKS.contains(&name.as_str());
            *value = if is_peak { other.max(*value) } else { other.saturating_add(*value) };
            true
        });
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Totals {
    pub metrics: Metrics,
    /// Whether time was sampled.
    pub timed: bool,
    /// The modules that were loaded, and whether their unlisted functions were counted.
    pub modules: BTreeMap<ModuleId, bool>,
    pub work: RunWork,
    pub functions: BTreeMap<FunctionId, FunctionTotals>,
    pub marks: RunMarks,
    /// `None` if accesses to memory were not counted.
    pub objects: Option<RunObjects>,
}

impl Totals {
    /// Whether an unlisted function was counted; `None` if its module was never loaded.
    pub fn counted_by_default(&self, function: FunctionId, names: &Names) -> Option<bool> {
        self.modules.get(&names.counting_module(function)?).copied()
    }

    /// Adds other ranks of the same job. A figure stays measured only if every rank measured it.
    pub fn add_ranks(&mut self, ranks: &Totals, names: &Names) {
        for (&function, ours) in &mut self.functions {
            if !ranks.functions.contains_key(&function) {
                ours.counted &= ranks.counted_by_default(function, names).unwrap_or(true);
            }
        }
        for (&function, theirs) in &ranks.functions {
            let counted = self.counted_by_default(function, names).unwrap_or(true);
            let unlisted = FunctionTotals { amounts: Amounts::default(), counted };
            let ours = self.functions.entry(function).or_insert(unlisted);
            ours.amounts.add(&theirs.amounts);
            ours.counted &= theirs.counted;
        }
        for (&module, &counted) in &ranks.modules {
            *self.modules.entry(module).or_insert(true) &= counted;
        }
        self.marks.add_ranks(&ranks.marks, names);
        self.metrics.add_rank(&ranks.metrics);
        self.objects = RunObjects::of_ranks(self.objects.take(), ranks.objects.as_ref());
        self.timed &= ranks.timed;
        self.work.add_ranks(&ranks.work);
    }

    /// Functions that get one name are added up.
    pub fn renamed(&self, renaming: &Renaming) -> Totals {
        let renamed = || self.functions.iter().map(|(&id, &totals)| (renaming.function(id), totals));
        let mut functions: BTreeMap<_, _> = renamed().collect();
        if functions.len() < self.functions.len() {
            functions.clear();
            for (id, FunctionTotals { amounts, counted }) in renamed() {
                let sum =
                    functions.entry(id).or_insert(FunctionTotals { amounts: Amounts::default(), counted });
                sum.amounts.add(&amounts);
                sum.counted &= counted;
            }
        }
        Totals {
            work: self.work.renamed(renaming),
            metrics: self.metrics.clone(),
            timed: self.timed,
            marks: self.marks.renamed(renaming),
            objects: self.objects.clone(),
            modules: self.modules.iter().map(|(&id, &counted)| (renaming.module(id), counted)).collect(),
            functions,
        }
    }
}
