//! Reads the runtime's messages, watches its threads, and gives their blocks back.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::mpsc;

use nix::errno::Errno;
use rustc_hash::{FxHashMap, FxHashSet};
use tallyprof_launch::clock_ns;
use tallyprof_profile::Statistic;

use crate::access_layout::{self, AccessTable};
use crate::counts::arrays::Arrays;
use crate::counts::tables::{self, CallsRead, TableReader};
use crate::event::{Event, Timed};
use crate::heap::HeapReader;
use crate::ids::{Pid, ProcessNumber, TaskId, Tid};
use crate::layout::{self, Message, OWNER_DIED, Thread};
use crate::markers::logs::Logs;
use crate::markers::{Control, MarkerResults};
use crate::modules::files::ModuleFiles;
use crate::modules::loaded;
use crate::period::Notes;
use crate::queries::PendingQuery;
use crate::runtime::block_usage::{BlockUsage, MemoryUse};
use crate::runtime::header::{self, HeaderCheck};
use crate::runtime::message::{Received, thread_name};
use crate::runtime::waker::Waker;
use crate::runtime::warnings::{DAMAGED, LASTING, NOT_TRACED, OF_MARKERS, PROGRAM_MISSED, STILL_RUNNING};
use crate::samples::timer;
use crate::samples::tracer::{ThreadInfo, Tracer};
use crate::samples::weights::MANY_ENDED;
use crate::sys::alive_flag::AliveFlag;
use crate::sys::shared::{self, SharedMemory};
use crate::{mark_layout, queries};

const LOSE_BLOCKS: u64 = layout::WARNING_BARE_THREAD
    | layout::WARNING_NO_MEMORY
    | layout::WARNING_PATCHES_UNDONE
    | layout::WARNING_GS_TAKEN_WITHIN;
const LOSE_CALLS: u64 = LOSE_BLOCKS | layout::WARNING_FS_TAKEN;

const LOSE_HEAP: u64 = layout::WARNING_HEAP_LOST
    | layout::WARNING_NO_MEMORY
    | layout::WARNING_BARE_THREAD
    | layout::WARNING_FS_TAKEN;

struct LiveThread {
    message: Received,
    /// In its own namespace.
    own_tid: u32,
    taken: CallsRead,
    arrays: Arrays,
}

#[derive(Default)]
struct LiveProcess {
    pid: Pid,
    /// By the offset of their records.
    threads: BTreeMap<u64, LiveThread>,
    /// The offsets of the messages that hold its counts of accesses.
    access_tables: Vec<u64>,
    /// By `exec`, which keeps the process ID.
    is_replaced: bool,
    /// By `moncontrol`, which closes the gate to calls but not to basic blocks.
    has_paused_blocks: bool,
    /// The offset of the array that all its threads count in, or 0.
    shared_counters: u64,
    shared_arrays: Arrays,
    heap: HeapReader,
}

impl LiveProcess {
    fn is_over(&self) -> bool {
        self.is_replaced || is_gone(self.pid)
    }
}

pub struct RuntimeReader {
    memory: SharedMemory,
    alive_flag: AliveFlag,
    _waker: Waker,
    tracer: Option<Tracer>,
    /// The offset of each live thread's latest record, and the top and size of its stack.
    records: FxHashMap<Tid, (u64, [u64; 2])>,
    header: HeaderCheck,
    queries: mpsc::Sender<PendingQuery>,
    processes: BTreeMap<ProcessNumber, LiveProcess>,
    tables: TableReader,
    array_bytes: u64,
    /// When the first was, and when the next is due.
    early_reads_ns: (u64, u64),
    thread_blocks: BlockUsage,
    message_blocks: BlockUsage,
    rounds: u32,
    threads_ended: u64,
    /// No event is dated before an earlier one, so that sorting by time keeps their order.
    latest_ns: u64,
    pub logs: Logs,
    /// By the program's `tallyprof_pause`.
    is_paused: bool,
    was_used: bool,
    is_damaged: bool,
}

/// Whether the words that only the runtime and the kernel write are as those leave them.
fn is_intact(record: &Thread, thread: &LiveThread) -> bool {
    [thread.own_tid, OWNER_DIED].contains(&record.life.load(Relaxed))
        && record.own_tid.load(Relaxed) == thread.own_tid
        && record.unused.iter().all(|word| word.load(Relaxed) == 0)
}

/// Of the thread in this message, if it has one.
fn heap_shard(memory: &SharedMemory, message: &Received) -> Option<u64> {
    Some(memory.get::<Thread>(message.body)?.heap_shard.load(Acquire)).filter(|&shard| shard != 0)
}

fn is_gone(pid: Pid) -> bool {
    let pid = i32::try_from(pid).ok().filter(|&pid| pid > 0).map(nix::unistd::Pid::from_raw);
    pid.is_none_or(|pid| nix::sys::signal::kill(pid, None) == Err(Errno::ESRCH))
}

impl RuntimeReader {
    /// The recorder's part of the header must be complete.
    pub fn new(
        memory: SharedMemory,
        queries: mpsc::Sender<PendingQuery>,
        tracer: Option<Tracer>,
    ) -> io::Result<RuntimeReader> {
        memory.header().messages.store(layout::NO_MESSAGE, Relaxed);
        Ok(RuntimeReader {
            alive_flag: AliveFlag::set(&memory)?,
            _waker: Waker::new(&memory)?,
            tracer,
            records: FxHashMap::default(),
            header: HeaderCheck::new(memory.header()),
            array_bytes: memory.header().counter_bytes.load(Relaxed),
            memory,
            queries,
            processes: BTreeMap::new(),
            tables: TableReader::default(),
            thread_blocks: BlockUsage::default(),
            message_blocks: BlockUsage::default(),
            early_reads_ns: (u64::MAX, 0),
            rounds: 0,
            threads_ended: 0,
            latest_ns: 0,
            logs: Logs::since(clock_ns()),
            is_paused: false,
            was_used: false,
            is_damaged: false,
        })
    }

    fn process(&mut self, number: ProcessNumber, pid: Pid) -> &mut LiveProcess {
        if !self.processes.contains_key(&number) {
            self.processes.values_mut().for_each(|earlier| earlier.is_replaced |= earlier.pid == pid);
        }
        self.processes.entry(number).or_insert_with(|| LiveProcess { pid, ..LiveProcess::default() })
    }

    pub fn round(&mut self, files: &mut ModuleFiles, events: &mut Vec<Timed>) {
        self.is_damaged |= !self.header.holds_for(self.memory.header());
        self.rounds = self.rounds.wrapping_add(1);
        self.memory.header().rounds_begun.store(self.rounds, SeqCst);
        self.memory.header().unread_threads.store(0, Relaxed);
        // Deaths are noted first, so that everything the dead had posted is read in this round.
        let (ended, gone) = (self.ended_threads(), self.gone_processes());
        let noted_ns = clock_ns();
        for message in self.take_messages() {
            self.latest_ns = message.time_ns.min(clock_ns()).max(self.latest_ns);
            self.is_damaged |= self.read(message, files, events).is_none();
        }
        self.logs.read(&self.memory);
        self.tracer.iter().for_each(|tracer| tracer.take_samples(events));
        self.note_losses(events);
        self.latest_ns = self.latest_ns.max(noted_ns);
        self.note_heap_size(events);
        for (process, record) in ended {
            self.end_thread(process, record, events);
        }
        for process in gone {
            let threadless = self.processes.get(&process).filter(|it| it.threads.is_empty());
            if let Some(&LiveProcess { pid, .. }) = threadless {
                self.read_process(process, events);
                self.offer_access_tables(process, true, events);
                self.read_held(process, events);
                events.push((self.latest_ns, Event::ProcessGone { process, pid }));
                self.processes.remove(&process).into_iter().for_each(|it| {
                    it.shared_arrays.free(&self.memory, self.array_bytes);
                    // Damaged links may lead to blocks that are in use.
                    self.is_damaged = self.is_damaged || it.heap.free(&self.memory).is_none();
                });
            }
        }
        self.memory.header().rounds_done.store(self.rounds, Release);
        shared::wake_all(&self.memory.header().rounds_done);
    }

    /// A process without known threads may still have others, that have not called a hook yet.
    fn gone_processes(&self) -> Vec<ProcessNumber> {
        let gone = self.processes.iter().filter(|(_, it)| it.threads.is_empty() && it.is_over());
        gone.map(|(&number, _)| number).collect()
    }

    /// Oldest first.
    fn take_messages(&mut self) -> Vec<Received> {
        let mut offset = self.memory.header().messages.swap(layout::NO_MESSAGE, SeqCst);
        self.memory.follow_growth();
        let (mut messages, mut seen) = (Vec::new(), FxHashSet::default());
        while offset != layout::NO_MESSAGE {
            let Some(message) = Received::open(&self.memory, offset).filter(|_| seen.insert(offset)) else {
                self.is_damaged = true;
                break;
            };
            offset = message.next;
            messages.push(message);
        }
        messages.reverse();
        messages
    }

    /// `None` if the message makes no sense.
    fn read(&mut self, message: Received, files: &mut ModuleFiles, events: &mut Vec<Timed>) -> Option<()> {
        let Received { offset, process, task, block_bytes, .. } = message;
        let used = size_of::<Message>() as u64 + message.body_bytes;
        self.was_used = true;
        self.memory.header().unread_bytes.fetch_sub(block_bytes, Relaxed);
        let event = match message.kind {
            layout::MESSAGE_THREAD => {
                self.thread_blocks.note(offset, block_bytes, used);
                return self.begin_thread(message, events);
            }
            layout::MESSAGE_MODULES => {
                let code = loaded::read_list(&self.memory, &message, files)?;
                self.note_code(&message, code.iter().any(|loaded| loaded.is_unloaded), events);
                Event::Modules { process, pid: task.pid, code }
            }
            layout::MESSAGE_ACCESS_TABLE => {
                self.process(process, task.pid).access_tables.push(offset);
                return Some(());
            }
            layout::MESSAGE_HEAP => {
                self.process(process, task.pid).heap.offset = message.body;
                return Some(());
            }
            layout::MESSAGE_MAPPING => {
                self.process(process, task.pid);
                self.processes.get_mut(&process)?.heap.change_mappings(self.memory.get(message.body)?)?;
                self.memory.free(offset, block_bytes);
                return Some(());
            }
            layout::MESSAGE_QUERY => {
                return self.queries.send(queries::read(&self.memory, &message, files)?).ok();
            }
            layout::MESSAGE_SAMPLE => {
                let traced = self.tracer.as_ref().zip(self.records.get(&task.tid));
                let is_traced = traced.is_some_and(|(tracer, &(record, _))| tracer.note_tick(record));
                let [top, _] = self.stack_of(task.tid).unwrap_or_default();
                Event::Sample(Box::new(timer::read_sample(&self.memory, &message, is_traced, top)?))
            }
            layout::MESSAGE_SHARED_COUNTERS => {
                let array = self.memory.get::<AtomicU64>(message.body)?.load(Relaxed);
                self.process(process, task.pid).shared_counters = array;
                self.memory.free(offset, block_bytes);
                return Some(());
            }
            layout::MESSAGE_PAUSE | layout::MESSAGE_RESUME => {
                let paused = message.kind == layout::MESSAGE_PAUSE;
                if self.memory.header().spare_counters.load(Relaxed) != 0 {
                    self.read_process(process, events);
                    self.process(process, task.pid).has_paused_blocks = paused;
                }
                Event::Paused { pid: task.pid, paused }
            }
            mark_layout::MESSAGE_MARKS => {
                self.logs.begin(&self.memory, message);
                self.message_blocks.note(offset, block_bytes, used);
                return Some(());
            }
            mark_layout::MESSAGE_CONTROL => self.control(&message, events)?,
            _ => return None,
        };
        events.push((self.latest_ns, event));
        self.message_blocks.note(offset, block_bytes, used);
        self.memory.free(offset, block_bytes);
        Some(())
    }

    /// If code was unloaded, reads the calls so far, while its addresses still have their meaning.
    fn note_code(&mut self, message: &Received, lost_code: bool, events: &mut Vec<Timed>) {
        self.process(message.process, message.task.pid);
        if lost_code {
            self.read_process(message.process, events);
        }
    }

    fn begin_thread(&mut self, message: Received, events: &mut Vec<Timed>) -> Option<()> {
        let Received { offset, process, task, .. } = message;
        let record = self.memory.get::<Thread>(message.body)?;
        let (name, has_timer) = (thread_name(&record.name), record.has_timer.load(Relaxed) != 0);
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

    pub fn stop_tracing(&mut self) {
        self.tracer.iter_mut().for_each(Tracer::stop);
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

    fn ended_threads(&self) -> Vec<(ProcessNumber, u64)> {
        let ended = self.threads().filter(|thread| self.has_ended(thread));
        ended.map(|thread| (thread.message.process, thread.message.offset)).collect()
    }

    /// Returns the thread's tables, unless they are damaged.
    fn read_calls(&mut self, thread: &mut LiveThread, events: &mut Vec<Timed>) -> Option<Vec<(u64, u64)>> {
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

    fn read_held(&mut self, process: ProcessNumber, events: &mut Vec<Timed>) {
        let Some(live) = self.processes.get_mut(&process).filter(|it| it.heap.offset != 0) else { return };
        let Some(mut by_stack) = live.heap.held(&mut self.memory) else { return self.is_damaged = true };
        // `exec` frees all.
        for (_, held) in by_stack.iter_mut().filter(|_| live.is_replaced) {
            (held.live_bytes, held.live_blocks, held.still_mapped_bytes) = (0, 0, 0);
        }
        events.push((self.latest_ns, Event::Held { process, pid: live.pid, by_stack }));
    }

    fn note_heap_size(&mut self, events: &mut Vec<Timed>) {
        let size = |LiveProcess { heap, threads, .. }: &mut LiveProcess| {
            heap.size(&self.memory, threads.values().filter_map(|it| heap_shard(&self.memory, &it.message)))
        };
        let largest = self.processes.values_mut().filter(|it| it.heap.offset != 0).filter_map(size).max();
        events.extend(largest.map(|bytes| (self.latest_ns, Event::HeapSize(bytes))));
    }

    fn read_process(&mut self, number: ProcessNumber, events: &mut Vec<Timed>) {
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

    fn end_thread(&mut self, process: ProcessNumber, record: u64, events: &mut Vec<Timed>) {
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

    /// Whether an access table is discarded is read here, in step with the resets: the analyser may come to it much later.
    fn offer_access_tables(&mut self, process: ProcessNumber, has_ended: bool, events: &mut Vec<Timed>) {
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
    fn control(&mut self, message: &Received, events: &mut Vec<Timed>) -> Option<Event> {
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

    /// Tells processes that outlive the recording to stop, and not to wait for us.
    pub fn close(&mut self) {
        self.stop_tracing();
        self.is_damaged |= !self.header.holds_for(self.memory.header());
        self.header.expect_recorder_gone();
        self.alive_flag.clear();
    }

    /// Tells the analyser which counts it cannot trust.
    fn note_losses(&self, events: &mut Vec<Timed>) {
        let header = self.memory.header();
        let has_lost_calls =
            header.overflows.load(Relaxed) != 0 || header.warnings.load(Relaxed) & LOSE_CALLS != 0;
        events.extend(has_lost_calls.then_some((self.latest_ns, Event::CallsLost)));
        let has_lost_blocks = header.warnings.load(Relaxed) & LOSE_BLOCKS != 0;
        events.extend(has_lost_blocks.then_some((self.latest_ns, Event::BlocksLost)));
        let has_lost_heap = header.warnings.load(Relaxed) & LOSE_HEAP != 0;
        events.extend(has_lost_heap.then_some((self.latest_ns, Event::HeapLost)));
        let has_missed = header.programs_missed.load(Relaxed) != 0;
        events.extend(has_missed.then_some((self.latest_ns, Event::ProgramMissed)));
    }

    pub fn note_survivors(&self, notes: &mut Notes) {
        if self.threads().any(|thread| !self.has_ended(thread) && !is_gone(thread.message.task.pid)) {
            notes.warnings.push(STILL_RUNNING);
        }
    }

    /// Adds all since the last time. Returns the memory that messages took.
    pub fn take_notes(&mut self, marks: MarkerResults, notes: &mut Notes) -> MemoryUse {
        let header = self.memory.header();
        // Those of markers pass. The others spoil all that follows too.
        let passing = OF_MARKERS.iter().fold(0, |bits, (bit, _)| bits | bit);
        let bits = header.warnings.fetch_and(!passing, Relaxed);
        let happened = LASTING.iter().chain(OF_MARKERS).filter(|(bit, _)| bits & bit != 0);
        notes.warnings.extend(happened.map(|&(_, text)| text));
        notes.warnings.extend((header.programs_missed.load(Relaxed) != 0).then_some(PROGRAM_MISSED));
        notes.warnings.extend(self.tracer.as_ref().is_some_and(|it| it.was_denied()).then_some(NOT_TRACED));
        let losses = [
            (Statistic::ProgramsMissed, &header.programs_missed),
            (Statistic::Reentries, &header.reentries),
            (Statistic::Overflows, &header.overflows),
            (Statistic::SamplesLost, &header.samples_lost),
        ]
        .map(|(statistic, count)| (statistic, count.swap(0, Relaxed)));
        self.is_damaged |= self.logs.is_damaged
            || header::has_stray_writes(&self.memory)
            || losses.iter().any(|&(_, count)| count > self.memory.most_by_all_threads());
        notes.warnings.extend(self.is_damaged.then_some(DAMAGED));
        if self.was_used {
            notes.marks = Some(marks);
            notes.account.push((Statistic::RuntimeVersion, layout::VERSION));
            notes.account.extend(losses);
            notes.account.extend(std::mem::take(&mut self.tables).as_account());
            let (all, unused) = (Statistic::ThreadTableBytes, Statistic::ThreadTableUnusedBytes);
            notes.account.extend(self.thread_blocks.usage().as_account(all, unused));
        }
        self.message_blocks.usage()
    }
}
