//! Plans how a module's functions are made to count their calls. The runtime carries the plan out.
//!
//! With `--calls`, a jump at each function's entry leads to a trampoline, which counts the call and
//! runs the instructions that the jump replaced. In `-pg` code the jump replaces the call of the hook.
//! Empty on targets other than x86-64 Linux.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]
#![forbid(unsafe_code)]

mod hooks;
mod plan;
mod reason;
mod refusals;
mod writer;
mod x86_64;

pub use hooks::{CALL_HOOKS, has_memory_hooks, hooked_functions, is_memory_hook, memory_hooks};
pub use plan::{Origin, Plan};
pub use reason::SkipReason;
pub use x86_64::references::decoder;
