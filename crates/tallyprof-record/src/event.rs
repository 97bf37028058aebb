//! What the collector tells the analyser, in the order in which it happened.

use std::sync::Arc;

use tallyprof_symbols::Registers;

use crate::ids::{Pid, ProcessNumber, TaskId};
use crate::markers::Control;
use crate::modules::loaded::{LoadedCode, Mapping};
use crate::period::PeriodEnd;
use crate::waits::Observation;

/// Whose account of the loaded code applies. The two are kept apart because perf may lose records,
/// and exact counts must not depend on them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SpaceId {
    Perf(Pid),
    Runtime(ProcessNumber),
    /// As `/proc` lists it, where there is no perf.
    Listed(Pid),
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
    /// Of a blocked thread.
    Watcher,
}

pub struct Sample {
    pub space: SpaceId,
    pub task: TaskId,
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
    /// As in the middle of `exec` and `exit`, where only perf and the watcher see a thread.
    pub fn has_lost_its_stack(&self) -> bool {
        matches!(self.source, Source::Perf | Source::Watcher) && self.in_kernel && self.stack.is_empty()
    }

    fn bytes(&self) -> usize {
        size_of::<Sample>() + self.stack.len() + self.outer_stack.as_ref().map_or(0, |it| it.bytes.len())
    }
}

/// The outermost part of a stack that is deeper than its copy.
pub struct OuterStack {
    pub start: u64,
    pub bytes: Vec<u8>,
}

impl OuterStack {
    pub fn word(&self, address: u64) -> Option<u64> {
        let rest = self.bytes.get(usize::try_from(address.checked_sub(self.start)?).ok()?..)?;
        rest.first_chunk().copied().map(u64::from_le_bytes)
    }
}

pub struct CountedArc {
    pub caller: u64,
    pub callee: u64,
    pub calls: u64,
}

/// What one array of counters has gained.
pub struct CounterValues {
    pub phase_key: u64,
    /// Those that the key stands for. The collector fills them in last.
    pub phases: Vec<Arc<str>>,
    /// For the mark that tells them.
    pub has_waited: bool,
    /// By their places, in order.
    pub counts: Vec<(u32, u64)>,
}

pub enum Event {
    Sample(Box<Sample>),

    // From perf.
    Forked { child: TaskId, parent: TaskId, time_ns: u64 },
    Named { task: TaskId, name: String, by_exec: bool },
    Mapped { pid: Pid, mapping: Mapping },
    Exited(TaskId),

    // From the runtime.
    Modules { process: ProcessNumber, pid: Pid, code: Vec<LoadedCode> },
    ProcessGone { process: ProcessNumber, pid: Pid },
    ThreadBegan { process: ProcessNumber, task: TaskId, name: String, has_timer: bool },
    Counted { process: ProcessNumber, task: TaskId, arcs: Vec<CountedArc> },
    CountersRead { process: ProcessNumber, task: TaskId, values: CounterValues },
    ThreadEnded { task: TaskId, age_ns: Option<u64>, name: Option<String> },
    ProgramMissed,
    CallsLost,
    BlocksLost,
    Accessed { message: u64, has_ended: bool, is_discarded: bool },
    Paused { pid: Pid, paused: bool },
    Control(Control),

    // From the watcher of waits.
    Observed(Box<Observation>),
    Vanished { task: TaskId, ended_ns: u64 },
    Listed { pid: Pid, mappings: Vec<Mapping> },

    // From the clock.
    Began,
    PeriodEnded(Box<PeriodEnd>),
}

/// An event and its time on `CLOCK_MONOTONIC`.
pub type Timed = (u64, Event);

impl Event {
    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        let owned = match self {
            Event::Sample(it) => it.bytes(),
            Event::Observed(it) => size_of::<Observation>() + it.sample().map_or(0, Sample::bytes),
            Event::Modules { code, .. } => size_of_val(code.as_slice()),
            Event::Counted { arcs, .. } => size_of_val(arcs.as_slice()),
            Event::CountersRead { values, .. } => size_of_val(values.counts.as_slice()),
            Event::PeriodEnded(_) => 64 << 10,
            _ => 0,
        };
        size_of::<Event>() + owned
    }
}
