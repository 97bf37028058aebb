//! What each target does with its input. A refusal is fine; a panic, a broken law or slowness is a fault.

#![forbid(unsafe_code)]

mod binaries;
mod files;
mod laws;
mod protobuf;
mod readers;

use std::time::Duration;

pub use binaries::{elf, jit, planner};
pub use protobuf::mutate_message;
pub use readers::{
    callgrind, din, folded, gmon, gperftools, hotspot, lackey, mprofile, openj9, perf, pprof, profile, tally,
};

/// Of CPU time, so that a busy machine raises no alarm. No input has more than 64 KiB.
const MOST_TIME: Duration = Duration::from_secs(5);

/// Runs a target, and fails if that takes far longer than a small input can need.
pub fn in_time(target: fn(&[u8]), input: &[u8]) {
    let start = cpu_time::ProcessTime::now();
    target(input);
    assert!(start.elapsed() < MOST_TIME, "{} bytes took {:?}", input.len(), start.elapsed());
}
