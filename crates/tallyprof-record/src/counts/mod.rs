//! Exact counts of calls and instructions, from `-pg` code or rewritten code.

pub mod arcs;
pub mod arrays;
pub mod instructions;
pub mod patching;
pub mod tables;
