//! What a simulator counts for each function: fetches, data accesses and cycles.

use std::collections::BTreeMap;

use tallyprof_stats::{Merge, Summary};

use crate::Map;
use crate::builder::RunBuilder;
use crate::figures::{Figures, Function};
use crate::names::{FunctionId, Renaming};
use crate::population::Members;

/// A count that a trace or an emulator gives for each function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Work {
    /// Instructions fetched from the function.
    Fetches,
    /// Loads that its instructions made.
    Reads,
    /// Stores that its instructions made.
    Writes,
    /// Cycles of a simulated CPU in the function itself. They are no time: the clock is not known.
    SelfCycles,
    /// Cycles with the function anywhere on the stack.
    TotalCycles,
}

impl Work {
    /// All of them, in the order that numbers them in a file.
    pub const ALL: [Work; KINDS] =
        [Work::Fetches, Work::Reads, Work::Writes, Work::SelfCycles, Work::TotalCycles];
    /// Those that a memory trace gives.
    pub const ACCESSES: [Work; 3] = [Work::Fetches, Work::Reads, Work::Writes];

    /// The name in reports.
    pub fn name(self) -> &'static str {
        ["fetches", "reads", "writes", "self_cycles", "total_cycles"][self as usize]
    }
}

pub(crate) const KINDS: usize = 5;

/// The work of one run or rank.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RunWork {
    pub measured: [bool; KINDS],
    pub functions: BTreeMap<FunctionId, [u64; KINDS]>,
}

impl RunWork {
    /// Adds other ranks of the same job. A kind stays measured only if every rank measured it.
    pub fn add_ranks(&mut self, ranks: &RunWork) {
        self.measured.iter_mut().zip(ranks.measured).for_each(|(ours, theirs)| *ours &= theirs);
        ranks.functions.iter().for_each(|(&function, counts)| self.add(function, counts));
    }

    fn add(&mut self, function: FunctionId, counts: &[u64; KINDS]) {
        let totals = self.functions.entry(function).or_default();
        totals.iter_mut().zip(counts).for_each(|(total, &more)| *total = total.saturating_add(more));
    }

    pub fn renamed(&self, renaming: &Renaming) -> RunWork {
        let mut renamed = RunWork { measured: self.measured, ..RunWork::default() };
        self.functions.iter().for_each(|(&id, counts)| renamed.add(renaming.function(id), counts));
        renamed
    }
}

/// Each function over the members in which it did work. The others' zeros are added when showing.
#[derive(Clone, Debug, Default)]
pub(crate) struct WorkSpreads {
    pub measured: [Members; KINDS],
    pub functions: Map<FunctionId, [Summary; KINDS]>,
}

impl WorkSpreads {
    pub fn add(&mut self, run: &RunWork) {
        self.measured.merge(&run.measured.map(|measured| Members(measured.into())));
        for (&function, counts) in &run.functions {
            for kind in (0..KINDS).filter(|&kind| run.measured[kind] && counts[kind] > 0) {
                self.functions.entry(function).or_default()[kind].record(counts[kind]);
            }
        }
    }

    pub fn absorb(&mut self, other: &WorkSpreads, renaming: &Renaming) {
        self.measured.merge(&other.measured);
        for (&function, summaries) in &other.functions {
            self.functions.entry(renaming.function(function)).or_default().merge(summaries);
        }
    }
}

impl RunBuilder {
    /// Adds to a function's count. Every function then has this kind of count, 0 if none is added.
    pub fn work(&mut self, function: FunctionId, work: Work, count: u64) {
        self.totals.work.measured[work as usize] = true;
        self.amounts.entry(function).or_default();
        let total = &mut self.totals.work.functions.entry(function).or_default()[work as usize];
        *total = total.saturating_add(count);
    }

    /// Counts the one entry into the function that a run starts in, which has no caller.
    pub fn starts_in(&mut self, function: FunctionId) {
        let calls = &mut self.amounts.entry(function).or_default().calls;
        *calls = calls.saturating_add(1);
    }
}

impl Figures {
    /// The number of runs that counted this for each function.
    pub fn work_runs(&self, work: Work) -> u64 {
        self.profile.runs.work.measured[work as usize].0
    }
}

impl Function<'_> {
    /// Over the runs that counted it, those that never ran the function counting as 0.
    pub fn work(&self, work: Work) -> Option<Summary> {
        let WorkSpreads { measured, functions } = &self.profile.runs.work;
        let summary = functions.get(&self.id).map(|summaries| summaries[work as usize]).unwrap_or_default();
        let runs = measured[work as usize].0;
        (runs > 0).then(|| summary.padded_to(runs))
    }

    /// The values that [`Function::work`] summarises, earliest first. Empty past 100 runs.
    pub fn work_in_each_run(&self, work: Work) -> Vec<u64> {
        let runs = self.profile.kept_runs.iter().map(|run| &run.work);
        let count = |run: &RunWork| run.functions.get(&self.id).map_or(0, |counts| counts[work as usize]);
        runs.filter(|run| run.measured[work as usize]).map(count).collect()
    }
}
