//! Code for one CPU.

mod x86_64;
mod x86_64_calls;
mod x86_64_hooks;
mod x86_64_stacks;
mod x86_64_unwinding;

pub use x86_64::*;
pub use x86_64_calls::*;
pub use x86_64_hooks::*;
pub use x86_64_stacks::*;
pub use x86_64_unwinding::*;
