//! Follows each thread until both perf and the runtime are done with it, and then folds it away.

use rustc_hash::FxHashMap;
use tallyprof_profile::{RunBuilder, ThreadTally};

use crate::event::{Task, Tid};

pub struct Thread {
    pub name: String,
    pub tally: ThreadTally,
    /// Counted from 1 in order of appearance: unlike the thread ID, it is the same in every run.
    number: u64,
    is_alive_for_perf: bool,
    runtime_holds: u32,
}

#[derive(Default)]
pub struct Threads {
    live: FxHashMap<Tid, Thread>,
    pub begun: u64,
    pub processes: u64,
}

impl Threads {
    pub fn get(&mut self, task: Task) -> &mut Thread {
        self.live.entry(task.tid).or_insert_with(|| {
            self.begun += 1;
            self.processes += u64::from(task.tid == task.pid);
            let (name, tally) = ("thread".to_owned(), ThreadTally::default());
            Thread { name, tally, number: self.begun, is_alive_for_perf: false, runtime_holds: 0 }
        })
    }

    pub fn rename(&mut self, task: Task, name: String) {
        if let Some(thread) = self.live.get_mut(&task.tid) {
            thread.name = name;
        }
    }

    pub fn seen_by_perf(&mut self, task: Task) -> &mut Thread {
        let thread = self.get(task);
        thread.is_alive_for_perf = true;
        thread
    }

    pub fn hold(&mut self, task: Task) -> &mut Thread {
        let thread = self.get(task);
        thread.runtime_holds += 1;
        thread
    }

    pub fn exited(&mut self, task: Task, run: &mut RunBuilder) {
        self.let_go(task, run, |thread| thread.is_alive_for_perf = false);
    }

    pub fn release(&mut self, task: Task, run: &mut RunBuilder) {
        self.let_go(task, run, |thread| thread.runtime_holds = thread.runtime_holds.saturating_sub(1));
    }

    fn let_go(&mut self, task: Task, run: &mut RunBuilder, change: impl FnOnce(&mut Thread)) {
        let Some(mut thread) = self.live.remove(&task.tid) else { return };
        change(&mut thread);
        if thread.is_alive_for_perf || thread.runtime_holds > 0 {
            self.live.insert(task.tid, thread);
        } else {
            run.end_thread(thread.tally, &thread.name, thread.number);
        }
    }

    pub fn reset(&mut self) {
        self.live.values_mut().for_each(|thread| thread.tally = ThreadTally::default());
    }

    pub fn end_all(&mut self, run: &mut RunBuilder) {
        self.live.drain().for_each(|(_, thread)| run.end_thread(thread.tally, &thread.name, thread.number));
    }
}
