//! Reads the runtime's messages, watches its threads, and gives their blocks back.

mod account;
mod control;
mod header;
mod threads;

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::mpsc;

use nix::errno::Errno;
use rustc_hash::{FxHashMap, FxHashSet};
use tallyprof_launch::clock_ns;

use self::header::HeaderCheck;
use super::doorbell::Doorbell;
use super::files::ModuleFiles;
use super::logs::Logs;
use super::messages::{self, Envelope};
use super::pool::Pool;
use super::tables::{TableReader, Taken};
use crate::event::{Event, Pid, ProcessNumber, Tid, Timed};
use crate::layout::{self, Message};
use crate::mark_layout;
use crate::patch::planner::Request;
use crate::sys::presence::Presence;
use crate::sys::shared::{self, SharedMemory};
use crate::trace::Tracer;

struct LiveThread {
    envelope: Envelope,
    /// In its own namespace.
    own_tid: u32,
    taken: Taken,
}

struct Process {
    pid: Pid,
    /// By the offset of their records.
    threads: BTreeMap<u64, LiveThread>,
    /// The offsets of the messages that hold its counts of accesses.
    access_tables: Vec<u64>,
    /// By `exec`, which keeps the process ID.
    is_replaced: bool,
}

pub struct Inbox {
    memory: SharedMemory,
    presence: Presence,
    _doorbell: Doorbell,
    /// With the age up to which a thread is left to the timer.
    tracer: Option<(Tracer, u64)>,
    /// The offset of each live thread's latest record, and the top and size of its stack.
    records: FxHashMap<Tid, (u64, [u64; 2])>,
    header: HeaderCheck,
    planner: mpsc::Sender<Request>,
    processes: BTreeMap<ProcessNumber, Process>,
    tables: TableReader,
    thread_pool: Pool,
    message_pool: Pool,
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

fn is_gone(pid: Pid) -> bool {
    let pid = i32::try_from(pid).ok().filter(|&pid| pid > 0).map(nix::unistd::Pid::from_raw);
    pid.is_none_or(|pid| nix::sys::signal::kill(pid, None) == Err(Errno::ESRCH))
}

impl Inbox {
    /// The recorder's part of the header must be complete.
    pub fn new(
        memory: SharedMemory,
        planner: mpsc::Sender<Request>,
        tracer: Option<(Tracer, u64)>,
    ) -> io::Result<Inbox> {
        memory.header().inbox.store(layout::NO_MESSAGE, Relaxed);
        Ok(Inbox {
            presence: Presence::announce(&memory)?,
            _doorbell: Doorbell::new(&memory)?,
            tracer,
            records: FxHashMap::default(),
            header: HeaderCheck::new(memory.header()),
            memory,
            planner,
            processes: BTreeMap::new(),
            tables: TableReader::default(),
            thread_pool: Pool::default(),
            message_pool: Pool::default(),
            rounds: 0,
            threads_ended: 0,
            latest_ns: 0,
            logs: Logs::since(clock_ns()),
            is_paused: false,
            was_used: false,
            is_damaged: false,
        })
    }

    pub fn round(&mut self, files: &mut ModuleFiles, events: &mut Vec<Timed>) {
        self.is_damaged |= !self.header.holds_for(self.memory.header());
        self.rounds = self.rounds.wrapping_add(1);
        self.memory.header().rounds_begun.store(self.rounds, SeqCst);
        self.memory.header().unread_threads.store(0, Relaxed);
        // Deaths are noted first, so that everything the dead had posted is read in this round.
        let (ended, gone) = (self.ended_threads(), self.gone_processes());
        let noted_ns = clock_ns();
        for envelope in self.take_messages() {
            self.latest_ns = envelope.time_ns.min(clock_ns()).max(self.latest_ns);
            self.is_damaged |= self.read(envelope, files, events).is_none();
        }
        self.logs.read(&self.memory);
        self.tracer.iter().for_each(|(tracer, _)| tracer.take_samples(events));
        self.note_losses(events);
        self.latest_ns = self.latest_ns.max(noted_ns);
        for (process, record) in ended {
            self.end_thread(process, record, events);
        }
        for process in gone {
            if let Some(&Process { pid, .. }) =
                self.processes.get(&process).filter(|it| it.threads.is_empty())
            {
                self.offer_access_tables(process, true, events);
                events.push((self.latest_ns, Event::ProcessGone { process, pid }));
                self.processes.remove(&process);
            }
        }
        self.memory.header().rounds_done.store(self.rounds, Release);
        shared::wake_all(&self.memory.header().rounds_done);
    }

    /// A process without known threads may still have others, that have not called a hook yet.
    fn gone_processes(&self) -> Vec<ProcessNumber> {
        let is_over =
            |process: &Process| process.threads.is_empty() && (process.is_replaced || is_gone(process.pid));
        self.processes.iter().filter(|(_, process)| is_over(process)).map(|(&number, _)| number).collect()
    }

    /// Oldest first.
    fn take_messages(&mut self) -> Vec<Envelope> {
        let mut offset = self.memory.header().inbox.swap(layout::NO_MESSAGE, SeqCst);
        self.memory.follow_growth();
        let (mut envelopes, mut seen) = (Vec::new(), FxHashSet::default());
        while offset != layout::NO_MESSAGE {
            let Some(envelope) = Envelope::open(&self.memory, offset).filter(|_| seen.insert(offset)) else {
                self.is_damaged = true;
                break;
            };
            offset = envelope.next;
            envelopes.push(envelope);
        }
        envelopes.reverse();
        envelopes
    }

    /// `None` if the message makes no sense.
    fn read(&mut self, envelope: Envelope, files: &mut ModuleFiles, events: &mut Vec<Timed>) -> Option<()> {
        let Envelope { offset, process, task, block_bytes, .. } = envelope;
        let used = size_of::<Message>() as u64 + envelope.body_bytes;
        self.was_used = true;
        self.memory.header().unread_bytes.fetch_sub(block_bytes, Relaxed);
        let event = match envelope.kind {
            layout::MESSAGE_THREAD => {
                self.thread_pool.note(offset, block_bytes, used);
                return self.begin_thread(envelope, events);
            }
            layout::MESSAGE_MODULES => {
                let code = messages::code(&self.memory, &envelope, files)?;
                self.note_code(&envelope, code.iter().any(|loaded| loaded.is_unloaded), events);
                Event::Modules { process, pid: task.pid, code }
            }
            layout::MESSAGE_ACCESS_TABLE => {
                self.process(process, task.pid).access_tables.push(offset);
                return Some(());
            }
            layout::MESSAGE_QUERY => {
                return self.planner.send(messages::plan_request(&self.memory, &envelope, files)?).ok();
            }
            layout::MESSAGE_SAMPLE => {
                let traced = self.tracer.as_ref().zip(self.records.get(&task.tid));
                let is_traced = traced.is_some_and(|((tracer, _), &(record, _))| tracer.note_tick(record));
                let [top, _] = self.stack_of(task.tid).unwrap_or_default();
                Event::Sample(Box::new(messages::sample(&self.memory, &envelope, is_traced, top)?))
            }
            layout::MESSAGE_PAUSE => Event::Paused { pid: task.pid, paused: true },
            layout::MESSAGE_RESUME => Event::Paused { pid: task.pid, paused: false },
            mark_layout::MESSAGE_MARKS => {
                self.logs.begin(&self.memory, envelope);
                self.message_pool.note(offset, block_bytes, used);
                return Some(());
            }
            mark_layout::MESSAGE_CONTROL => self.control(&envelope, events)?,
            _ => return None,
        };
        events.push((self.latest_ns, event));
        self.message_pool.note(offset, block_bytes, used);
        self.memory.free(offset, block_bytes);
        Some(())
    }

    fn process(&mut self, number: ProcessNumber, pid: Pid) -> &mut Process {
        if !self.processes.contains_key(&number) {
            self.processes.values_mut().for_each(|earlier| earlier.is_replaced |= earlier.pid == pid);
        }
        let new = || Process { pid, threads: BTreeMap::new(), access_tables: Vec::new(), is_replaced: false };
        self.processes.entry(number).or_insert_with(new)
    }

    /// If code was unloaded, reads the calls so far, while its addresses still have their meaning.
    fn note_code(&mut self, envelope: &Envelope, lost_code: bool, events: &mut Vec<Timed>) {
        let process = self.process(envelope.process, envelope.task.pid);
        if lost_code {
            let mut threads = std::mem::take(&mut process.threads);
            threads.values_mut().for_each(|thread| drop(self.read_calls(thread, events)));
            self.process(envelope.process, envelope.task.pid).threads = threads;
        }
    }
}
