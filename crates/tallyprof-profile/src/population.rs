//! Summaries of each function over a set of runs, ranks or threads.

use std::cmp::Reverse;

use tallyprof_stats::{Merge, Summary};

use crate::Map;
use crate::names::{FunctionId, ModuleId, Names, Renaming};
use crate::totals::{Amounts, Totals};
use crate::work::WorkSpreads;

/// The member with the most self time. Ties go by name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Slowest {
    pub ns: u64,
    pub name: String,
}

impl Slowest {
    fn offer(&mut self, ns: u64, name: &str) {
        if (ns, Reverse(name)) > (self.ns, Reverse(self.name.as_str())) {
            *self = Slowest { ns, name: name.to_owned() };
        }
    }
}

impl Merge for Slowest {
    fn merge(&mut self, other: &Self) {
        self.offer(other.ns, &other.name);
    }
}

/// One function over the members of a population. Zeros are left out, and added when showing.
#[derive(Clone, Debug, Default, Merge)]
pub(crate) struct Spread {
    pub calls: Summary,
    pub self_ns: Summary,
    pub own_ns: Summary,
    pub total_ns: Summary,
    pub slowest: Slowest,
    pub also_counted: Members,
    pub not_counted: Members,
    pub also_timed: Members,
}

impl Spread {
    fn observe(&mut self, amounts: &Amounts, name: &str) {
        let Amounts { calls, self_ns, own_ns, total_ns } = *amounts;
        let summaries = [&mut self.calls, &mut self.self_ns, &mut self.own_ns, &mut self.total_ns];
        for (summary, value) in summaries.into_iter().zip([calls, self_ns, own_ns, total_ns]) {
            if value > 0 {
                summary.record(value);
            }
        }
        // An inlined function has no self time but its own.
        self.slowest.offer(self_ns.max(own_ns), name);
    }

    /// Among functions that were counted, one without a row would pass for never called.
    pub fn needs_row(&self) -> bool {
        self.calls.count() > 0 || self.total_ns.count() > 0 || self.not_counted.0 > 0
    }
}

/// A number of runs, ranks or threads.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Members(pub u64);

impl Merge for Members {
    fn merge(&mut self, other: &Self) {
        self.0 = self.0.saturating_add(other.0);
    }
}

const ONE: Members = Members(1);

/// How many members measured a function is stored as a rule and its exceptions, so that a member
/// need not list the functions that it never saw.
#[derive(Clone, Debug, Default)]
pub(crate) struct Population {
    pub size: Members,
    /// Members that sampled time, for every function.
    pub timed: Members,
    /// Members that counted calls, for every function of a module.
    pub counted: Map<ModuleId, Members>,
    pub functions: Map<FunctionId, Spread>,
    pub work: WorkSpreads,
}

impl Population {
    /// Adds a run or a rank: it counts as 0 for whatever it could measure and did not see.
    pub fn add_totals(&mut self, totals: &Totals, name: &str, names: &Names) {
        self.size.merge(&ONE);
        self.timed.merge(&Members(totals.timed.into()));
        self.work.add(&totals.work);
        for (&module, _) in totals.modules.iter().filter(|(_, counted)| **counted) {
            self.counted.entry(module).or_default().merge(&ONE);
        }
        for (&function, listed) in &totals.functions {
            let calls = if listed.counted { listed.amounts.calls } else { 0 };
            let times = if totals.timed { listed.amounts } else { Amounts::default() };
            let spread = self.functions.entry(function).or_default();
            spread.observe(&Amounts { calls, ..times }, name);
            match (listed.counted, totals.counted_by_default(function, names).unwrap_or(false)) {
                (true, false) => spread.also_counted.merge(&ONE),
                (false, true) => spread.not_counted.merge(&ONE),
                _ => {}
            }
        }
    }

    /// Adds a thread: it counts only for the functions that it ran, since threads have different jobs.
    pub fn add_thread(&mut self, functions: &Map<FunctionId, Amounts>, name: &str) {
        self.size.merge(&ONE);
        for (&function, amounts) in functions {
            let spread = self.functions.entry(function).or_default();
            spread.observe(amounts, name);
            spread.also_counted.merge(&ONE);
            spread.also_timed.merge(&ONE);
        }
    }

    pub fn absorb(&mut self, other: &Population, renaming: &Renaming) {
        self.size.merge(&other.size);
        self.timed.merge(&other.timed);
        self.work.absorb(&other.work, renaming);
        for (&module, members) in &other.counted {
            self.counted.entry(renaming.module(module)).or_default().merge(members);
        }
        for (&function, spread) in &other.functions {
            self.functions.entry(renaming.function(function)).or_default().merge(spread);
        }
    }

    /// Gives `name` to each slowest member that has none yet.
    pub fn name_slowest(&mut self, name: &str) {
        for Spread { slowest, .. } in self.functions.values_mut() {
            if slowest.ns > 0 && slowest.name.is_empty() {
                name.clone_into(&mut slowest.name);
            }
        }
    }

    pub fn sort(&mut self) {
        self.counted.sort_unstable_keys();
        self.functions.sort_unstable_keys();
        self.work.functions.sort_unstable_keys();
    }

    pub fn needs_row(&self, function: FunctionId) -> bool {
        self.functions.get(&function).is_some_and(Spread::needs_row)
            || self.work.functions.contains_key(&function)
    }

    /// How many members counted the function's calls, and how many sampled its time.
    pub fn measured(&self, function: FunctionId, names: &Names) -> (u64, u64) {
        let by_module = names.counting_module(function).and_then(|module| self.counted.get(&module));
        let by_module = by_module.map_or(0, |members| members.0);
        let Some(spread) = self.functions.get(&function) else { return (by_module, self.timed.0) };
        let counted = by_module.saturating_add(spread.also_counted.0).saturating_sub(spread.not_counted.0);
        (counted, self.timed.0.saturating_add(spread.also_timed.0))
    }
}
