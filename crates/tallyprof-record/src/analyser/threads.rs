//! Follows each thread until both perf and the runtime are done with it, and then folds it away.

use rustc_hash::FxHashMap;
use tallyprof_profile::{RunBuilder, Statistic};

use crate::ids::{ProcessNumber, TaskId, Tid};
use crate::samples::skid::Skid;
use crate::samples::unwind::Callers;
use crate::samples::weights::ThreadClock;
use crate::thread_costs::RunningCosts;

/// A thread's time in one program, up to an `exec`.
#[derive(Default)]
pub struct InProgram {
    process: String,
    pub name: String,
    pub costs: RunningCosts,
    /// What the runtime calls the program, once it has begun there.
    runtime_process: Option<ProcessNumber>,
}

#[derive(Default)]
pub struct ThreadState {
    pub current: InProgram,
    /// Its calls arrive only after the `exec`.
    former: Option<InProgram>,
    pub clock: ThreadClock,
    pub skid: Skid,
    pub callers: Callers,
    /// Counted from 1 in order of appearance: unlike the thread ID, it is the same in every run.
    number: u64,
    /// Of its process.
    is_first: bool,
    is_alive_for_perf: bool,
    runtime_holds: u32,
}

impl ThreadState {
    /// It has started another program, which gives it and its process a name.
    pub fn exec(&mut self, name: String, run: &mut RunBuilder) {
        self.end_former(run);
        let next = InProgram { process: name.clone(), name, ..InProgram::default() };
        self.former = Some(std::mem::replace(&mut self.current, next));
    }

    /// Without perf, only the runtime's beginning anew shows an `exec`.
    pub fn begin_in(&mut self, process: ProcessNumber, name: String, run: &mut RunBuilder) {
        let is_other = self.current.runtime_process.is_some_and(|known| known != process);
        if self.is_first && is_other {
            self.exec(name.clone(), run);
        } else if self.current.process.is_empty() {
            self.current.process.clone_from(&name);
        }
        (self.current.name, self.current.runtime_process) = (name, Some(process));
    }

    pub fn costs_in(&mut self, process: ProcessNumber) -> &mut RunningCosts {
        let former = self.former.as_mut().filter(|former| former.runtime_process == Some(process));
        &mut former.unwrap_or(&mut self.current).costs
    }

    /// A child that did nothing but `exec` is no thread of its parent's program.
    fn end_former(&mut self, run: &mut RunBuilder) {
        let Some(InProgram { process, name, costs, .. }) = self.former.take() else { return };
        let costs = costs.finish(run);
        if !costs.is_empty() {
            run.end_thread(costs, &process, &name, self.number);
        }
    }

    fn end_period(&mut self, run: &mut RunBuilder) {
        self.end_former(run);
        let costs = std::mem::take(&mut self.current.costs).finish(run);
        run.end_thread(costs, &self.current.process, &self.current.name, self.number);
    }
}

#[derive(Default)]
pub struct Threads {
    live: FxHashMap<Tid, ThreadState>,
    begun: u64,
    /// In this period.
    threads: u64,
    processes: u64,
}

impl Threads {
    pub fn get(&mut self, task: TaskId) -> &mut ThreadState {
        let first = self.live.get(&task.pid).filter(|_| !self.live.contains_key(&task.tid));
        let process = first.map(|first| first.current.process.clone()).unwrap_or_default();
        self.live.entry(task.tid).or_insert_with(|| {
            self.begun += 1;
            let is_first = task.tid == task.pid;
            self.threads += 1;
            self.processes += u64::from(is_first);
            let current = InProgram { process, name: "thread".to_owned(), ..InProgram::default() };
            ThreadState { current, number: self.begun, is_first, ..ThreadState::default() }
        })
    }

    pub fn rename(&mut self, task: TaskId, name: String) {
        if let Some(thread) = self.live.get_mut(&task.tid) {
            thread.current.name = name;
        }
    }

    /// The child takes the names of the thread that started it.
    pub fn forked(&mut self, child: TaskId, parent: TaskId) {
        let InProgram { process, name, .. } = &self.get(parent).current;
        let (names, child) = ((process.clone(), name.clone()), &mut self.seen_by_perf(child).current);
        (child.process, child.name) = names;
    }

    pub fn seen_by_perf(&mut self, task: TaskId) -> &mut ThreadState {
        let thread = self.get(task);
        thread.is_alive_for_perf = true;
        thread
    }

    pub fn hold(&mut self, task: TaskId) -> &mut ThreadState {
        let thread = self.get(task);
        thread.runtime_holds += 1;
        thread
    }

    pub fn exited(&mut self, task: TaskId, run: &mut RunBuilder) {
        self.end_if_done(task, run, |thread| thread.is_alive_for_perf = false);
    }

    pub fn release(&mut self, task: TaskId, run: &mut RunBuilder) {
        self.end_if_done(task, run, |thread| thread.runtime_holds = thread.runtime_holds.saturating_sub(1));
    }

    fn end_if_done(&mut self, task: TaskId, run: &mut RunBuilder, change: impl FnOnce(&mut ThreadState)) {
        let Some(mut thread) = self.live.remove(&task.tid) else { return };
        change(&mut thread);
        if thread.is_alive_for_perf || thread.runtime_holds > 0 {
            self.live.insert(task.tid, thread);
        } else {
            thread.end_period(run);
        }
    }

    pub fn reset(&mut self) {
        self.live.values_mut().for_each(|thread| (thread.current.costs, thread.former) = Default::default());
    }

    /// A thread that lives on is one of the next period's threads too.
    pub fn end_period(&mut self, run: &mut RunBuilder) {
        for thread in self.live.values_mut() {
            thread.end_period(run);
        }
        if self.begun > 0 {
            run.account(Statistic::Processes, self.processes);
            run.account(Statistic::Threads, self.threads);
        }
        self.threads = self.live.len() as u64;
        self.processes = self.live.values().filter(|thread| thread.is_first).count() as u64;
    }
}
