//! The system calls that have no safe wrapper. All of this crate's `unsafe` is here.

mod descriptors;
pub mod launcher;
pub mod memory;
pub mod perf;
pub mod presence;
pub mod rights;
pub mod shared;
pub mod signals;
pub mod trace;
pub mod usage;
