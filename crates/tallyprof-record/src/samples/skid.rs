//! Corrects the tracer's leaning towards system calls.
//!
//! A thread stops some microseconds after it is asked to, or as soon as it ends a system call. So one that
//! makes many is found in them too often. The kernel's ticks tell how often is right.

use crate::event::{Sample, Source};

/// So many ticks are needed to say anything, and a thread's counts are halved at many times that.
const FEWEST_TICKS: f64 = 8.0;
const MOST_SAMPLES: f64 = 512.0;

/// For one thread: all samples, and those in the kernel.
#[derive(Default)]
pub struct Skid {
    ticks: [f64; 2],
    stops: [f64; 2],
}

impl Skid {
    /// Takes note of any sample. Returns whether it is a stop that belongs to the code before the call.
    pub fn is_in_call_by_skid(&mut self, sample: &Sample) -> bool {
        let ([ticks, ticks_in_kernel], [stops, stops_in_kernel]) = (self.ticks, self.stops);
        let is_excess = ticks >= FEWEST_TICKS && stops_in_kernel > (stops + 1.0) * ticks_in_kernel / ticks;
        let (counts, has_skidded) = match sample.source {
            Source::Perf | Source::Watcher => return false,
            Source::Timer { .. } => (&mut self.ticks, false),
            Source::Tracer { .. } => (&mut self.stops, sample.in_kernel && is_excess),
        };
        let scale = if counts[0] >= MOST_SAMPLES { 0.5 } else { 1.0 };
        *counts = [counts[0] * scale + 1.0, counts[1] * scale + f64::from(sample.in_kernel && !has_skidded)];
        has_skidded
    }
}
