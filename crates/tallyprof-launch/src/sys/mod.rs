//! The system calls that have no safe wrapper. All of this crate's `unsafe` is here.

mod descriptors;
pub mod helper;
pub mod signals;
pub mod usage;
