//! Follows threads from their first message to their end.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::{LiveThread, RuntimeReader, heap_shard, is_gone, is_intact};
use crate::event::{Event, Timed};
use crate::ids::{ProcessNumber, Tid};
use crate::layout::{OWNER_DIED, Thread};
use crate::period::Notes;
use crate::runtime::message::{Received, thread_name};
use crate::runtime::warnings::STILL_RUNNING;
use crate::samples::thread_info::ThreadInfo;
use crate::samples::weights::MANY_ENDED;

impl RuntimeReader {
    pub(super) fn begin_thread(&mut self, message: Received, events: &mut Vec<Timed>) -> Option<()> {
        let Received { offset, process, task, .. } = message;
        let record = self.memory.get::<Thread>(message.body)?;
        let (name, has_timer) = (thread_name(&record.name), record.timer_signal.load(Relaxed) != 0);
        let stack = record.stack.each_ref().map(|word| word.load(Relaxed));
        if let Some(tracer) = &self.tracer {
            let (process_word, start_ns) = (record.process_word.load(Relaxed), record.start_ns.load(Relaxed));
            let young_ns = if has_timer { tracer.young_ns } else { 0 };
            tracer.add(offset, ThreadInfo { task, process, process_word, stack, young_ns, start_ns });
        }
        let (own_tid, (taken, arrays)) = (record.own_tid.load(Relaxed), Default::default());
        let thread = LiveThread { message, own_tid, taken, arrays };
        self.process(process, task.pid).threads.insert(offset, thread);
        self.records.insert(task.tid, (offset, stack));
        events.push((self.latest_ns, Event::ThreadBegan { process, task, name, has_timer }));
        Some(())
    }

    pub fn stack_of(&self, thread: Tid) -> Option<[u64; 2]> {
        self.records.get(&thread).map(|&(_, stack)| stack)
    }

    fn has_ended(&self, thread: &LiveThread) -> bool {
        let Some(record) = self.memory.get::<Thread>(thread.message.body) else { return true };
        let is_watched = record.robust_next.load(Relaxed) != 0 && is_intact(record, thread);
        // A thread that calls `exec` takes the first thread's number, and its own is then not marked.
        let is_replaced = || self.processes.get(&thread.message.process).is_some_and(|it| it.is_replaced);
        match is_watched {
            true => record.life.load(Acquire) == OWNER_DIED || is_replaced(),
            false => is_gone(thread.message.task.pid),
        }
    }

    fn threads(&self) -> impl Iterator<Item = &LiveThread> {
        self.processes.values().flat_map(|process| process.threads.values())
    }

    pub(super) fn ended_threads(&self) -> Vec<(ProcessNumber, u64)> {
        let ended = self.threads().filter(|thread| self.has_ended(thread));
        ended.map(|thread| (thread.message.process, thread.message.offset)).collect()
    }

    pub(super) fn end_thread(&mut self, process: ProcessNumber, record: u64, events: &mut Vec<Timed>) {
        let thread = self.processes.get_mut(&process).and_then(|process| process.threads.remove(&record));
        let Some(mut thread) = thread else { return };
        let Received { task, body, .. } = thread.message;
        self.threads_ended += 1;
        // The timer then has to report every tick.
        if self.threads_ended == MANY_ENDED {
            self.memory.header().perf_sees.store(0, Relaxed);
        }
        self.tracer.iter().for_each(|tracer| tracer.remove(record));
        if self.records.get(&task.tid).is_some_and(|&(latest, _)| latest == record) {
            self.records.remove(&task.tid);
        }
        let age_ns =
            self.memory.get::<Thread>(body).map(|it| it.last_age_ns.load(Relaxed)).filter(|&ns| ns != 0);
        let tables = self.read_calls(&mut thread, events);
        self.logs.end_thread(&self.memory, &thread.message, self.latest_ns);
        // A thread notes both as it ends, unless its process does first.
        let name =
            self.memory.get::<Thread>(body).filter(|_| age_ns.is_some()).map(|it| thread_name(&it.name));
        let name = name.filter(|name| !name.is_empty());
        events.push((self.latest_ns, Event::ThreadEnded { task, age_ns, name }));
        // Damaged links may lead to blocks that are in use.
        if let Some(tables) = tables {
            tables.into_iter().for_each(|(table, bytes)| self.memory.free(table, bytes));
            thread.arrays.free(&self.memory, self.array_bytes);
            if let Some((shard, live)) =
                heap_shard(&self.memory, &thread.message).zip(self.processes.get(&process))
            {
                live.heap.offer_again(&self.memory, shard);
            }
            self.memory.free(record, thread.message.block_bytes);
        }
    }

    pub fn note_survivors(&self, notes: &mut Notes) {
        if self.threads().any(|thread| !self.has_ended(thread) && !is_gone(thread.message.task.pid)) {
            notes.warnings.push(STILL_RUNNING);
        }
    }
}
