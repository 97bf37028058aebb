//! What a CPU's planner is told, and what it gives back.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use tallyprof_runtime::allocator_layout::Signature;

use crate::accesses::MemoryAccess;
use crate::reason::SkipReason;

/// What is to be rewritten, besides its code. The sets hold entries.
pub struct Module {
    pub moves: Extent,
    pub hooked: FxHashSet<u64>,
    /// They are not the program's.
    pub memory_hooks: FxHashSet<u64>,
    pub within: Option<FxHashSet<u64>>,
    /// The functions that are to lead to the tracker of allocations.
    pub allocators: BTreeMap<u64, Signature>,
    /// Whether it may patch its own entries.
    pub may_change: bool,
    pub is_c_library: bool,
    /// Whether it is a static program, whose system calls are to lead to the runtime.
    pub is_static: bool,
    /// The function in which the runtime follows musl's loader.
    pub dlopen: Option<u64>,
    /// If it is, and accesses are counted: the functions that others can call, each with whether it is the allocator's.
    pub exported: FxHashMap<u64, bool>,
    /// The data that the program cannot write, sorted, if accesses are counted.
    pub constants: Option<Vec<Range<u64>>>,
}

/// How much of a function is moved, where that is safe.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// What comes before its hook, if it was built with `-pg`.
    ToHook,
    Prologue,
    Whole,
}

/// As the plan has them.
#[derive(Default)]
pub struct Outcome {
    pub left_alone: Vec<SkipReason>,
    pub uncounted: Vec<(u64, SkipReason)>,
    pub moved: Vec<Range<u64>>,
    pub accesses: Vec<MemoryAccess>,
    pub reaches_allocator: bool,
}
