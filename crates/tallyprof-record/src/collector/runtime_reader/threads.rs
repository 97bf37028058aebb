//! Notices that threads begin and end, and reads the counts of threads and processes.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::{LiveProcess, LiveThread, RuntimeReader, is_gone};
use crate::access_layout::{self, AccessTable};
use crate::counts::tables::{self, TableReader};
use crate::event::{Event, Timed};
use crate::ids::{ProcessNumber, Tid};
use crate::layout::{Message, OWNER_DIED, Thread};
use crate::runtime::message::{Received, thread_name};
use crate::samples::tracer::{ThreadInfo, Tracer};
use crate::samples::weights::MANY_ENDED;

/// Whether the words that only the runtime and the kernel write are as those leave them.
fn is_intact(record: &Thread, thread: &LiveThread) -> bool {
    [thread.own_tid, OWNER_DIED].contains(&record.life.load(Relaxed))
        && record.own_tid.load(Relaxed) == thread.own_tid
        && record.unused.iter().all(|word| word.load(Relaxed) == 0)
}

impl RuntimeReader {
    pub(super) fn begin_thread(&mut self, message: Received, events: &mut Vec<Timed>) -> Option<()> {
        let Received { offset, process, task, .. } = message;
        let record = self.memory.get::<Thread>(message.body)?;
        let (name, has_timer) = (thread_name(&record.name), record.has_timer.load(Relaxed) != 0);
        let stack = record.stack.each_ref().map(|word| word.load(Relaxed));
        if let Some(tracer) = &self.tracer {
            let (process_word, start_ns) = (record.process_word.load(Relaxed), record.start_ns.load(Relaxed));
            let young_ns = if has_timer { tracer.young_ns } else { 0 };
            tracer.add(offset, ThreadInfo { task, process, process_word, stack, young_ns, start_ns });
        }
        let thread = LiveThread { message, own_tid: record.own_tid.load(Relaxed), taken: Default::default() };
        self.process(process, task.pid).threads.insert(offset, thread);
        self.records.insert(task.tid, (offset, stack));
        events.push((self.latest_ns, Event::ThreadBegan { process, task, name, has_timer }));
        Some(())
    }

    pub fn stack_of(&self, thread: Tid) -> Option<[u64; 2]> {
        self.records.get(&thread).map(|&(_, stack)| stack)
    }

    pub fn stop_tracing(&mut self) {
        self.tracer.iter_mut().for_each(Tracer::stop);
    }

    pub(super) fn has_ended(&self, thread: &LiveThread) -> bool {
        let Some(record) = self.memory.get::<Thread>(thread.message.body) else { return true };
        let is_watched = record.robust_next.load(Relaxed) != 0 && is_intact(record, thread);
        // A thread that calls `exec` takes the first thread's number, and its own is then not marked.
        let is_replaced = || self.processes.get(&thread.message.process).is_some_and(|it| it.is_replaced);
        match is_watched {
            true => record.life.load(Acquire) == OWNER_DIED || is_replaced(),
            false => is_gone(thread.message.task.pid),
        }
    }

    pub(super) fn threads(&self) -> impl Iterator<Item = &LiveThread> {
        self.processes.values().flat_map(|process| process.threads.values())
    }

    pub(super) fn ended_threads(&self) -> Vec<(ProcessNumber, u64)> {
        let ended = self.threads().filter(|thread| self.has_ended(thread));
        ended.map(|thread| (thread.message.process, thread.message.offset)).collect()
    }

    /// Returns the thread's tables, unless they are damaged.
    pub(super) fn read_calls(
        &mut self,
        thread: &mut LiveThread,
        events: &mut Vec<Timed>,
    ) -> Option<Vec<(u64, u64)>> {
        let Received { process, task, body, .. } = thread.message;
        let record = self.memory.get::<Thread>(body);
        let is_intact = record.is_some_and(|record| is_intact(record, thread));
        let blocks = record.and_then(|record| tables::blocks(&self.memory, record));
        // After the tables' offsets were read, so that the view covers them.
        self.memory.follow_growth();
        let reader = if self.is_paused { &mut TableReader::default() } else { &mut self.tables };
        let (arcs, is_sound) =
            reader.read(&self.memory, blocks.as_deref().unwrap_or_default(), &mut thread.taken);
        if !arcs.is_empty() && !self.is_paused {
            events.push((self.latest_ns, Event::Counted { process, task, arcs }));
        }
        let blocks = blocks.filter(|_| is_intact && is_sound);
        self.is_damaged |= blocks.is_none();
        blocks
    }

    pub(super) fn read_all_calls(&mut self, events: &mut Vec<Timed>) {
        let mut processes = std::mem::take(&mut self.processes);
        for thread in processes.values_mut().flat_map(|process| process.threads.values_mut()) {
            self.read_calls(thread, events);
        }
        self.processes = processes;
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
            self.memory.free(record, thread.message.block_bytes);
        }
    }

    /// Whether an access table is discarded is read here, in step with the resets: the analyser may come to it much later.
    pub(super) fn offer_access_tables(
        &mut self,
        process: ProcessNumber,
        has_ended: bool,
        events: &mut Vec<Timed>,
    ) {
        for &offset in self.processes.get(&process).into_iter().flat_map(|process| &process.access_tables) {
            let access_table = self.memory.get::<AccessTable>(offset + size_of::<Message>() as u64);
            let state = access_table.map(|access_table| access_table.state.load(Relaxed));
            self.is_damaged |= !matches!(state, Some(0 | access_layout::DISCARDED));
            let is_discarded = state == Some(access_layout::DISCARDED);
            events.push((self.latest_ns, Event::Accessed { message: offset, has_ended, is_discarded }));
        }
    }

    /// Reads what the processes that are left have counted so far. Until the end, only a round may
    /// take one for ended, and so have its memory reused.
    pub fn read_counts(&mut self, is_the_end: bool, events: &mut Vec<Timed>) {
        self.read_all_calls(events);
        if is_the_end {
            self.logs.end(&self.memory);
        }
        let has_ended = |process: &LiveProcess| is_the_end && (process.is_replaced || is_gone(process.pid));
        for (process, has_ended) in
            Vec::from_iter(self.processes.iter().map(|(&number, it)| (number, has_ended(it))))
        {
            self.offer_access_tables(process, has_ended, events);
        }
    }
}
