//! Follows each thread until perf, the runtime and the watcher are done with it, and then folds it away.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use tallyprof_profile::{Life, RunBuilder, Statistic};

use crate::ids::{Pid, ProcessNumber, TaskId, Tid};
use crate::samples::skid::Skid;
use crate::samples::unwind::Callers;
use crate::samples::weights::ThreadClock;
use crate::thread_costs::RunningCosts;
use crate::waits::ThreadWaits;

/// What a child does for no longer than this before its `exec` goes with the new program.
const BRIEF_NS: u64 = 10_000_000;
const MOST_ANCESTORS: usize = 32;
/// The watcher and the runtime each tell of a short thread, one of them perhaps after the other has told of its end.
const LATEST_NEWS_NS: u64 = 500_000_000;

/// A thread's time in one program, up to an `exec`.
#[derive(Default)]
pub struct InProgram {
    process: String,
    pub name: String,
    pub costs: RunningCosts,
    /// What the runtime calls the program, once it has begun there.
    runtime_process: Option<ProcessNumber>,
    /// Only `/proc` has told its names.
    is_listed: bool,
}

#[derive(Default)]
pub struct ThreadState {
    pub current: InProgram,
    /// Its calls arrive only after the `exec`.
    former: Option<InProgram>,
    pub clock: ThreadClock,
    pub skid: Skid,
    pub callers: Callers,
    pub waits: ThreadWaits,
    task: TaskId,
    /// In this period and this program.
    began_ns: u64,
    ended_ns: Option<u64>,
    /// The latest command lines, each with the name that the process had.
    commands: [(String, String); 2],
    /// Counted from 1 in order of appearance: unlike the thread ID, it is the same in every run.
    pub number: u64,
    /// Of its process.
    is_first: bool,
    is_alive_for_perf: bool,
    runtime_holds: u32,
}

impl ThreadState {
    /// It has started another program, which gives it and its process a name.
    pub fn exec(&mut self, name: String, now_ns: u64, run: &mut RunBuilder) {
        self.end_former(run);
        if self.waits.blocked_ns() > BRIEF_NS {
            self.flush_waits(run);
        }
        if now_ns - self.began_ns > BRIEF_NS && !self.current.process.is_empty() {
            self.end_track(now_ns, run);
        }
        self.ended_ns = None;
        let next = InProgram { process: name.clone(), name, ..InProgram::default() };
        self.former = Some(std::mem::replace(&mut self.current, next));
    }

    /// Without perf, only the runtime's beginning anew shows an `exec`.
    pub fn begin_in(&mut self, process: ProcessNumber, name: String, now_ns: u64, run: &mut RunBuilder) {
        let is_other = self.current.runtime_process.is_some_and(|known| known != process);
        if self.is_first && is_other {
            self.exec(name.clone(), now_ns, run);
        } else if self.current.process.is_empty() || (self.is_first && self.current.is_listed) {
            self.current.process.clone_from(&name);
        }
        (self.current.name, self.current.runtime_process) = (name, Some(process));
        self.current.is_listed = false;
    }

    /// The watcher's names count only where neither perf nor the runtime tells any.
    fn note_names(&mut self, (name, command): (String, String), has_perf: bool) {
        if !has_perf && self.current.runtime_process.is_none() {
            self.is_first.then(|| self.current.process.clone_from(&name));
            (self.current.name, self.current.is_listed) = (name.clone(), true);
        }
        self.commands.rotate_right(1);
        self.commands[0] = (name, command);
    }

    pub fn flush_waits(&mut self, run: &mut RunBuilder) {
        self.waits.flush(self.is_first, &mut self.current.costs.totals, run);
    }

    fn end_track(&mut self, end_ns: u64, run: &mut RunBuilder) {
        let (InProgram { process, name, .. }, TaskId { pid, tid }) = (&self.current, self.task);
        let command = self.commands.iter().find(|it| [process, name].contains(&&it.0)).map(|it| it.1.clone());
        let (start_ns, process, thread) =
            (std::mem::replace(&mut self.began_ns, end_ns), process.clone(), name.clone());
        run.end_track(
            self.number,
            Life { start_ns, end_ns, pid, tid, process, thread, command: command.unwrap_or_default() },
        );
    }

    pub fn costs_in(&mut self, process: ProcessNumber) -> &mut RunningCosts {
        let former = self.former.as_mut().filter(|former| former.runtime_process == Some(process));
        &mut former.unwrap_or(&mut self.current).costs
    }

    /// What its process was called while it ran that program.
    pub fn name_of(&self, process: ProcessNumber) -> &str {
        let former = self.former.as_ref().filter(|former| former.runtime_process == Some(process));
        &former.unwrap_or(&self.current).process
    }

    /// A child that did nothing but `exec` is no thread of its parent's program.
    fn end_former(&mut self, run: &mut RunBuilder) {
        let Some(InProgram { process, name, costs, .. }) = self.former.take() else { return };
        let costs = costs.finish(run);
        if !costs.is_empty() {
            run.end_thread(costs, &process, &name, self.number);
        }
    }

    fn end_period(&mut self, now_ns: u64, run: &mut RunBuilder) {
        self.end_former(run);
        self.flush_waits(run);
        self.end_track(self.ended_ns.unwrap_or(now_ns).max(self.began_ns), run);
        let costs = std::mem::take(&mut self.current.costs).finish(run);
        run.end_thread(costs, &self.current.process, &self.current.name, self.number);
    }
}

#[derive(Default)]
pub struct Threads {
    /// The time of the latest event.
    pub now_ns: u64,
    live: FxHashMap<Tid, ThreadState>,
    /// Each with the time at which it left `live`, to which it returns if more is told of it.
    ended: FxHashMap<Tid, (u64, ThreadState)>,
    /// Those times, in order.
    endings: VecDeque<(u64, Tid)>,
    begun: u64,
    /// In this period.
    threads: u64,
    processes: u64,
}

impl Threads {
    pub fn get(&mut self, task: TaskId) -> &mut ThreadState {
        if let Entry::Occupied(ended) = self.ended.entry(task.tid)
            && ended.get().1.task.pid == task.pid
            && self.now_ns.saturating_sub(ended.get().0) < LATEST_NEWS_NS
            && !self.live.contains_key(&task.tid)
        {
            self.live.insert(task.tid, ended.remove().1);
        }
        let first = self.live.get(&task.pid).filter(|_| !self.live.contains_key(&task.tid));
        let process = first.map(|first| first.current.process.clone()).unwrap_or_default();
        self.live.entry(task.tid).or_insert_with(|| {
            self.begun += 1;
            let is_first = task.tid == task.pid;
            self.threads += 1;
            self.processes += u64::from(is_first);
            let current = InProgram { process, name: "thread".to_owned(), ..InProgram::default() };
            ThreadState {
                current,
                task,
                began_ns: self.now_ns,
                number: self.begun,
                is_first,
                ..ThreadState::default()
            }
        })
    }

    pub fn is_live(&self, tid: Tid) -> bool {
        self.live.contains_key(&tid)
    }

    pub fn is_in(&self, tid: Tid, pid: Pid) -> bool {
        self.live.get(&tid).is_some_and(|thread| thread.task.pid == pid)
    }

    pub fn watched(&self) -> Vec<TaskId> {
        self.live.values().filter(|thread| thread.waits.is_watched()).map(|thread| thread.task).collect()
    }

    /// Tells those that may be waiting for a thread that it was at work: the first of its process, and of that one's ancestors.
    pub fn note_work(&mut self, task: TaskId, ns: u64) {
        let mut pid = task.pid;
        for _ in (0..MOST_ANCESTORS).take_while(|_| ns > 0) {
            let Some(first) = self.live.get_mut(&pid) else { return };
            first.waits.note_others(if pid == task.tid { 0 } else { ns });
            pid = first.waits.parent;
        }
    }

    /// The watcher may find a thread before it finds that its process has started another program.
    pub fn note_names(&mut self, task: TaskId, names: (String, String), has_perf: bool) {
        let thread = self.get(task);
        let before = thread.current.process.clone();
        thread.note_names(names, has_perf);
        let process = thread.current.process.clone();
        if process != before {
            let others = self.live.values_mut().filter(|it| it.task.pid == task.pid);
            others.for_each(|it| it.current.process.clone_from(&process));
        }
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
        let now_ns = self.now_ns;
        self.end_if_done(task, run, |thread| {
            (thread.is_alive_for_perf, thread.ended_ns) = (false, Some(now_ns))
        });
    }

    pub fn unwatch(&mut self, task: TaskId, ended_ns: u64, run: &mut RunBuilder) {
        self.end_if_done(task, run, |thread| {
            thread.waits.unwatch();
            thread.ended_ns.get_or_insert(ended_ns);
        });
    }

    pub fn release(&mut self, task: TaskId, run: &mut RunBuilder) {
        self.end_if_done(task, run, |thread| thread.runtime_holds = thread.runtime_holds.saturating_sub(1));
    }

    fn end_if_done(&mut self, task: TaskId, run: &mut RunBuilder, change: impl FnOnce(&mut ThreadState)) {
        let Some(mut thread) = self.live.remove(&task.tid) else { return };
        change(&mut thread);
        if thread.is_alive_for_perf || thread.runtime_holds > 0 || thread.waits.is_watched() {
            self.live.insert(task.tid, thread);
            return;
        }
        if let Some((ended_ns, mut namesake)) = self.ended.insert(task.tid, (self.now_ns, thread)) {
            namesake.end_period(ended_ns, run);
        }
        self.endings.push_back((self.now_ns, task.tid));
        self.finish_ended(self.now_ns.saturating_sub(LATEST_NEWS_NS), run);
    }

    fn finish_ended(&mut self, until_ns: u64, run: &mut RunBuilder) {
        while let Some((ended_ns, tid)) = self.endings.pop_front_if(|it| it.0 <= until_ns) {
            if let Entry::Occupied(ended) = self.ended.entry(tid)
                && ended.get().0 == ended_ns
            {
                ended.remove().1.end_period(ended_ns, run);
            }
        }
    }

    pub fn reset(&mut self) {
        (self.ended, self.endings) = Default::default();
        for thread in self.live.values_mut() {
            (thread.current.costs, thread.former) = Default::default();
            thread.waits.reset();
        }
    }

    /// A thread that lives on is one of the next period's threads too.
    pub fn end_period(&mut self, run: &mut RunBuilder) {
        self.finish_ended(u64::MAX, run);
        for thread in self.live.values_mut() {
            thread.end_period(self.now_ns, run);
        }
        if self.begun > 0 {
            run.account(Statistic::Processes, self.processes);
            run.account(Statistic::Threads, self.threads);
        }
        self.threads = self.live.len() as u64;
        self.processes = self.live.values().filter(|thread| thread.is_first).count() as u64;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn late_news_of_a_thread_do_not_make_it_two() {
        let (mut threads, mut run) = (Threads::default(), RunBuilder::default());
        let task = TaskId { pid: 7, tid: 8 };
        let numbers = [1, 1000, 2 * LATEST_NEWS_NS].map(|now_ns| {
            threads.now_ns = now_ns;
            let number = threads.hold(task).number;
            threads.release(task, &mut run);
            number
        });
        assert_eq!((numbers, threads.threads), ([1, 1, 2], 2));
    }

    #[test]
    fn a_thread_that_is_found_early_gets_the_name_that_its_process_turns_out_to_have() {
        let mut threads = Threads::default();
        for (pid, tid, name) in [(1, 1, "shell"), (3, 3, "other"), (1, 2, "worker"), (1, 1, "program")] {
            threads.note_names(TaskId { pid, tid }, (name.to_owned(), String::new()), false);
        }
        let names = [2, 3].map(|tid| &threads.live[&tid].current).map(|it| (&*it.process, &*it.name));
        assert_eq!(names, [("program", "worker"), ("other", "other")]);
    }
}
