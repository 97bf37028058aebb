#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;
// The derive names this crate by its absolute path.
extern crate self as tallyprof_stats;

mod counter;
mod extremes;
mod histogram;
mod intervals;
mod merge;
mod span;
mod summary;

pub use counter::Counter;
pub use extremes::{Floor, Peak};
pub use histogram::{Bucket, Histogram};
pub use intervals::Intervals;
pub use merge::Merge;
pub use span::Span;
pub use summary::Summary;
pub use tallyprof_stats_derive::Merge;
