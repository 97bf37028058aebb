//! Follows each thread until both perf and the runtime are done with it, and then folds it away.

use rustc_hash::FxHashMap;
use tallyprof_profile::{RunBuilder, Statistic};

use crate::ids::{TaskId, Tid};
use crate::samples::skid::Skid;
use crate::samples::unwind::Callers;
use crate::samples::weights::ThreadClock;
use crate::thread_costs::ThreadCosts;

#[derive(Default)]
pub struct ThreadState {
    pub name: String,
    pub costs: ThreadCosts,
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
    fn end_period(&mut self, run: &mut RunBuilder) {
        let totals = std::mem::take(&mut self.costs).finish(run);
        run.end_thread(totals, &self.name, self.number);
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
        self.live.entry(task.tid).or_insert_with(|| {
            self.begun += 1;
            let is_first = task.tid == task.pid;
            self.threads += 1;
            self.processes += u64::from(is_first);
            ThreadState { name: "thread".to_owned(), number: self.begun, is_first, ..ThreadState::default() }
        })
    }

    pub fn rename(&mut self, task: TaskId, name: String) {
        if let Some(thread) = self.live.get_mut(&task.tid) {
            thread.name = name;
        }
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
        self.live.values_mut().for_each(|thread| thread.costs = ThreadCosts::default());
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
