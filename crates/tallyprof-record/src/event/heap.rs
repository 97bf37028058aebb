//! What the collector has read of a process's heap.

use std::sync::Arc;

use crate::modules::space::ModuleAddress;

/// From its innermost call outwards.
pub enum HeapStack {
    Whole,
    Truncated,
    Pruned,
    /// `at` is `None` in code that no file is behind.
    Call {
        at: Option<ModuleAddress>,
        caller: Arc<HeapStack>,
    },
}

/// What one thread has allocated at a stack since it was last read.
pub struct Allocated {
    pub stack: Arc<HeapStack>,
    /// The allocations in each class of sizes.
    pub by_size: Vec<(u8, u64)>,
    pub bytes: u64,
    pub temporary: u64,
}

/// What a process holds at a stack, at the end of a period or of its life.
#[derive(Clone, Copy, Default)]
pub struct Held {
    pub peak_bytes: u64,
    pub live_bytes: u64,
    pub live_blocks: u64,
    /// In this period.
    pub mapped_bytes: u64,
    pub still_mapped_bytes: u64,
}
