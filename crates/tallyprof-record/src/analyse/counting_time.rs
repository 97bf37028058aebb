//! Shares the time that was sampled in the code that counts calls between the profiler and the program.
//!
//! A CPU that is stalled by the program's own loads and stores is often found in the counter that comes
//! next. So only as much as counting can have taken is overhead, and the rest is the counted function's.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tallyprof_profile::{Frame, FunctionId, Placeholder, RunBuilder, ThreadTally};

/// A counter is about 15 instructions, on a slow machine.
const MOST_NS_PER_CALL: u64 = 6;
/// Samples that would hold more than this in one thread are not kept.
const MOST_FRAMES: usize = 200_000;

pub type Phases = Vec<Arc<str>>;

/// One thread's. Its calls are known only when it ends, or the period does.
#[derive(Default)]
pub struct CountingTime {
    /// By the function that was being counted.
    samples: FxHashMap<FunctionId, FxHashMap<(Vec<Frame>, Phases), u64>>,
    frames: usize,
    calls: FxHashMap<FunctionId, u64>,
}

impl CountingTime {
    /// Returns false if there is no room for the sample.
    pub fn keep(&mut self, function: FunctionId, frames: &[Frame], phases: &Phases, ns: u64) -> bool {
        let has_room = self.frames < MOST_FRAMES;
        if has_room {
            let kept = self.samples.entry(function).or_default().entry((frames.to_vec(), phases.clone()));
            *kept.or_insert_with(|| {
                self.frames += frames.len();
                0
            }) += ns;
        }
        has_room
    }

    pub fn note_calls(&mut self, function: FunctionId, calls: u64) {
        let total = self.calls.entry(function).or_default();
        *total = total.saturating_add(calls);
    }

    pub fn settle(self, thread: &mut ThreadTally, run: &mut RunBuilder) {
        for (function, stacks) in self.samples {
            let most_ns = self.calls.get(&function).map_or(0, |calls| calls.saturating_mul(MOST_NS_PER_CALL));
            let share = (most_ns as f64 / stacks.values().sum::<u64>() as f64).min(1.0);
            for ((mut frames, phases), ns) in stacks {
                let overhead_ns = ((ns as f64 * share) as u64).min(ns);
                super::samples::book(thread, run, &frames, &phases, ns - overhead_ns);
                frames.push(run.placeholder(Placeholder::Overhead).into());
                super::samples::book(thread, run, &frames, &phases, overhead_ns);
            }
        }
    }
}
