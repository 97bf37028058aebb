//! The one tracker of allocations. It tells the `heap`, and the `memory` whose accesses are counted.
//!
//! Calls come from the functions that are `interposed`, and from the patched entries of other allocators.

mod call;
mod x86_64;

pub use self::x86_64::track;
