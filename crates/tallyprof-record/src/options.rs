//! What to record, and how.

use std::path::PathBuf;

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
pub struct Options {
    /// How time is sampled.
    pub sampler: Sampler,
    /// Samples per second of CPU time. The default is 999, or what the buffers can take.
    pub frequency: Option<std::num::NonZeroU32>,
    /// Without `frequency`, samples up to five times as often, for narrower intervals at more overhead.
    pub samples_densely: bool,
    /// Counts calls with no rebuild, in each executable and the libraries outside the system's folders.
    pub calls: bool,
    /// Further libraries to count calls in, by name, path or folder. Any implies `calls`.
    pub calls_in: Vec<PathBuf>,
    /// Counts every instruction and every call with no rebuild, in all modules.
    pub instructions: bool,
    /// Patterns of functions. With any, those are counted only while such a function is on the thread's stack.
    pub within: Vec<String>,
    /// Counts every allocation with its stack, and what is live at the peak and at the end.
    pub heap: bool,
    /// Counts every read and write with no rebuild, in all modules. It implies `instructions`.
    pub accesses: bool,
    /// Leaves out the time for which threads are blocked, or wait for a CPU.
    pub no_waits: bool,
    /// Keeps samples, waits, phases and the lives of threads in order of time.
    pub timeline: bool,
    /// Texts of the form `KEY=VALUE`, stored with each run.
    pub labels: Vec<String>,
    /// Further places to look for separate debug files.
    pub debug_folders: Vec<PathBuf>,
}
