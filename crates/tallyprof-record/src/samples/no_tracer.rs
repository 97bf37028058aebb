//! aarch64: there is no tracer. A stop can cut a system call short, and the kernel has overwritten its first
//! argument by then, so it could not be made again. The timer samples alone.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use super::thread_info::ThreadInfo;
use super::weights::Samplers;
use crate::event::Timed;
use crate::ids::Pid;
use crate::queue::Feedback;
use crate::sys::shared::SharedMemory;

pub struct Tracer {
    pub young_ns: u64,
    never: Infallible,
}

impl Tracer {
    pub fn start(_: Samplers, _: &SharedMemory, _: Pid, _: &Arc<Feedback>) -> io::Result<Option<Tracer>> {
        Ok(None)
    }

    pub fn add(&self, _: u64, _: ThreadInfo) {}

    pub fn remove(&self, _: u64) {}

    pub fn note_tick(&self, _: u64) -> bool {
        match self.never {}
    }

    pub fn was_denied(&self) -> bool {
        match self.never {}
    }

    pub fn take_samples(&self, _: &mut Vec<Timed>) {}

    pub fn stop(&mut self) {}
}
