//! From program counters and calls, without stacks, to a profile of many runs.

use tallyprof_stats::Merge;

use crate::Map;
use crate::account::Statistic;
use crate::builder::Frame;
use crate::facts::Fact;
use crate::names::{Definition, FileId, FunctionId, ModuleId, Placeholder};
use crate::paths::{ArcKey, LineKey, StackKey};
use crate::population::Members;
use crate::profile::Profile;
use crate::totals::{Amounts, FunctionTotals, Totals};

/// Gathers runs of one program that know neither stacks nor threads, as those of gprof.
///
/// Names hold from one run to the next, so it is much faster than making a profile of each run and
/// merging those. The result is the same.
#[derive(Default)]
pub struct GraphBuilder {
    profile: Profile,
    module: Option<ModuleId>,
    run: Map<FunctionId, (Amounts, Option<bool>)>,
}

impl GraphBuilder {
    /// Names the executable, by its file name and build ID.
    pub fn module(&mut self, name: &str, build: &str) -> ModuleId {
        let (module, described) = self.profile.names.module(name);
        described.builds.insert(build.to_owned());
        described.is_command = true;
        *self.module.insert(module)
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
        self.profile.facts.entry((fact.key().to_owned(), text.to_owned())).or_default().merge(&Members(1));
    }

    /// Adds to the account of the measuring, by the statistic's rule.
    pub fn account(&mut self, statistic: Statistic, value: u64) {
        self.profile.account.note(statistic, value);
    }

    /// Adds `ns` at one program counter: a physical function, then those inlined into it.
    pub fn sample(&mut self, frames: &[Frame], ns: u64) {
        let Some(host) = frames.first().map(|frame| frame.function).filter(|_| ns > 0) else { return };
        self.add(host, Amounts { self_ns: ns, ..Amounts::default() });
        let mut parent = None;
        for (depth, &Frame { function, file, line }) in frames.iter().enumerate() {
            let (outer, is_last) = (&frames[..depth], depth + 1 == frames.len());
            let own_ns = if is_last { ns } else { 0 };
            let total_ns = if outer.iter().any(|frame| frame.function == function) { 0 } else { ns };
            self.add(function, Amounts { own_ns, total_ns, ..Amounts::default() });
            let paths = &mut self.profile.paths;
            let totals = paths.lines.entry(LineKey { host, function, file, line }).or_default();
            totals.self_ns.add(own_ns);
            totals.total_ns.add(if outer.contains(&frames[depth]) { 0 } else { ns });
            if let Some(caller) = outer.last().map(|frame| frame.function) {
                let is_repeat =
                    outer.windows(2).any(|it| (it[0].function, it[1].function) == (caller, function));
                let arc = paths.arcs.entry(ArcKey { caller, callee: function }).or_default();
                arc.direct_ns.add(if is_repeat { 0 } else { ns });
            }
            let node = paths.stack(StackKey { parent, function });
            paths.stacks[node as usize].add(own_ns);
            parent = Some(node);
        }
    }

    /// Adds calls between physical functions, and the time that is taken to have passed in them.
    pub fn calls(&mut self, caller: FunctionId, callee: FunctionId, calls: u64, ns: u64) {
        let arc = self.profile.paths.arcs.entry(ArcKey { caller, callee }).or_default();
        arc.calls.add(calls);
        arc.total_ns.add(ns);
        arc.direct_ns.add(ns);
    }

    /// Gives a physical function's calls in this run, if they were counted, and the time in its callees.
    pub fn totals(&mut self, function: FunctionId, calls: Option<u64>, callees_ns: u64) {
        let (amounts, counted) = self.run.entry(function).or_default();
        amounts.add(&Amounts { calls: calls.unwrap_or(0), total_ns: callees_ns, ..Amounts::default() });
        *counted = Some(calls.is_some());
    }

    fn add(&mut self, function: FunctionId, amounts: Amounts) {
        self.run.entry(function).or_default().0.add(&amounts);
    }

    /// Ends a run. `others_counted` says whether a function without [`GraphBuilder::totals`] was never called.
    pub fn end_run(&mut self, timed: bool, others_counted: bool) {
        let listed = |(function, (amounts, counted)): (_, (_, Option<bool>))| {
            (function, FunctionTotals { amounts, counted: counted.unwrap_or(false) })
        };
        let functions = self.run.drain(..).map(listed).collect();
        let modules = self.module.iter().map(|&module| (module, others_counted)).collect();
        let totals = Totals { timed, modules, functions, ..Totals::default() };
        self.profile.ranks.add_totals(&totals, "", &self.profile.names);
        self.profile.add_run(totals);
    }

    /// The runs that were ended.
    pub fn finish(self) -> Profile {
        self.profile
    }
}
