//! From program counters and calls, without stacks, to a profile of many runs.

use super::thread::{Frame, Sums};
use crate::account::Statistic;
use crate::amounts::flat;
use crate::coverage::Coverage;
use crate::definition::{Definition, Placeholder};
use crate::facts::Fact;
use crate::ids::{FileId, FunctionId, MetricId, ModuleId};
use crate::metric::metrics::{CALLS, CPU};
use crate::names::{Symbols, Task};
use crate::profile::Profile;
use crate::totals::Totals;

/// Gathers runs of one program that know neither stacks nor threads, as those of gprof.
///
/// Names hold from one run to the next, so it is much faster than making a profile of each run and
/// merging those. The result is the same.
#[derive(Default)]
pub struct GraphBuilder {
    profile: Profile,
    module: Option<ModuleId>,
    /// Only their functions start anew with each run.
    time: Sums,
    calls: Sums,
    counted: Vec<(FunctionId, bool)>,
}

impl GraphBuilder {
    /// Names the executable, by its path or file name and its build ID.
    pub fn module(&mut self, path: &str, build: &str) -> ModuleId {
        let module = self.profile.names.module(path, build);
        self.profile.names.modules[module.0 as usize].is_command = true;
        *self.module.insert(module)
    }

    /// Says what the executable's code is named from.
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

    /// Describes this run. Say each thing once.
    pub fn fact(&mut self, fact: Fact, text: &str) {
        self.profile.facts.entry((fact.key().to_owned(), text.to_owned())).or_default().add(1);
    }

    /// Adds to the account of the measuring, by the statistic's rule.
    pub fn account(&mut self, statistic: Statistic, value: u64) {
        self.profile.account.note(statistic, value);
    }

    /// Adds `ns` at one program counter: a physical function, then those inlined into it.
    pub fn sample(&mut self, frames: &[Frame], ns: u64) {
        if ns > 0 {
            // A histogram's bins are no instructions.
            let frames: Vec<_> = frames.iter().map(|&frame| Frame { address: 0, ..frame }).collect();
            self.time.add_sample(&frames, ns, &mut self.profile.names);
        }
    }

    /// Adds calls between physical functions, and the time that is taken to have passed in them.
    pub fn calls(&mut self, caller: FunctionId, callee: FunctionId, calls: u64, ns: u64) {
        self.calls.add_to_arc((caller, callee), calls);
        self.time.add_to_arc((caller, callee), ns);
    }

    /// Gives a physical function's calls in this run, if they were counted, and the time in its callees.
    pub fn totals(&mut self, function: FunctionId, calls: Option<u64>, callees_ns: u64) {
        calls.into_iter().for_each(|calls| self.calls.add_to_function(function, flat(calls)));
        self.time.add_to_function(function, [0, 0, callees_ns, 0]);
        self.counted.push((function, calls.is_some()));
    }

    fn metrics(&mut self) -> [MetricId; 2] {
        [&CPU, &CALLS].map(|metric| self.profile.names.declare(metric))
    }

    /// Ends a run. `others_counted` says whether a function without [`GraphBuilder::totals`] was never called.
    pub fn end_run(&mut self, timed: bool, others_counted: bool) {
        let ([cpu, calls], task) = (self.metrics(), self.profile.names.task(&Task::default()));
        let modules = |is_measured| self.module.iter().map(|&module| (module, is_measured)).collect();
        let coverage = [
            (cpu, Coverage { everywhere: timed, modules: modules(timed), ..Coverage::default() }),
            (
                calls,
                Coverage {
                    everywhere: false,
                    modules: modules(others_counted),
                    functions: self.counted.drain(..).collect(),
                },
            ),
        ];
        let mut totals = Totals { coverage: coverage.into(), ..Totals::default() };
        for (metric, sums) in [(cpu, &mut self.time), (calls, &mut self.calls)] {
            let rows = sums.functions().map(|(function, amounts)| ((function, task), amounts));
            totals.functions.entry((metric, None)).or_default().extend(rows);
            sums.clear_functions();
        }
        self.profile.ranks.add(&totals, &self.profile.names);
        self.profile.add_run(totals);
    }

    /// The runs that were ended.
    pub fn finish(mut self) -> Profile {
        let task = self.profile.names.task(&Task::default());
        for (metric, sums) in self.metrics().into_iter().zip([self.time, self.calls]) {
            sums.add_to(self.profile.breakdowns.entry(((metric, None), task)).or_default());
        }
        self.profile
    }
}
