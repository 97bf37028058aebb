//! Reads the runtime's messages, watches its threads, and gives their blocks back.

mod control;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::mpsc;

use nix::errno::Errno;
use rustc_hash::FxHashSet;
use tallyprof_profile::Statistic;

use super::files::ModuleFiles;
use super::logs::{self, Logs};
use super::messages::{self, Envelope};
use super::mishaps::{DAMAGED, MISHAPS, STILL_RUNNING};
use super::pool::{Pool, Usage};
use super::tables::{self, TableReader, Taken};
use super::{Notes, now_ns};
use crate::event::{Event, Pid, ProcessNumber, Timed};
use crate::layout::{self, Message, Thread};
use crate::mark_layout;
use crate::patch::planner::Request;
use crate::sys::shared::{self, SharedMemory};

struct LiveThread {
    envelope: Envelope,
    taken: Taken,
}

struct Process {
    pid: Pid,
    code_starts: FxHashSet<u64>,
    /// By the offset of their records.
    threads: BTreeMap<u64, LiveThread>,
    /// The offsets of the messages that hold its counts of accesses.
    ledgers: Vec<u64>,
    /// By `exec`, which keeps the process ID.
    is_replaced: bool,
}

pub struct Inbox {
    memory: SharedMemory,
    planner: mpsc::Sender<Request>,
    processes: BTreeMap<ProcessNumber, Process>,
    tables: TableReader,
    thread_pool: Pool,
    message_pool: Pool,
    rounds: u32,
    /// No event is dated before an earlier one, so that sorting by time keeps their order.
    latest_ns: u64,
    pub logs: Logs,
    /// By the program's `tallyprof_pause`.
    is_paused: bool,
    was_used: bool,
    is_damaged: bool,
}

fn accessed(ledger_message: u64, has_ended: bool) -> Event {
    Event::Accessed { ledger_message, has_ended }
}

fn is_gone(pid: Pid) -> bool {
    let pid = i32::try_from(pid).ok().filter(|&pid| pid > 0).map(nix::unistd::Pid::from_raw);
    pid.is_none_or(|pid| nix::sys::signal::kill(pid, None) == Err(Errno::ESRCH))
}

impl Inbox {
    pub fn new(memory: SharedMemory, planner: mpsc::Sender<Request>) -> Inbox {
        Inbox {
            memory,
            planner,
            processes: BTreeMap::new(),
            tables: TableReader::default(),
            thread_pool: Pool::default(),
            message_pool: Pool::default(),
            rounds: 0,
            latest_ns: 0,
            logs: Logs::default(),
            is_paused: false,
            was_used: false,
            is_damaged: false,
        }
    }

    pub fn round(&mut self, files: &mut ModuleFiles, events: &mut Vec<Timed>) {
        self.rounds = self.rounds.wrapping_add(1);
        self.memory.header().rounds_begun.store(self.rounds, SeqCst);
        self.memory.header().unread_threads.store(0, Relaxed);
        // Deaths are noted first, so that everything the dead had posted is read in this round.
        let (ended, gone) = (self.ended_threads(), self.gone_processes());
        let noted_ns = now_ns();
        for envelope in self.take_messages() {
            self.latest_ns = envelope.time_ns.min(now_ns()).max(self.latest_ns);
            self.is_damaged |= self.read(envelope, files, events).is_none();
        }
        self.logs.read(&self.memory);
        self.latest_ns = self.latest_ns.max(noted_ns);
        for (process, record) in ended {
            self.end_thread(process, record, events);
        }
        for process in gone {
            if let Some(Process { pid, ledgers, .. }) =
                self.processes.get(&process).filter(|it| it.threads.is_empty())
            {
                events.extend(ledgers.iter().map(|&it| (self.latest_ns, accessed(it, true))));
                events.push((self.latest_ns, Event::ProcessGone { process, pid: *pid }));
                self.processes.remove(&process);
            }
        }
        self.memory.header().rounds_done.store(self.rounds, Release);
        shared::wake_all(&self.memory.header().rounds_done);
    }

    fn has_ended(&self, thread: &LiveThread) -> bool {
        let Some(record) = self.memory.get::<Thread>(thread.envelope.body) else { return true };
        let is_watched = record.robust_next.load(Relaxed) != 0;
        record.life.load(Acquire) & layout::OWNER_DIED != 0
            || (!is_watched && is_gone(thread.envelope.task.pid))
    }

    fn threads(&self) -> impl Iterator<Item = &LiveThread> {
        self.processes.values().flat_map(|process| process.threads.values())
    }

    fn ended_threads(&self) -> Vec<(ProcessNumber, u64)> {
        let ended = self.threads().filter(|thread| self.has_ended(thread));
        ended.map(|thread| (thread.envelope.process, thread.envelope.offset)).collect()
    }

    /// A process without known threads may still have others, that have not called a hook yet.
    fn gone_processes(&self) -> Vec<ProcessNumber> {
        let is_over =
            |process: &Process| process.threads.is_empty() && (process.is_replaced || is_gone(process.pid));
        self.processes.iter().filter(|(_, process)| is_over(process)).map(|(&number, _)| number).collect()
    }

    /// Oldest first.
    fn take_messages(&mut self) -> Vec<Envelope> {
        let mut offset = self.memory.header().inbox.swap(0, SeqCst);
        self.memory.follow_growth();
        let (mut envelopes, mut seen) = (Vec::new(), FxHashSet::default());
        while offset != 0 {
            let Some(envelope) = Envelope::at(&self.memory, offset).filter(|_| seen.insert(offset)) else {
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
                let name = messages::name(&self.memory.get::<Thread>(envelope.body)?.name);
                let thread = LiveThread { envelope, taken: Taken::default() };
                self.process(process, task.pid).threads.insert(offset, thread);
                self.thread_pool.note(offset, block_bytes, used);
                events.push((self.latest_ns, Event::ThreadBegan { task, name }));
                return Some(());
            }
            layout::MESSAGE_MODULES => {
                let code = messages::code(&self.memory, &envelope, files)?;
                self.note_code(&envelope, code.iter().map(|loaded| loaded.mapping.start).collect(), events);
                Event::Modules { process, pid: task.pid, code }
            }
            layout::MESSAGE_LEDGER => {
                self.process(process, task.pid).ledgers.push(offset);
                return Some(());
            }
            layout::MESSAGE_PLAN_REQUEST => {
                return self.planner.send(messages::plan_request(&self.memory, &envelope, files)?).ok();
            }
            layout::MESSAGE_SAMPLE => Event::Sample(Box::new(messages::sample(&self.memory, &envelope)?)),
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
        self.free(offset, block_bytes);
        Some(())
    }

    fn process(&mut self, number: ProcessNumber, pid: Pid) -> &mut Process {
        if !self.processes.contains_key(&number) {
            self.processes.values_mut().for_each(|earlier| earlier.is_replaced |= earlier.pid == pid);
        }
        let new = || Process {
            pid,
            code_starts: FxHashSet::default(),
            threads: BTreeMap::new(),
            ledgers: Vec::new(),
            is_replaced: false,
        };
        self.processes.entry(number).or_insert_with(new)
    }

    /// If code was unloaded, reads the calls so far, while its addresses still have their meaning.
    fn note_code(&mut self, envelope: &Envelope, code_starts: FxHashSet<u64>, events: &mut Vec<Timed>) {
        let process = self.process(envelope.process, envelope.task.pid);
        let lost_code = !process.code_starts.is_subset(&code_starts);
        process.code_starts = code_starts;
        if lost_code {
            let mut threads = std::mem::take(&mut process.threads);
            threads.values_mut().for_each(|thread| self.read_calls(thread, events));
            self.process(envelope.process, envelope.task.pid).threads = threads;
        }
    }

    fn read_calls(&mut self, thread: &mut LiveThread, events: &mut Vec<Timed>) {
        let Envelope { process, task, body, .. } = thread.envelope;
        let blocks: Vec<_> = self.memory.get(body).map(tables::blocks).into_iter().flatten().collect();
        // After the tables' offsets were read, so that the view covers them.
        self.memory.follow_growth();
        let reader = if self.is_paused { &mut TableReader::default() } else { &mut self.tables };
        match reader.read(&self.memory, &blocks, &mut thread.taken) {
            Some(arcs) if arcs.is_empty() || self.is_paused => {}
            Some(arcs) => events.push((self.latest_ns, Event::Counted { process, task, arcs })),
            None => self.is_damaged = true,
        }
    }

    fn end_thread(&mut self, process: ProcessNumber, record: u64, events: &mut Vec<Timed>) {
        let thread = self.processes.get_mut(&process).and_then(|process| process.threads.remove(&record));
        let Some(mut thread) = thread else { return };
        self.read_calls(&mut thread, events);
        self.logs.end_thread(&self.memory, &thread.envelope, self.latest_ns);
        events.push((self.latest_ns, Event::ThreadEnded(thread.envelope.task)));
        for (table, bytes) in self.memory.get(thread.envelope.body).map(tables::blocks).into_iter().flatten()
        {
            self.free(table, bytes);
        }
        self.free(record, thread.envelope.block_bytes);
    }

    fn free(&self, offset: u64, bytes: u64) {
        self.memory.free(offset, bytes);
    }

    /// Tells processes that outlive the command to stop recording, and not to wait for us.
    pub fn close(&self) {
        self.memory.header().closed.store(1, SeqCst);
    }

    /// Nothing is ever written between the header and the first block.
    fn has_stray_writes(&self) -> bool {
        let start = size_of::<layout::Header>() as u64;
        self.memory
            .copy(start, layout::HEADER_BYTES - start)
            .is_none_or(|gap| gap.iter().any(|&byte| byte != 0))
    }

    /// Reads the threads that are left. Returns the memory that messages took.
    pub fn finish(&mut self, events: &mut Vec<Timed>, notes: &mut Notes) -> Usage {
        if self.threads().any(|thread| !self.has_ended(thread)) {
            notes.warnings.push(STILL_RUNNING);
        }
        for Process { pid, ledgers, is_replaced, .. } in self.processes.values() {
            events.extend(
                ledgers.iter().map(|&it| (self.latest_ns, accessed(it, *is_replaced || is_gone(*pid)))),
            );
        }
        for mut thread in
            std::mem::take(&mut self.processes).into_values().flat_map(|it| it.threads.into_values())
        {
            self.read_calls(&mut thread, events);
        }
        let header = self.memory.header();
        let mishaps = header.mishaps.load(Relaxed);
        notes.warnings.extend(MISHAPS.iter().filter(|(bit, _)| mishaps & bit != 0).map(|&(_, text)| text));
        notes.warnings.extend(logs::MISHAPS.iter().filter(|(bit, _)| mishaps & bit != 0).map(|it| it.1));
        self.is_damaged |= self.logs.is_damaged;
        notes.marks = self.was_used.then(Default::default);
        notes.warnings.extend((self.is_damaged || self.has_stray_writes()).then_some(DAMAGED));
        if self.was_used {
            notes.account.extend([
                (Statistic::RuntimeVersion, layout::VERSION),
                (Statistic::Reentries, header.reentries.load(Relaxed)),
                (Statistic::Overflows, header.overflows.load(Relaxed)),
                (Statistic::SamplesLost, header.samples_lost.load(Relaxed)),
            ]);
            notes.account.extend(self.tables.as_account());
            let threads = self.thread_pool.usage();
            notes
                .account
                .extend(threads.as_account(Statistic::ThreadTableBytes, Statistic::ThreadTableUnusedBytes));
        }
        self.message_pool.usage()
    }
}
