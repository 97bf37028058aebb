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
mod describe;
mod emulate;
mod event;
mod family;
pub mod instrument;
mod limits;
mod marks;
mod namespaces;
mod own_filters;
mod patch;
mod periods;
mod places;
mod procfs;
mod program;
mod queue;
mod recorder;
mod remote;
mod runner;
mod runtime;
mod sampling;
pub mod stat;
mod supervise;
#[allow(unsafe_code)]
mod sys;
mod trace;

use std::io;
use std::path::PathBuf;

pub use attach::Attachment;
pub use emulate::Emulator;
pub use periods::{Period, Schedule};
pub use recorder::{Outcome, Recorder, Run};
pub use runner::Runner;
pub use supervise::end_if_ctrl_c_was_typed;
pub use sys::memory::Allocator;
use tallyprof_runtime::{access_layout, layout, mark_layout};

/// How time is sampled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sampler {
    /// Perf where the kernel allows it, else the timer.
    #[default]
    Auto,
    /// `perf_event_open`, with the timer for what that does not see.
    Perf,
    /// A CPU timer in each thread, and `ptrace` between its ticks.
    Timer,
}

/// How to record.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// How time is sampled.
    pub sampler: Sampler,
    /// Samples per second of CPU time. The default is 999, or what the buffers can take.
    pub frequency: Option<std::num::NonZeroU32>,
    /// Counts calls with no rebuild, in each executable and the libraries outside the system's folders.
    pub calls: bool,
    /// Further libraries to count calls in, by name, path or folder. Any implies `calls`.
    pub calls_in: Vec<PathBuf>,
    /// Texts of the form `KEY=VALUE`, stored with each run.
    pub labels: Vec<String>,
    /// Further places to look for separate debug files.
    pub debug_folders: Vec<PathBuf>,
}

/// Why there is no recording.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no such program.
    #[error("{0}")]
    NotFound(String),
    /// The program exists, but cannot be run.
    #[error("cannot run {}: {}; it must be a program or script that you may execute", .0.display(), .1)]
    NotExecutable(PathBuf, io::Error),
    /// [`Sampler::Perf`] was asked for, and is not to be had.
    #[error("perf_event_open is not available ({0}); use --sampler timer, or --sampler auto")]
    PerfDenied(String),
    /// A running process cannot be sampled.
    #[error("{0}")]
    Attach(String),
    /// The program cannot be run under an emulator.
    #[error("{0}")]
    Emulator(String),
    /// The system refused something that recording needs.
    #[error("cannot {0}: {1}")]
    System(&'static str, io::Error),
}

fn failed_to<E: Into<io::Error>>(action: &'static str) -> impl FnOnce(E) -> Error {
    move |cause| Error::System(action, cause.into())
}
