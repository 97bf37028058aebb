//! The system calls that have no safe wrapper. All of this crate's `unsafe` is here.

pub mod alive_flag;
pub mod memory;
pub mod perf;
pub mod rights;
pub mod scheduling;
pub mod shared;
#[cfg(target_arch = "x86_64")]
pub mod trace;
