//! Turns the stream of events into a run's profile, while the program runs.

mod threads;
mod waits;

use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::{FxHashMap, FxHashSet};
use tallyprof_profile::{ModuleId, RunBuilder};
use tallyprof_rewrite::Counted;

use self::threads::Threads;
use crate::accesses::AccessCounts;
use crate::counts::arcs::{Calls, is_in_known_code};
use crate::counts::instructions::Instructions;
use crate::counts::patching::{self, PatchSelection};
use crate::event::{CountedArc, CounterValues, Event, Sample, SpaceId, Timed};
use crate::heap::HeapCosts;
use crate::ids::{Pid, ProcessNumber, TaskId, Tid};
use crate::layout::HOOK_PATCH;
use crate::markers::Control;
use crate::modules::code::Code;
use crate::modules::files::ModuleFile;
use crate::modules::loaded::{LoadedCode, Mapping};
use crate::modules::space::{ModuleAddress, Space};
use crate::period::PeriodEnd;
use crate::queue::Feedback;
use crate::samples::attribution::Samples;
use crate::samples::unwind::Unwinder;
use crate::samples::weights::{Samplers, Weights};
use crate::waits::Waits;

#[derive(Default)]
pub struct Analyser {
    target: Target,
    analysis: Analysis,
    code: Code,
    spaces: FxHashMap<SpaceId, Space>,
    perf_processes: FxHashMap<Pid, PerfProcess>,
    paused: FxHashSet<Pid>,
    is_all_paused: bool,
    threads: Threads,
    weights: Weights,
    unwinder: Unwinder,
    samples: Samples,
    /// By how much the samples of earlier periods exceeded the kernel's account, which is coarse.
    surplus_ns: u64,
    waits: Waits,
    calls: Calls,
    instructions: Instructions,
    heap: HeapCosts,
    /// Counts of a module that was loaded just as they were read, and has yet to be told of.
    early_counts: Vec<Event>,
    /// Calls that were read before the runtime's message about their module.
    early_arcs: Vec<(ProcessNumber, TaskId, Vec<CountedArc>)>,
    /// `None` without a runtime.
    accesses: Option<AccessCounts>,
}

/// What is recorded, and how.
#[derive(Default)]
pub struct Target {
    pub pid: Pid,
    /// `None` without a runtime.
    pub selection: Option<Arc<PatchSelection>>,
    pub samplers: Samplers,
    pub has_waits: bool,
    pub has_timeline: bool,
    pub feedback: Arc<Feedback>,
}

#[derive(Default)]
pub struct Analysis {
    pub run: RunBuilder,
    /// Where the code of its modules is.
    pub files: Vec<(ModuleId, Arc<ModuleFile>)>,
    pub is_timed: bool,
    pub perf_saw_code: bool,
    pub runtime_entered_command: bool,
}

#[derive(Default)]
struct PerfProcess {
    /// A set, since perf may tell twice of a thread that began while it was being attached.
    threads: FxHashSet<Tid>,
    /// Whose list of modules holds for it, if the runtime is in it.
    runtime: Option<ProcessNumber>,
}

impl Analyser {
    pub fn new(target: Target, accesses: Option<AccessCounts>) -> Analyser {
        Analyser { weights: Weights::new(target.samplers), target, accesses, ..Analyser::default() }
    }

    /// Hands each period to `deliver`, but for the last. Of that it reads the calls and accesses, while the
    /// program is still served, and leaves the [`Analyser::account`] to the caller.
    pub fn run(
        mut self,
        events: impl Iterator<Item = Timed>,
        mut deliver: impl FnMut(Analysis, PeriodEnd),
    ) -> Analyser {
        for (time_ns, event) in events {
            self.threads.now_ns = time_ns.max(self.threads.now_ns);
            let Event::PeriodEnded(end) = event else {
                self.handle(event);
                continue;
            };
            self.end_period(false);
            deliver(self.account(&end), *end);
            self.code.begin_period(&mut self.analysis.run);
            self.begin_period();
        }
        self.end_period(true);
        self
    }

    /// Ends a period whose calls and accesses have been read.
    pub fn account(&mut self, end: &PeriodEnd) -> Analysis {
        let (mut run, mut samples) =
            (std::mem::take(&mut self.analysis.run), std::mem::take(&mut self.samples));
        let (samplers, is_timed) = (self.target.samplers, samples.count() > 0);
        let has_sampler = is_timed || self.analysis.perf_saw_code || self.analysis.runtime_entered_command;
        if let Some(cpu_ns) = end.used.cpu_ns.filter(|_| has_sampler) {
            let unseen_kernel_ns =
                if samplers.sees_kernel() { 0 } else { end.used.system_ns.unwrap_or(cpu_ns) };
            self.surplus_ns = samples.reconcile(cpu_ns, self.surplus_ns, unseen_kernel_ns, &mut run);
        }
        samples.finish(samplers, self.target.selection.as_ref().is_some_and(|it| it.counts_blocks), &mut run);
        Analysis { run, files: self.code.named_files(), is_timed, ..self.analysis }
    }

    fn begin_period(&mut self) {
        self.heap.began_ns = self.threads.now_ns;
        self.target.has_waits.then(|| Waits::begin_period(&mut self.analysis.run));
        self.target.has_timeline.then(|| self.analysis.run.keep_timeline(self.threads.now_ns));
    }

    fn end_period(&mut self, is_last: bool) {
        self.add_early_arcs(|_| true, true);
        self.cut_waits(None);
        let mut run = std::mem::take(&mut self.analysis.run);
        self.target.has_waits.then(|| self.waits.end_period(&mut run));
        self.threads.end_period(&mut run);
        self.code.generated.end_period(&mut run);
        self.target.selection.iter().filter(|it| it.tracks_heap).for_each(|_| self.heap.end_period(&mut run));
        let called = std::mem::take(&mut self.calls).finish(&mut run);
        if let Some(accesses) = &mut self.accesses {
            let has_probes = self.target.selection.as_ref().is_some_and(|it| it.counts_accesses);
            accesses.end_period(
                is_last,
                has_probes.then(|| self.code.ran_unmoved(&called)).flatten(),
                &mut run,
            );
        }
        self.code.finish(&called, self.accesses.is_some(), is_last, &mut run);
        if let Some(selection) = self.target.selection.as_ref().filter(|it| it.is_wanted) {
            patching::describe(selection, self.code.modules(), &mut run);
            if selection.counts_blocks {
                std::mem::take(&mut self.instructions).finish(&mut self.code, selection, &mut run);
            }
        }
        self.analysis.run = run;
    }

    fn handle(&mut self, event: Event) {
        let run = &mut self.analysis.run;
        match event {
            Event::Sample(sample) => self.sample(*sample),
            Event::Forked { child, parent, time_ns } => {
                self.forked(child, parent);
                self.threads.get(child).clock.born_ns = time_ns;
                self.weights.note_start(&mut self.threads.get(parent).clock);
            }
            Event::Named { task, name, by_exec } => self.named(task, name, by_exec),
            Event::Mapped { pid, mapping } => {
                self.analysis.perf_saw_code = true;
                let moved = self.modules_under(pid, &mapping);
                [mapping].into_iter().chain(moved).for_each(|mapping| self.map(SpaceId::Perf(pid), mapping));
            }
            Event::Exited(task) => self.exited(task),
            Event::Modules { process, pid, code } => {
                self.modules(process, pid, code);
                self.add_early_arcs(|it| it.pid == pid, false);
                std::mem::take(&mut self.early_counts).into_iter().for_each(|event| self.handle(event));
            }
            Event::CountersRead { process, task, values } => self.counters(process, task, values),
            Event::ProcessGone { process, pid } => {
                self.spaces.remove(&SpaceId::Runtime(process));
                self.code.generated.forget(pid);
                self.threads.release(TaskId { pid, tid: pid }, run);
            }
            Event::ThreadBegan { process, task, name, has_timer } => {
                let (now_ns, thread) = (self.threads.now_ns, self.threads.hold(task));
                thread.begin_in(process, name, now_ns, run);
                thread.clock = self.weights.begin(has_timer, thread.clock.born_ns);
            }
            Event::Counted { process, task, arcs } => self.add_arcs((process, task, arcs), false),
            Event::Allocated { process, task, by_stack } => {
                let costs = &mut self.threads.get(task).costs_in(process).totals;
                self.heap.add_allocated(by_stack, costs, &mut self.code, run);
            }
            Event::Held { process, pid, by_stack } => {
                let name = self.threads.get(TaskId { pid, tid: pid }).name_of(process);
                self.heap.add_held(by_stack, name, &mut self.code, run);
            }
            Event::HeapSize(bytes) => self.heap.note_size(self.threads.now_ns, bytes, run),
            Event::HeapLost => self.heap.is_lost = true,
            Event::Accessed { message, has_ended, is_discarded } => {
                self.accesses.iter_mut().for_each(|it| it.add(message, has_ended, is_discarded, run));
            }
            Event::ThreadEnded { task, age_ns, name } => {
                self.add_early_arcs(|it| it.tid == task.tid, true);
                name.into_iter().for_each(|name| self.threads.rename(task, name));
                self.weights.end(age_ns, &self.threads.get(task).clock);
                self.threads.release(task, &mut self.analysis.run);
            }
            // Perf tells which modules the program ran.
            Event::ProgramMissed => self.code.is_all_partial |= !self.target.samplers.has_perf,
            Event::CallsLost => self.code.has_lost_calls = true,
            Event::BlocksLost => self.code.has_lost_blocks = true,
            Event::Paused { pid, paused } => {
                self.cut_waits(Some(pid));
                _ = if paused { self.paused.insert(pid) } else { self.paused.remove(&pid) };
            }
            // The collector has already kept from us the counts that were made during a pause.
            Event::Control(Control::Reset) => self.reset(),
            Event::Control(control) => {
                self.cut_waits(None);
                self.is_all_paused = control == Control::Pause;
            }
            Event::Observed(observation) => self.observed(*observation),
            Event::Vanished { task, ended_ns } => self.vanished(task, ended_ns),
            Event::Listed { pid, mappings } => self.listed(pid, mappings),
            Event::Began => self.begin_period(),
            Event::PeriodEnded(_) => {}
        }
    }

    fn reset(&mut self) {
        self.cut_waits(None);
        self.analysis.run.reset();
        self.threads.reset();
        self.samples.reset();
        self.heap.reset();
        self.accesses.iter_mut().for_each(AccessCounts::reset);
        (self.calls, self.instructions, self.early_counts, self.early_arcs) = Default::default();
    }

    /// Unless they are due, those in unknown code wait for the runtime to tell of more modules.
    fn add_arcs(
        &mut self,
        (process, task, mut arcs): (ProcessNumber, TaskId, Vec<CountedArc>),
        are_due: bool,
    ) {
        let space = self.spaces.entry(SpaceId::Runtime(process)).or_default();
        let is_early = |arc: &mut CountedArc| !are_due && !is_in_known_code(arc, space, &mut self.code);
        let early: Vec<_> = arcs.extract_if(.., is_early).collect();
        let costs = self.threads.get(task).costs_in(process);
        self.calls.add(&arcs, space, &mut self.code, costs, &mut self.analysis.run);
        self.early_arcs.extend((!early.is_empty()).then_some((process, task, early)));
    }

    fn add_early_arcs(&mut self, is_wanted: impl Fn(TaskId) -> bool, are_due: bool) {
        let wanted: Vec<_> = self.early_arcs.extract_if(.., |(_, task, _)| is_wanted(*task)).collect();
        wanted.into_iter().for_each(|arcs| self.add_arcs(arcs, are_due));
    }

    fn counters(&mut self, process: ProcessNumber, task: TaskId, mut values: CounterValues) {
        let (code, run, thread) =
            (&mut self.code, &mut self.analysis.run, self.threads.get(task).costs_in(process));
        values.counts.retain(|&(place, count)| {
            let Some((file, counted)) = code.counted(place) else { return true };
            let (at, amount) = (|address| ModuleAddress { file, address }, (count, &values.phases));
            let call = match counted {
                Counted::Block { code: block, callee } => {
                    self.instructions.add_block((file, &block), amount, code, &mut thread.totals, run);
                    self.accesses.iter_mut().for_each(|it| it.add_block(file, &block, count));
                    callee.map(|callee| (at(block.end), callee, HOOK_PATCH))
                }
                Counted::Call { returns_to, callee, hook } => Some((at(returns_to), callee, hook.into())),
                Counted::Accesses { instruction, is_write } => {
                    self.instructions.add_accesses(
                        (at(instruction), is_write),
                        amount,
                        code,
                        &mut thread.totals,
                        run,
                    );
                    None
                }
                Counted::Total(entry) => {
                    let function = code.function(at(entry), run);
                    function
                        .into_iter()
                        .for_each(|it| Instructions::add_total(it, amount, &mut thread.totals, run));
                    None
                }
            };
            call.into_iter().for_each(|call| self.calls.add_direct(call, count, code, thread, run));
            false
        });
        self.early_counts.extend((!values.counts.is_empty()).then_some(Event::CountersRead {
            process,
            task,
            values,
        }));
    }

    fn sample(&mut self, mut sample: Sample) {
        let thread = self.threads.get(sample.task);
        if let Some(name) = sample.thread_name.take() {
            thread.current.name = name;
        }
        let has_skidded = thread.skid.is_in_call_by_skid(&sample);
        sample.weight_ns = self.weights.weigh(&sample, &mut thread.clock);
        if sample.weight_ns == 0 {
            return;
        }
        if self.is_all_paused || self.paused.contains(&sample.task.pid) {
            return self.samples.skip_paused(&sample);
        }
        let nowhere = Space::default();
        let space = self.spaces.get(&sample.space).unwrap_or(&nowhere);
        let is_whole = self.unwinder.unwind(&sample, space, &mut self.code, &mut thread.callers);
        if self.unwinder.has_read_live {
            self.target.feedback.hurry();
        }
        if has_skidded {
            sample.in_kernel = false;
            self.unwinder.leave_system_call(&self.code);
        }
        let stack = (&self.unwinder.levels[..], is_whole);
        let costs = (&mut thread.current.costs, thread.number);
        self.samples.add(&sample, stack, &mut self.code, costs, &mut self.analysis.run);
        if self.target.has_waits {
            thread.waits.note_sample(&sample, stack.0, is_whole);
            self.threads.note_work(sample.task, sample.weight_ns);
        }
    }

    fn map(&mut self, space: SpaceId, mapping: Mapping) {
        if let Some(file) = &mapping.file {
            let is_new = self.code.load(file, &mut self.analysis.run);
            if is_new && !self.target.samplers.has_perf && traces_threads(file) {
                self.target.feedback.forbids_tracing.store(true, Relaxed);
            }
        }
        self.spaces.entry(space).or_default().modules.map(mapping);
    }

    /// Anonymous memory in place of a module that is still loaded is its code, moved there for the sake of huge pages.
    fn modules_under(&self, pid: Pid, new: &Mapping) -> Vec<Mapping> {
        let runtime = self.perf_processes.get(&pid).and_then(|it| it.runtime).filter(|_| new.file.is_none());
        let loaded = runtime.and_then(|process| self.spaces.get(&SpaceId::Runtime(process)));
        let is_under = |old: &&Mapping| old.file.is_some() && old.start < new.end && new.start < old.end;
        loaded.into_iter().flat_map(|space| space.modules.all()).filter(is_under).cloned().collect()
    }

    fn modules(&mut self, process: ProcessNumber, pid: Pid, code: Vec<LoadedCode>) {
        let own = SpaceId::Runtime(process);
        if let Entry::Vacant(space) = self.spaces.entry(own) {
            space.insert(Space::default());
            // The first thread of a process lives on through `exec`.
            self.threads.hold(TaskId { pid, tid: pid });
            self.paused.remove(&pid);
            self.spaces.entry(SpaceId::Listed(pid)).and_modify(|space| space.trampolines = Arc::default());
        }
        self.analysis.runtime_entered_command |= pid == self.target.pid;
        let mut spaces = vec![own];
        if let Some(seen) = self.perf_processes.get_mut(&pid) {
            seen.runtime = Some(process);
            spaces.push(SpaceId::Perf(pid));
        }
        spaces.extend(
            (self.target.has_waits && !self.target.samplers.has_perf).then_some(SpaceId::Listed(pid)),
        );
        for loaded in code {
            for &space in spaces.iter().filter(|_| loaded.trampolines.is_some()) {
                Arc::make_mut(&mut self.spaces.entry(space).or_default().trampolines).update(&loaded);
            }
            if loaded.is_unloaded {
                self.map(own, Mapping { file: None, ..loaded.mapping });
                continue;
            }
            self.map(own, loaded.mapping.clone());
            if let Some(file) = loaded.mapping.file.as_ref().filter(|_| !loaded.is_unfinished) {
                self.heap.note_module(file, loaded.trampolines.is_some() && !loaded.is_restored);
                self.code.note_patching(
                    file,
                    loaded.trampolines.is_some() && !loaded.is_restored,
                    &mut self.analysis.run,
                );
            }
        }
    }

    fn forked(&mut self, child: TaskId, parent: TaskId) {
        self.threads.forked(child, parent);
        let of_parent = self.perf_processes.entry(parent.pid).or_default();
        of_parent.threads.insert(parent.tid);
        if child.pid == parent.pid {
            of_parent.threads.insert(child.tid);
            return;
        }
        let runtime = of_parent.runtime;
        self.perf_processes
            .insert(child.pid, PerfProcess { threads: FxHashSet::from_iter([child.tid]), runtime });
        let inherited = self.spaces.get(&SpaceId::Perf(parent.pid)).cloned();
        self.spaces.insert(SpaceId::Perf(child.pid), inherited.unwrap_or_default());
        self.paused.remove(&child.pid);
    }

    fn named(&mut self, task: TaskId, name: String, by_exec: bool) {
        if !by_exec {
            return self.threads.rename(task, name);
        }
        self.end_perf_space(task.pid);
        self.perf_processes.entry(task.pid).or_default().threads.insert(task.tid);
        self.paused.remove(&task.pid);
        let now_ns = self.threads.now_ns;
        self.threads.seen_by_perf(task).exec(name, now_ns, &mut self.analysis.run);
    }

    fn exited(&mut self, task: TaskId) {
        self.threads.exited(task, &mut self.analysis.run);
        let was_last =
            |process: &mut PerfProcess| process.threads.remove(&task.tid) && process.threads.is_empty();
        if self.perf_processes.get_mut(&task.pid).is_none_or(was_last) {
            self.end_perf_space(task.pid);
        }
    }

    fn end_perf_space(&mut self, pid: Pid) {
        self.code.generated.forget(pid);
        let (process, space) = (self.perf_processes.remove(&pid), self.spaces.remove(&SpaceId::Perf(pid)));
        if let (Some(PerfProcess { runtime: None, .. }), Some(space)) = (process, space) {
            space.modules.files().for_each(|file| self.code.ran_without_runtime(file));
        }
    }
}

/// A thread can have only one tracer, and a leak checker or a debugger in the program must be that one.
fn traces_threads(file: &ModuleFile) -> bool {
    file.binary().is_ok_and(|it| it.imports_any(&["ptrace"]) || it.defines_any(&["__lsan_do_leak_check"]))
}
