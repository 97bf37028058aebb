//! Plans how a module's code is made to count. The runtime carries the plan out.
//!
//! Code is *moved* to the module's trampolines, where there is room for counters, and jumps in the module lead there.
//! To count calls, only the start of each function is moved. To count instructions or accesses, all of it is.
//! Empty on targets other than x86-64 and aarch64 Linux.

#![cfg(all(any(target_arch = "x86_64", target_arch = "aarch64"), target_os = "linux"))]
#![forbid(unsafe_code)]

mod aarch64;
mod accesses;
mod allocators;
mod counters;
mod hooks;
mod module;
mod plan;
mod reason;
mod refusals;
mod within;
mod writer;
mod x86_64;

pub use accesses::{MemoryAccess, Place};
pub use counters::{Counted, CounterNumbers};
pub use hooks::{CALL_HOOKS, has_memory_hooks, hooked_functions, is_memory_hook, memory_hooks};
pub use plan::{Counting, Origin, Plan};
pub use reason::SkipReason;
pub use refusals::refusal;
pub use x86_64::references::{decoder, instruction_starts};
