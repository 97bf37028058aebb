//! The numbers by which threads and processes are known.

pub use tallyprof_launch::procfs::{Pid, Tid};

/// The runtime's number for an address space: every `exec` and `fork` makes a new one.
pub type ProcessNumber = u64;

/// A thread, with its process.
#[derive(Clone, Copy, Debug, Default)]
pub struct TaskId {
    pub pid: Pid,
    pub tid: Tid,
}
