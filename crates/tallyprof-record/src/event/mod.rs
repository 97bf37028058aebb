//! What the collector tells the analyser, in the order in which it happened.

pub mod heap;
pub mod observation;
mod sample;

use std::sync::Arc;

use self::heap::{Allocated, HeapStack, Held};
use self::observation::Observation;
pub use self::sample::{OuterStack, Sample, Source, SpaceId};
use crate::ids::{Pid, ProcessNumber, TaskId};
use crate::markers::Control;
use crate::modules::loaded::{LoadedCode, Mapping};
use crate::period::PeriodEnd;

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
    Allocated { process: ProcessNumber, task: TaskId, by_stack: Vec<Allocated> },
    Held { process: ProcessNumber, pid: Pid, by_stack: Vec<(Arc<HeapStack>, Held)> },
    HeapSize(u64),
    HeapLost,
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
            Event::Allocated { by_stack, .. } => 2 * size_of_val(by_stack.as_slice()),
            Event::Held { by_stack, .. } => size_of_val(by_stack.as_slice()),
            Event::PeriodEnded(_) => 64 << 10,
            _ => 0,
        };
        size_of::<Event>() + owned
    }
}
