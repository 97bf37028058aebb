//! What the collector tells the analyser, in the order in which it happened.

use std::sync::Arc;

pub use tallyprof_launch::procfs::{Pid, Tid};
use tallyprof_symbols::Registers;

use crate::collect::files::ModuleFile;
use crate::collect::outer_stack::OuterStack;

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

pub type Mapping = tallyprof_symbolize::Mapping<Arc<ModuleFile>>;

/// Code as the runtime lists it.
pub struct Loaded {
    pub mapping: Mapping,
    pub bias: u64,
    /// Where the module's trampolines start, if it was patched.
    pub trampolines: Option<u64>,
    /// Its loading was cut short by a fork, so it cannot run here.
    pub is_unfinished: bool,
    pub is_unloaded: bool,
}

#[derive(Clone, Copy)]
pub enum Source {
    Perf,
    /// With the age as below, and whether the moment was the tracer's choice and not the scheduler's.
    Tracer {
        age_ns: u64,
        is_fair: bool,
    },
    /// With the thread's exact time since its timer started, or 0, and whether the tracer samples it too.
    Timer {
        age_ns: u64,
        is_traced: bool,
    },
}

pub struct Sample {
    pub space: SpaceId,
    pub task: Task,
    pub source: Source,
    pub time_ns: u64,
    /// As its sampler has it.
    pub weight_ns: u64,
    pub in_kernel: bool,
    /// Of the user code. Perf may have none.
    pub registers: Option<Registers>,
    /// From the stack pointer up.
    pub stack: Vec<u8>,
    pub outer_stack: Option<Arc<OuterStack>>,
    pub thread_name: Option<String>,
    /// The phases and cycles that the thread was in. The collector fills them in last.
    pub phases: Vec<Arc<str>>,
}

impl Sample {
    /// As in the middle of `exec` and `exit`, where only perf samples.
    pub fn has_lost_its_stack(&self) -> bool {
        matches!(self.source, Source::Perf) && self.in_kernel && self.stack.is_empty()
    }
}

pub struct CountedArc {
    pub caller: u64,
    pub callee: u64,
    pub calls: u64,
}

pub enum Event {
    Sample(Box<Sample>),

    // From perf.
    Forked { child: Task, parent: Task, time_ns: u64 },
    Named { task: Task, name: String, by_exec: bool },
    Mapped { pid: Pid, mapping: Mapping },
    Exited(Task),

    // From the runtime.
    Modules { process: ProcessNumber, pid: Pid, code: Vec<Loaded> },
    ProcessGone { process: ProcessNumber, pid: Pid },
    ThreadBegan { task: Task, name: String, has_timer: bool },
    Counted { process: ProcessNumber, task: Task, arcs: Vec<CountedArc> },
    ThreadEnded { task: Task, age_ns: Option<u64> },
    ProgramMissed,
    CallsLost,
    Accessed { message: u64, has_ended: bool, is_discarded: bool },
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
                Event::Sample(sample) => {
                    size_of::<Sample>()
                        + sample.stack.len()
                        + sample.outer_stack.as_ref().map_or(0, |it| it.bytes.len())
                }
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
