//! A thread's registers and stack at one moment.

use std::sync::Arc;

use tallyprof_symbols::Registers;

use crate::ids::{Pid, ProcessNumber, TaskId};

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
    /// Innermost first, each within its instruction. Only perf has them.
    pub kernel_stack: Vec<u64>,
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

    pub(super) fn bytes(&self) -> usize {
        size_of::<Sample>()
            + self.stack.len()
            + size_of_val(&self.kernel_stack[..])
            + self.outer_stack.as_ref().map_or(0, |it| it.bytes.len())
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
