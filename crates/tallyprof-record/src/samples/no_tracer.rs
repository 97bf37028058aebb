//! aarch64: there is no tracer. A stop can cut a system call short, and the kernel has overwritten its first
//! argument by then, so it could not be made again. The timer samples alone.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::thread_info::ThreadInfo;
use super::weights::Samplers;
use crate::event::Timed;
use crate::ids::Pid;
use crate::queue::Feedback;
use crate::sys::shared::SharedMemory;

/// Fewer samples tell little in any case.
const TICKS_TO_WARN: u64 = 25;
const TICKS_ONLY: &str = "without perf, time is sampled only on the kernel's ticks on this CPU, which misjudge work \
                          that keeps step with the clock; allow perf_event_open";

pub struct Tracer {
    pub young_ns: u64,
    ticks: AtomicU64,
}

impl Tracer {
    pub fn start(
        samplers: Samplers,
        _: &SharedMemory,
        _: Pid,
        _: &Arc<Feedback>,
    ) -> io::Result<Option<Tracer>> {
        Ok((!samplers.has_perf).then(|| Tracer { young_ns: u64::MAX, ticks: AtomicU64::new(0) }))
    }

    pub fn add(&self, _: u64, _: ThreadInfo) {}

    pub fn remove(&self, _: u64) {}

    pub fn note_tick(&self, _: u64, _: u64) -> bool {
        self.ticks.fetch_add(1, Relaxed);
        false
    }

    pub fn warning(&self) -> Option<&'static str> {
        (self.ticks.load(Relaxed) >= TICKS_TO_WARN).then_some(TICKS_ONLY)
    }

    pub fn take_samples(&self, _: &mut Vec<Timed>) {}

    pub fn stop(&mut self) {}
}
