//! Collects from a live program, and makes its profile. Empty on targets other than x86-64 and aarch64 Linux with glibc.
//!
//! Each source of figures has a folder: `samples`, `waits`, `counts` (of calls), `heap`, `accesses` and `markers`. `stat` has whole runs alone.
//!
//! Three threads drive them. The `collector` empties the buffers that the kernel and the runtime fill, and
//! must never stall. The `analyser` unwinds and names, and may. The third answers the runtime's `queries`.
//! The tracer and the watcher of waits have a thread each.

#![cfg(can_record)]
#![cfg_attr(target_arch = "aarch64", allow(dead_code, reason = "the tracer is left out"))]

mod accesses;
mod analyser;
mod attach;
mod collector;
mod counts;
mod cpu;
mod event;
mod executable;
mod heap;
mod ids;
mod machine;
mod markers;
mod modules;
mod options;
mod period;
mod queries;
mod queue;
mod recorder;
mod remote;
mod runtime;
mod samples;
mod schedule;
pub mod stat;
mod stop_totals;
#[allow(unsafe_code)]
mod sys;
mod thread_costs;
mod waits;

use tallyprof_runtime::{access_layout, layout, mark_layout, plan_layout, sharing_layout};

pub use attach::Attachment;
pub use options::{Options, Sampler};
pub use period::Period;
pub use recorder::{Outcome, Recorder};
pub use schedule::Schedule;
pub use sys::memory::Allocator;
