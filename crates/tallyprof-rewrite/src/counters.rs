//! What counters stand for, and where each lies in an array.

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use tallyprof_runtime::plan_layout::FIRST_COUNTER;

pub const COUNTER_BYTES: u32 = 8;

/// What one counter counts. Addresses are the module's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Counted {
    /// The runs of a basic block.
    Block {
        /// Its instructions.
        code: Range<u64>,
        /// The function that it ends by calling, if that call is not counted there.
        callee: Option<u64>,
    },
    /// The calls from one site.
    Call {
        /// The end of the call.
        returns_to: u64,
        /// The function's entry.
        callee: u64,
        /// One of the layout's `HOOK_` kinds: what counts the function's other calls.
        hook: u8,
    },
    /// The accesses of an instruction that makes more of them at some times than at others.
    Accesses {
        /// Its address.
        instruction: u64,
        /// Else they read.
        is_write: bool,
    },
    /// The instructions that ran while the function at this entry was on the stack.
    Total(u64),
}

/// Gives each module of a recording its own part of the arrays, so that a counter means the same in every process.
pub struct CounterNumbers {
    next: AtomicU32,
    array_bytes: u32,
}

impl CounterNumbers {
    /// For arrays of this size.
    pub fn new(array_bytes: u32) -> CounterNumbers {
        CounterNumbers { next: AtomicU32::new(FIRST_COUNTER), array_bytes }
    }

    /// The size of an array.
    pub fn array_bytes(&self) -> u32 {
        self.array_bytes
    }

    /// The place of the first of so many, if there is room.
    pub(crate) fn take(&self, counters: usize) -> Option<u32> {
        let bytes = u32::try_from(counters).ok()?.checked_mul(COUNTER_BYTES)?;
        let grow = |next: u32| next.checked_add(bytes).filter(|&end| end <= self.array_bytes);
        self.next.fetch_update(Relaxed, Relaxed, grow).ok()
    }
}
