//! Exact counts of calls, from `-pg` code or patched entries.

pub mod arcs;
pub mod planning;
pub mod selection;
pub mod summary;
pub mod tables;
