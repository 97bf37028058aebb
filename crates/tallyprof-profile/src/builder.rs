//! From samples and calls to the profile of one run.

mod marks;
mod scale;

use rustc_hash::{FxHashMap, FxHashSet};
use tallyprof_stats::{Counter, Summary};

use crate::Map;
use crate::account::{Statistic, Subject};
use crate::facts::Fact;
use crate::names::{Definition, FileId, FunctionId, Kind, ModuleId, Placeholder};
use crate::paths::{ArcKey, LineKey, StackKey};
use crate::population::Members;
use crate::profile::{Profile, RunId};
use crate::totals::{Amounts, FunctionTotals, Totals};

/// Mutual recursion makes new stacks for ever. Past this many nodes, new ones are stored shortened.
const STACK_NODES: usize = 200_000;

/// Where a run came from.
#[derive(Clone, Copy, Debug)]
pub enum Origin {
    /// A whole recorded run.
    Recorded(RunId),
    /// One rank, counted from 0, of a job of `size` ranks.
    Rank {
        /// The same for all the ranks.
        job: RunId,
        /// Below `size`.
        rank: u32,
        /// The number of ranks.
        size: u32,
    },
    /// Another tool's file, which has no identity.
    Imported,
}

/// One level of a sampled stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    /// A physical function, or one that was inlined into the frame before.
    pub function: FunctionId,
    /// The file of the code that was running in it.
    pub file: Option<FileId>,
    /// The line of that code, or 0.
    pub line: u32,
}

impl From<FunctionId> for Frame {
    fn from(function: FunctionId) -> Frame {
        Frame { function, file: None, line: 0 }
    }
}

/// What one thread has done so far, in all and in each phase. Hand it to [`RunBuilder::end_thread`] when it ends.
#[derive(Debug, Default)]
pub struct ThreadTally {
    functions: Map<FunctionId, Amounts>,
    phases: Map<String, ThreadTally>,
}

/// What one sample has been credited to, so that recursion counts once.
#[derive(Default)]
struct Credited {
    functions: FxHashSet<FunctionId>,
    lines: FxHashSet<LineKey>,
    arcs: FxHashSet<ArcKey>,
    direct_arcs: FxHashSet<ArcKey>,
}

/// Gathers one run or rank. Its memory follows the distinct things seen, not their number.
#[derive(Default)]
pub struct RunBuilder {
    pub(crate) profile: Profile,
    pub(crate) totals: Totals,
    pub(crate) amounts: Map<FunctionId, Amounts>,
    counted: FxHashMap<FunctionId, bool>,
    threads_by_name: FxHashMap<String, u64>,
    credited: Credited,
    pruned: u64,
}

impl RunBuilder {
    /// Names a module by its file name. `build` is its build ID, or another mark of its contents.
    pub fn module(&mut self, name: &str, build: &str) -> ModuleId {
        let (id, module) = self.profile.names.module(name);
        module.builds.insert(build.to_owned());
        id
    }

    /// Marks the module as the executable of the command itself.
    pub fn module_is_command(&mut self, module: ModuleId) {
        self.profile.names.modules[module.0 as usize].is_command = true;
    }

    /// Says whether calls to a module's functions were counted. The default is no, and one no
    /// outweighs any yes, since a partial count would be a wrong one.
    pub fn module_counted(&mut self, module: ModuleId, counted: bool) {
        *self.totals.modules.entry(module).or_insert(true) &= counted;
    }

    /// Says the same of one function, in place of what was said of its module.
    pub fn function_counted(&mut self, function: FunctionId, counted: bool) {
        *self.counted.entry(function).or_insert(true) &= counted;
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

    /// Says that time was sampled, so that a function without samples took none.
    pub fn timed(&mut self) {
        self.totals.timed = true;
    }

    /// Sets when the run began.
    pub fn started(&mut self, unix_ns: u64) {
        self.totals.metrics.started_unix_ns = unix_ns;
    }

    /// Sets a run metric, such as `wall_ns`.
    pub fn metric(&mut self, name: &str, value: u64) {
        self.totals.metrics.values.insert(name.to_owned(), value);
    }

    /// Describes the run. Saying the same twice changes nothing.
    pub fn fact(&mut self, fact: Fact, text: &str) {
        self.profile.facts.insert((fact.key().to_owned(), text.to_owned()), Members(1));
    }

    /// Adds to the profiler's account of itself, by the statistic's rule.
    pub fn account(&mut self, statistic: Statistic, value: u64) {
        self.profile.account.note(statistic, value);
    }

    /// Adds calls from one physical function to another.
    pub fn calls(&mut self, thread: &mut ThreadTally, caller: FunctionId, callee: FunctionId, calls: u64) {
        if calls > 0 {
            thread.functions.entry(callee).or_default().add(&Amounts { calls, ..Amounts::default() });
            self.profile.paths.arcs.entry(ArcKey { caller, callee }).or_default().calls.add(calls);
        }
    }

    /// Adds a stack, outermost frame first, that stands for `ns` of CPU time.
    pub fn sample(&mut self, thread: &mut ThreadTally, frames: &[Frame], ns: u64) {
        if ns == 0 {
            return;
        }
        self.timed();
        let Some(leaf) = self.credit_frames(thread, frames, ns) else { return };
        self.profile.paths.lines.entry(leaf).or_default().self_ns.add(ns);
        thread.functions.entry(leaf.host).or_default().add(&Amounts { self_ns: ns, ..Amounts::default() });
        thread.functions.entry(leaf.function).or_default().add(&Amounts { own_ns: ns, ..Amounts::default() });
        self.store_stack(frames, ns);
    }

    /// Adds to the inclusive time of every function, arc and line on the stack. Returns the last line.
    fn credit_frames(&mut self, thread: &mut ThreadTally, frames: &[Frame], ns: u64) -> Option<LineKey> {
        let Profile { names, paths, .. } = &mut self.profile;
        let credited = &mut self.credited;
        // Clearing takes time by capacity, so one very deep stack would slow down all that follow.
        if credited.lines.capacity() > 4096 + 8 * frames.len() {
            *credited = Credited::default();
        }
        credited.functions.clear();
        credited.lines.clear();
        credited.arcs.clear();
        credited.direct_arcs.clear();
        let mut outer: Option<LineKey> = None;
        for (index, &Frame { function, file, line }) in frames.iter().enumerate() {
            // Direct recursion has credited all of this by its third level.
            if index >= 2 && frames[index - 2..index] == [frames[index]; 2] {
                continue;
            }
            let inlined = names.key(function).kind == Kind::Inlined;
            let host = outer.filter(|_| inlined).map_or(function, |outer| outer.host);
            let here = LineKey { host, function, file, line };
            if credited.functions.insert(function) {
                thread
                    .functions
                    .entry(function)
                    .or_default()
                    .add(&Amounts { total_ns: ns, ..Amounts::default() });
            }
            if credited.lines.insert(here) {
                paths.lines.entry(here).or_default().total_ns.add(ns);
            }
            let Some(outer) = outer.replace(here) else { continue };
            let physical = ArcKey { caller: outer.host, callee: function };
            if !inlined && credited.arcs.insert(physical) {
                paths.arcs.entry(physical).or_default().total_ns.add(ns);
            }
            let direct = ArcKey { caller: outer.function, callee: function };
            if credited.direct_arcs.insert(direct) {
                paths.arcs.entry(direct).or_default().direct_ns.add(ns);
            }
        }
        outer
    }

    fn store_stack(&mut self, frames: &[Frame], ns: u64) {
        let Profile { names, paths, .. } = &mut self.profile;
        let mut node = None;
        for (depth, frame) in frames.iter().enumerate() {
            let key = StackKey { parent: node, function: frame.function };
            if paths.stacks.len() < STACK_NODES || paths.stacks.contains_key(&key) {
                node = Some(paths.stack(key));
                continue;
            }
            // From the root, so that shortened stacks cannot multiply with the nodes that exist.
            let physical = |frame: &Frame| names.key(frame.function).kind != Kind::Inlined;
            let innermost = &frames[frames.iter().rposition(physical).unwrap_or(depth)..];
            let function = names.placeholder(Placeholder::Pruned);
            let root = paths.stack(StackKey { parent: None, function });
            let below = |parent, frame: &Frame| {
                paths.stack(StackKey { parent: Some(parent), function: frame.function })
            };
            node = Some(innermost.iter().fold(root, below));
            self.pruned += 1;
            break;
        }
        if let Some(node) = node {
            paths.stacks[node as usize].add(ns);
        }
    }

    /// Ends a thread. It is called `name`, or `name#number` if the run has others of that name.
    pub fn end_thread(&mut self, thread: ThreadTally, name: &str, number: u64) {
        *self.threads_by_name.entry(name.to_owned()).or_default() += 1;
        let label = format!("{name}#{number}");
        self.profile.threads.add_thread(&thread.functions, &label);
        self.end_thread_in_phases(&thread, &label);
        self.end_all_threads(thread);
    }

    /// Takes what all threads did together, from a file that does not tell them apart.
    pub fn end_all_threads(&mut self, threads: ThreadTally) {
        for (&function, amounts) in &threads.functions {
            self.amounts.entry(function).or_default().add(amounts);
        }
    }

    /// Ends the run.
    ///
    /// # Panics
    /// If a rank is not below its job's size.
    pub fn finish(mut self, origin: Origin) -> Profile {
        self.list_functions();
        self.account(Statistic::SamplesPruned, self.pruned);
        self.account_for_gaps(origin);
        self.drop_unmeasured();
        self.shorten_thread_names();
        self.end_rank_in_phases();
        let RunBuilder { mut profile, totals, .. } = self;
        profile.ranks.add_totals(&totals, "", &profile.names);
        profile.add_run(totals);
        match origin {
            Origin::Recorded(id) => drop(profile.recordings.insert(id)),
            Origin::Rank { job, rank, size } => {
                profile.become_rank(job, rank, Some(size)).expect("it is one run")
            }
            Origin::Imported => {}
        }
        profile
    }

    /// After a merge, nothing else tells what this run lacked.
    fn account_for_gaps(&mut self, origin: Origin) {
        let narrow = |ns: u128| u64::try_from(ns).unwrap_or(u64::MAX);
        let given = |statistic| self.profile.account.get(statistic);
        if let (Some(sampled_ns), None) = (given(Statistic::SampledNs), given(Statistic::CpuNs)) {
            self.account(Statistic::UncheckedNs, narrow(sampled_ns));
        }
        if matches!(origin, Origin::Imported) && !self.profile.has_stacks() {
            let ns = self.profile.paths.stacks.values().map(|ns| ns.get()).sum();
            self.account(Statistic::StacklessNs, narrow(ns));
        }
    }

    fn list_functions(&mut self) {
        let names = &self.profile.names;
        for module in 0..names.modules.len() as u32 {
            self.totals.modules.entry(ModuleId(module)).or_insert(false);
        }
        for &function in self.amounts.keys().chain(self.counted.keys()) {
            let by_default = self.totals.counted_by_default(function, names).unwrap_or(false);
            let counted = self.counted.get(&function).copied().unwrap_or(by_default);
            let amounts = self.amounts.get(&function).copied().unwrap_or_default();
            let amounts = Amounts { calls: if counted { amounts.calls } else { 0 }, ..amounts };
            self.totals.functions.insert(function, FunctionTotals { amounts, counted });
        }
    }

    /// Only now is it known what could be measured, and the threads have been summarised already.
    fn drop_unmeasured(&mut self) {
        if !self.totals.modules.values().chain(self.counted.values()).any(|&counted| counted) {
            self.profile.account.forget(Subject::Calls);
        }
        if !self.totals.timed {
            self.profile.account.forget(Subject::Time);
        }
        let is_counted = |function| self.totals.functions.get(&function).is_some_and(|listed| listed.counted);
        for (&function, spread) in &mut self.profile.threads.functions {
            if !is_counted(function) {
                (spread.calls, spread.also_counted) = (Summary::default(), Members(0));
            }
            if !self.totals.timed {
                spread.also_timed = Members(0);
            }
        }
        self.profile.paths.arcs.retain(|key, arc| {
            if !is_counted(key.callee) {
                arc.calls = Counter::default();
            }
            arc.calls.get() + arc.total_ns.get() + arc.direct_ns.get() > 0
        });
    }

    fn shorten_thread_names(&mut self) {
        for label in self.profile.slowest_threads_mut() {
            let name = label.rsplit_once('#').map_or("", |(name, _)| name);
            if self.threads_by_name.get(name) == Some(&1) && !name.is_empty() {
                label.truncate(name.len());
            }
        }
    }
}
