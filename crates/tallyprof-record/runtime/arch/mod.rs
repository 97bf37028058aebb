//! Code for one CPU.

mod x86_64;
mod x86_64_hooks;
mod x86_64_unwinding;

pub use x86_64::*;
pub use x86_64_hooks::*;
pub use x86_64_unwinding::*;
