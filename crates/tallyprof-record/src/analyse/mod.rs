//! Turns the stream of events into a run's profile, while the program runs.

mod calls;
mod code;
mod coverage;
pub mod memory;
mod patching;
mod samples;
mod space;
mod threads;
mod trampolines;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tallyprof_profile::{RunBuilder, Statistic};

use self::calls::Calls;
use self::code::Code;
use self::memory::Memory;
use self::samples::Samples;
use self::space::Space;
use self::threads::Threads;
use self::trampolines::Trampolines;
use crate::event::{Event, Loaded, Mapping, Pid, ProcessNumber, Sample, SpaceId, Task};
use crate::marks::Control;

pub struct Analyser {
    command_pid: Pid,
    patches_entries: bool,
    analysis: Analysis,
    code: Code,
    spaces: FxHashMap<SpaceId, Space>,
    perf_processes: FxHashMap<Pid, PerfProcess>,
    paused: FxHashSet<Pid>,
    is_all_paused: bool,
    threads: Threads,
    samples: Samples,
    calls: Calls,
    memory: Memory,
}

#[derive(Default)]
pub struct Analysis {
    pub run: RunBuilder,
    pub is_timed: bool,
    pub perf_saw_code: bool,
    pub runtime_entered_command: bool,
}

#[derive(Default)]
struct PerfProcess {
    other_threads: u64,
    has_runtime: bool,
}

impl Analyser {
    pub fn new(command_pid: Pid, patches_entries: bool, memory: Memory) -> Analyser {
        Analyser {
            command_pid,
            patches_entries,
            analysis: Analysis::default(),
            code: Code::default(),
            spaces: FxHashMap::default(),
            perf_processes: FxHashMap::default(),
            paused: FxHashSet::default(),
            is_all_paused: false,
            threads: Threads::default(),
            samples: Samples::default(),
            calls: Calls::default(),
            memory,
        }
    }

    pub fn run(mut self, events: impl Iterator<Item = Event>) -> Analysis {
        events.for_each(|event| self.handle(event));
        let run = &mut self.analysis.run;
        self.threads.end_all(run);
        self.calls.finish(run);
        self.analysis.is_timed = self.samples.finish(run);
        self.memory.finish(run);
        self.code.finish(run);
        if self.patches_entries {
            patching::describe(self.code.modules(), run);
        }
        if self.threads.begun > 0 {
            run.account(Statistic::Processes, self.threads.processes);
            run.account(Statistic::Threads, self.threads.begun);
        }
        self.analysis
    }

    fn handle(&mut self, event: Event) {
        let run = &mut self.analysis.run;
        match event {
            Event::Sample(sample) => self.sample(*sample),
            Event::Forked { child, parent } => self.forked(child, parent),
            Event::Named { task, name, by_exec } => self.named(task, name, by_exec),
            Event::Mapped { pid, mapping } => {
                self.analysis.perf_saw_code = true;
                self.map(SpaceId::Perf(pid), mapping);
            }
            Event::Exited(task) => self.exited(task),
            Event::Modules { process, pid, code } => self.modules(process, pid, code),
            Event::ProcessGone { process, pid } => {
                self.spaces.remove(&SpaceId::Runtime(process));
                self.threads.release(Task { pid, tid: pid }, run);
            }
            Event::ThreadBegan { task, name } => self.threads.hold(task).name = name,
            Event::Counted { process, task, arcs } => {
                let space = self.spaces.entry(SpaceId::Runtime(process)).or_default();
                self.calls.add(&arcs, space, &mut self.code, &mut self.threads.get(task).tally, run);
            }
            Event::Accessed { ledger_message, has_ended } => self.memory.add(ledger_message, has_ended, run),
            Event::ThreadEnded(task) => self.threads.release(task, run),
            Event::Paused { pid, paused: true } => drop(self.paused.insert(pid)),
            Event::Paused { pid, paused: false } => drop(self.paused.remove(&pid)),
            Event::Control(control) => self.control(control),
        }
    }

    /// The collector has already kept from us the counts that were made during a pause.
    fn control(&mut self, control: Control) {
        match control {
            Control::Pause => self.is_all_paused = true,
            Control::Resume => self.is_all_paused = false,
            Control::Reset => {
                self.analysis.run.reset();
                self.threads.reset();
                self.samples.reset();
                self.memory.reset();
                self.calls = Calls::default();
            }
        }
    }

    fn sample(&mut self, mut sample: Sample) {
        let thread = self.threads.get(sample.task);
        if let Some(name) = sample.thread_name.take() {
            thread.name = name;
        }
        if self.is_all_paused || self.paused.contains(&sample.task.pid) {
            return self.samples.skip_paused(&sample);
        }
        let nowhere = Space::default();
        let space = self.spaces.get(&sample.space).unwrap_or(&nowhere);
        self.samples.add(&sample, space, &mut self.code, &mut thread.tally, &mut self.analysis.run);
    }

    fn map(&mut self, space: SpaceId, mapping: Mapping) {
        if let Some(file) = &mapping.file {
            self.code.load(file, &mut self.analysis.run);
        }
        self.spaces.entry(space).or_default().map(mapping);
    }

    fn modules(&mut self, process: ProcessNumber, pid: Pid, code: Vec<Loaded>) {
        if self.spaces.insert(SpaceId::Runtime(process), Space::default()).is_none() {
            // The first thread of a process lives on through `exec`.
            self.threads.hold(Task { pid, tid: pid });
            self.paused.remove(&pid);
        }
        self.analysis.runtime_entered_command |= pid == self.command_pid;
        let trampolines = Arc::new(Trampolines::of(&code));
        if let Some(seen_by_perf) = self.perf_processes.get_mut(&pid) {
            seen_by_perf.has_runtime = true;
            self.spaces.entry(SpaceId::Perf(pid)).or_default().trampolines = Arc::clone(&trampolines);
        }
        self.spaces.entry(SpaceId::Runtime(process)).or_default().trampolines = trampolines;
        for loaded in code {
            self.map(SpaceId::Runtime(process), loaded.mapping.clone());
            if let Some(file) = loaded.mapping.file.as_ref().filter(|_| !loaded.is_unfinished) {
                self.code.note_patching(file, loaded.trampolines.is_some(), &mut self.analysis.run);
            }
        }
    }

    fn forked(&mut self, child: Task, parent: Task) {
        let name = self.threads.get(parent).name.clone();
        self.threads.seen_by_perf(child).name = name;
        let of_parent = self.perf_processes.entry(parent.pid).or_default();
        if child.pid == parent.pid {
            of_parent.other_threads += 1;
            return;
        }
        let has_runtime = of_parent.has_runtime;
        self.perf_processes.insert(child.pid, PerfProcess { other_threads: 0, has_runtime });
        let inherited = self.spaces.get(&SpaceId::Perf(parent.pid)).cloned();
        self.spaces.insert(SpaceId::Perf(child.pid), inherited.unwrap_or_default());
        self.paused.remove(&child.pid);
    }

    fn named(&mut self, task: Task, name: String, by_exec: bool) {
        if !by_exec {
            return self.threads.rename(task, name);
        }
        self.end_perf_space(task.pid);
        self.perf_processes.insert(task.pid, PerfProcess::default());
        self.paused.remove(&task.pid);
        self.threads.seen_by_perf(task).name = name;
    }

    fn exited(&mut self, task: Task) {
        self.threads.exited(task, &mut self.analysis.run);
        match self.perf_processes.get_mut(&task.pid) {
            Some(process) if process.other_threads > 0 => process.other_threads -= 1,
            _ => self.end_perf_space(task.pid),
        }
    }

    fn end_perf_space(&mut self, pid: Pid) {
        let (process, space) = (self.perf_processes.remove(&pid), self.spaces.remove(&SpaceId::Perf(pid)));
        if let (Some(PerfProcess { has_runtime: false, .. }), Some(space)) = (process, space) {
            space.files().for_each(|file| self.code.ran_without_runtime(file));
        }
    }
}
