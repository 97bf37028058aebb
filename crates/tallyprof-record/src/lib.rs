//! Runs a program and makes its profile: sampled stacks, and exact calls if it was built with
//! `-pg` or is patched (`patch`). Empty on targets other than x86-64 Linux with glibc.
//!
//! Three threads share the work. One empties the buffers that the kernel and the runtime fill
//! (`collect`), and must never stall. One unwinds and names (`analyse`), and may. The third answers
//! the runtime's questions (`patch::planner`).

#![cfg(can_record)]

mod analyse;
mod attach;
mod collect;
mod event;
mod executable;
mod marks;
mod namespaces;
mod options;
mod own_filters;
mod patch;
mod periods;
mod places;
mod queue;
mod recorder;
mod remote;
mod runtime;
mod sampling;
pub mod stat;
#[allow(unsafe_code)]
mod sys;
mod trace;
mod wide_vectors;

use tallyprof_runtime::{access_layout, layout, mark_layout};

pub use attach::Attachment;
pub use options::{Options, Sampler};
pub use periods::{Period, Schedule};
pub use recorder::{Outcome, Recorder};
pub use sys::memory::Allocator;
