//! Exact counts of calls, from `-pg` code or patched entries.

pub mod arcs;
pub mod patching;
pub mod tables;
