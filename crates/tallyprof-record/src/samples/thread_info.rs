//! What the tracer needs to know of a thread.

use crate::ids::{ProcessNumber, TaskId};

/// What the runtime has told of a thread.
#[derive(Clone, Copy)]
pub struct ThreadInfo {
    pub task: TaskId,
    pub process: ProcessNumber,
    pub process_word: u64,
    pub stack: [u64; 2],
    /// The timer samples it for so much of its CPU time. 0 if it has none.
    pub young_ns: u64,
    /// Its CPU time when the runtime first saw it.
    pub start_ns: u64,
}
