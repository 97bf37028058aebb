//! What the collector tells the analyser, in the order in which it happened.

use std::sync::Arc;

use tallyprof_symbols::Registers;

use crate::collect::files::ModuleFile;

pub type Pid = u32;
pub type Tid = u32;

/// The runtime's number for an address space: every `exec` and `fork` makes a new one.
pub type ProcessNumber = u64;

/// Whose account of the loaded code applies. The two are kept apart because perf may lose records,
/// and exact counts must not depend on them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SpaceId {
    Perf(Pid),
    Runtime(ProcessNumber),
}

#[derive(Clone, Copy, Debug)]
pub struct Task {
    pub pid: Pid,
    pub tid: Tid,
}

/// Executable memory. Without a file it is generated code.
#[derive(Clone)]
pub struct Mapping {
    pub start: u64,
    pub end: u64,
    pub file_offset: u64,
    pub file: Option<Arc<ModuleFile>>,
}

/// Code as the runtime lists it.
pub struct Loaded {
    pub mapping: Mapping,
    pub bias: u64,
    /// Where the module's trampolines start, if it was patched.
    pub trampolines: Option<u64>,
    /// Its loading was cut short by a fork, so it cannot run here.
    pub is_unfinished: bool,
}

pub struct Sample {
    pub space: SpaceId,
    pub task: Task,
    pub weight_ns: u64,
    pub in_kernel: bool,
    /// Of the user code. Perf may have none.
    pub registers: Option<Registers>,
    /// From the stack pointer up.
    pub stack: Vec<u8>,
    pub thread_name: Option<String>,
    /// The phases and cycles that the thread was in. The collector fills them in last.
    pub phases: Vec<Arc<str>>,
}

pub struct CountedArc {
    pub caller: u64,
    pub callee: u64,
    pub calls: u64,
}

pub enum Event {
    Sample(Box<Sample>),

    // From perf.
    Forked { child: Task, parent: Task },
    Named { task: Task, name: String, by_exec: bool },
    Mapped { pid: Pid, mapping: Mapping },
    Exited(Task),

    // From the runtime.
    Modules { process: ProcessNumber, pid: Pid, code: Vec<Loaded> },
    ProcessGone { process: ProcessNumber, pid: Pid },
    ThreadBegan { task: Task, name: String },
    Counted { process: ProcessNumber, task: Task, arcs: Vec<CountedArc> },
    ThreadEnded(Task),
    Accessed { message: u64, has_ended: bool, is_void: bool },
    Paused { pid: Pid, paused: bool },
    Control(crate::marks::Control),

    // From the clock.
    PeriodEnded(Box<crate::periods::Cut>),
}

/// An event and its time on `CLOCK_MONOTONIC`.
pub type Timed = (u64, Event);

impl Event {
    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        size_of::<Event>()
            + match self {
                Event::Sample(sample) => size_of::<Sample>() + sample.stack.len(),
                Event::Modules { code, .. } => size_of_val(code.as_slice()),
                Event::Counted { arcs, .. } => size_of_val(arcs.as_slice()),
                Event::PeriodEnded(_) => 64 << 10,
                _ => 0,
            }
    }
}

/// The part of a fixed-size field before its first NUL.
pub fn until_nul(field: &[u8]) -> &[u8] {
    field.split(|&byte| byte == 0).next().unwrap_or_default()
}
