//! The one tracker of allocations. It tells the `heap`, and the `memory` whose accesses are counted.
//!
//! Calls come from the functions that are `interposed`, and from the patched entries of other allocators.

#[cfg(target_arch = "aarch64")]
mod aarch64;
mod call;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "aarch64")]
use self::aarch64 as cpu;
pub use self::cpu::track;
#[cfg(target_arch = "x86_64")]
use self::x86_64 as cpu;
