//! Code for one CPU.

mod x86_64;
mod x86_64_calls;
mod x86_64_shims;
mod x86_64_signals;
mod x86_64_unwinding;

pub use x86_64::*;
pub use x86_64_calls::*;
pub(crate) use x86_64_shims::*;
pub use x86_64_signals::*;
pub use x86_64_unwinding::*;
