//! Reads the runtime's messages, watches its threads, and gives their blocks back.

mod account;
mod control;
mod round;
mod threads;

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;

use nix::errno::Errno;
use rustc_hash::FxHashMap;
use tallyprof_launch::clock_ns;

use crate::counts::tables::{CallsRead, TableReader};
use crate::ids::{Pid, ProcessNumber, Tid};
use crate::layout;
use crate::markers::logs::Logs;
use crate::queries::PendingQuery;
use crate::runtime::block_usage::BlockUsage;
use crate::runtime::header::HeaderCheck;
use crate::runtime::message::Received;
use crate::runtime::waker::Waker;
use crate::samples::tracer::Tracer;
use crate::sys::alive_flag::AliveFlag;
use crate::sys::shared::SharedMemory;

struct LiveThread {
    message: Received,
    /// In its own namespace.
    own_tid: u32,
    taken: CallsRead,
}

struct LiveProcess {
    pid: Pid,
    /// By the offset of their records.
    threads: BTreeMap<u64, LiveThread>,
    /// The offsets of the messages that hold its counts of accesses.
    access_tables: Vec<u64>,
    /// By `exec`, which keeps the process ID.
    is_replaced: bool,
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
            memory,
            queries,
            processes: BTreeMap::new(),
            tables: TableReader::default(),
            thread_blocks: BlockUsage::default(),
            message_blocks: BlockUsage::default(),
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
        let new =
            || LiveProcess { pid, threads: BTreeMap::new(), access_tables: Vec::new(), is_replaced: false };
        self.processes.entry(number).or_insert_with(new)
    }
}
