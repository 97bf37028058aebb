//! Reads what threads and processes have counted, and pauses and resets it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::{LiveProcess, LiveThread, RuntimeReader, heap_shard, is_intact};
use crate::access_layout::{self, AccessTable};
use crate::counts::arrays::Arrays;
use crate::counts::tables::{self, TableReader};
use crate::event::{Event, Timed};
use crate::ids::{ProcessNumber, TaskId};
use crate::layout::{self, Message, Thread};
use crate::mark_layout;
use crate::markers::Control;
use crate::runtime::message::Received;

impl RuntimeReader {
    /// Returns the thread's tables, unless they are damaged.
    pub(super) fn read_calls(
        &mut self,
        thread: &mut LiveThread,
        events: &mut Vec<Timed>,
    ) -> Option<Vec<(u64, u64)>> {
        let Received { process, task, body, .. } = thread.message;
        let record = self.memory.get::<Thread>(body);
        let is_intact = record.is_some_and(|record| is_intact(record, thread));
        let first_array = record.map_or(0, |record| record.counters.load(Acquire));
        let blocks = record.and_then(|record| tables::blocks(&self.memory, record));
        // After the tables' offsets were read, so that the view covers them.
        self.memory.follow_growth();
        let reader = if self.is_paused { &mut TableReader::default() } else { &mut self.tables };
        let (arcs, is_sound) =
            reader.read(&self.memory, blocks.as_deref().unwrap_or_default(), &mut thread.taken);
        if !arcs.is_empty() && !self.is_paused {
            events.push((self.latest_ns, Event::Counted { process, task, arcs }));
        }
        let are_arrays_sound = self.read_arrays(&mut thread.arrays, first_array, (process, task), events);
        let is_heap_sound = self.read_allocated(&thread.message, events).is_some();
        let blocks = blocks.filter(|_| is_intact && is_sound && are_arrays_sound && is_heap_sound);
        self.is_damaged |= blocks.is_none();
        blocks
    }

    /// Returns whether they made sense.
    fn read_arrays(
        &mut self,
        arrays: &mut Arrays,
        first: u64,
        (process, task): (ProcessNumber, TaskId),
        events: &mut Vec<Timed>,
    ) -> bool {
        let is_paused = self.is_paused || self.processes.get(&process).is_some_and(|it| it.has_paused_blocks);
        let Some(all) = arrays.read(&mut self.memory, first, self.array_bytes) else { return false };
        let read = all.into_iter().filter(|_| !is_paused);
        events.extend(read.map(|values| (self.latest_ns, Event::CountersRead { process, task, values })));
        true
    }

    /// `None` if it makes no sense.
    fn read_allocated(&mut self, thread: &Received, events: &mut Vec<Timed>) -> Option<()> {
        let (&Received { process, task, .. }, Some(shard)) = (thread, heap_shard(&self.memory, thread))
        else {
            return Some(());
        };
        let by_stack = self.processes.get_mut(&process)?.heap.allocated(&mut self.memory, shard)?;
        events.extend(
            (!by_stack.is_empty()).then_some((self.latest_ns, Event::Allocated { process, task, by_stack })),
        );
        Some(())
    }

    pub(super) fn read_held(&mut self, process: ProcessNumber, events: &mut Vec<Timed>) {
        let Some(live) = self.processes.get_mut(&process).filter(|it| it.heap.offset != 0) else { return };
        let Some(mut by_stack) = live.heap.held(&mut self.memory) else { return self.is_damaged = true };
        // `exec` frees all.
        for (_, held) in by_stack.iter_mut().filter(|_| live.is_replaced) {
            (held.live_bytes, held.live_blocks, held.still_mapped_bytes) = (0, 0, 0);
        }
        events.push((self.latest_ns, Event::Held { process, pid: live.pid, by_stack }));
    }

    pub(super) fn note_heap_size(&mut self, events: &mut Vec<Timed>) {
        let size = |LiveProcess { heap, threads, .. }: &mut LiveProcess| {
            heap.size(&self.memory, threads.values().filter_map(|it| heap_shard(&self.memory, &it.message)))
        };
        let largest = self.processes.values_mut().filter(|it| it.heap.offset != 0).filter_map(size).max();
        events.extend(largest.map(|bytes| (self.latest_ns, Event::HeapSize(bytes))));
    }

    pub(super) fn read_process(&mut self, number: ProcessNumber, events: &mut Vec<Timed>) {
        let Some(process) = self.processes.get_mut(&number) else { return };
        let (mut threads, mut arrays) =
            (std::mem::take(&mut process.threads), std::mem::take(&mut process.shared_arrays));
        let (first, pid) = (process.shared_counters, process.pid);
        threads.values_mut().for_each(|thread| drop(self.read_calls(thread, events)));
        self.is_damaged |= !self.read_arrays(&mut arrays, first, (number, TaskId { pid, tid: pid }), events);
        let process = self.process(number, pid);
        (process.threads, process.shared_arrays) = (threads, arrays);
    }

    /// Now and then, ever more seldom, so that most code has its lines before the program ends and the user waits.
    pub fn read_blocks_early(&mut self, now_ns: u64, events: &mut Vec<Timed>) {
        let (first_ns, next_ns) = &mut self.early_reads_ns;
        if self.memory.header().spare_counters.load(Relaxed) != 0
            && now_ns >= *next_ns
            && !self.records.is_empty()
        {
            *first_ns = now_ns.min(*first_ns);
            *next_ns = now_ns + (now_ns - *first_ns) / 4;
            self.read_all_calls(events);
        }
    }

    fn read_all_calls(&mut self, events: &mut Vec<Timed>) {
        Vec::from_iter(self.processes.keys().copied())
            .into_iter()
            .for_each(|process| self.read_process(process, events));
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
        let processes = self.processes.iter().map(|(&number, it)| (number, is_the_end && it.is_over()));
        for (process, has_ended) in Vec::from_iter(processes) {
            self.offer_access_tables(process, has_ended, events);
            self.read_held(process, events);
        }
    }

    /// The runtime sees to the caller's own accesses, and to those of processes that start later.
    fn control_accesses(&mut self, control: Control, caller: ProcessNumber) {
        let others = self.processes.iter_mut().filter(|(number, _)| **number != caller);
        for (_, process) in others.filter(|(_, it)| !it.access_tables.is_empty()) {
            match (control, process.is_over()) {
                (Control::Reset, true) => process.access_tables.clear(),
                (Control::Resume, _) | (Control::Pause, true) => {}
                (_, false) => {
                    self.memory.header().warnings.fetch_or(layout::WARNING_OTHERS_NOT_PAUSED, Relaxed);
                }
            }
        }
    }

    /// `None` if the message makes no sense.
    ///
    /// Counts carry no time. So the thread that calls waits while every table is read, and what the tables
    /// gain during a pause is read too, and thrown away.
    pub(super) fn control(&mut self, message: &Received, events: &mut Vec<Timed>) -> Option<Event> {
        let control = match u32::try_from(self.memory.get::<AtomicU64>(message.body)?.load(Relaxed)).ok()? {
            mark_layout::PAUSE => Control::Pause,
            mark_layout::RESUME => Control::Resume,
            mark_layout::RESET => Control::Reset,
            _ => return None,
        };
        self.control_accesses(control, message.process);
        self.read_all_calls(events);
        match control {
            Control::Pause => self.is_paused = true,
            Control::Resume => self.is_paused = false,
            Control::Reset => {
                self.tables = TableReader::default();
                self.processes.values_mut().for_each(|process| process.heap.reset(&self.memory));
            }
        }
        Some(Event::Control(control))
    }
}
