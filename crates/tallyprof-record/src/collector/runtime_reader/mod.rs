//! Reads the runtime's messages, watches its threads, and gives their blocks back.

mod counts;
mod losses;
mod threads;

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::mpsc;

use nix::errno::Errno;
use rustc_hash::{FxHashMap, FxHashSet};
use tallyprof_launch::clock_ns;

use crate::counts::arrays::Arrays;
use crate::counts::tables::{CallsRead, TableReader};
use crate::event::{Event, Timed};
use crate::heap::HeapReader;
use crate::ids::{Pid, ProcessNumber, Tid};
use crate::layout::{self, Message, OWNER_DIED, Thread};
use crate::markers::logs::Logs;
use crate::modules::files::ModuleFiles;
use crate::modules::loaded;
use crate::queries::PendingQuery;
use crate::runtime::block_usage::BlockUsage;
use crate::runtime::header::HeaderCheck;
use crate::runtime::message::Received;
use crate::runtime::waker::Waker;
use crate::samples::timer;
use crate::samples::tracer::Tracer;
use crate::sys::alive_flag::AliveFlag;
use crate::sys::shared::{self, SharedMemory};
use crate::{mark_layout, queries};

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
        && [0, layout::ROBUST_FUTEX_OFFSET as u64].contains(&record.own_list[1].load(Relaxed))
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
                let is_traced =
                    traced.is_some_and(|(tracer, &(record, _))| tracer.note_tick(record, self.latest_ns));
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

    pub fn stop_tracing(&mut self) {
        self.tracer.iter_mut().for_each(Tracer::stop);
    }

    /// Tells processes that outlive the recording to stop, and not to wait for us.
    pub fn close(&mut self) {
        self.stop_tracing();
        self.is_damaged |= !self.header.holds_for(self.memory.header());
        self.header.expect_recorder_gone();
        self.alive_flag.clear();
    }
}
