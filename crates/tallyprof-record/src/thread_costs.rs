//! What one thread has cost in a period, from all sources.
//!
//! Time that was sampled in the code that counts calls is shared between the profiler and the program.
//! A CPU that is stalled by the program's own loads and stores is often found in the counter that comes
//! next. So only as much as counting can have taken is overhead, and the rest is the counted function's.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tallyprof_profile::metrics::{CALLS, CPU};
use tallyprof_profile::{Frame, FunctionId, Placeholder, RunBuilder, ThreadCosts};

/// A counter is about 15 instructions, on a slow machine.
const MOST_NS_PER_CALL: u64 = 6;
/// Samples that would hold more than this in one thread are not kept.
const MOST_FRAMES: usize = 200_000;

pub type Phases = Vec<Arc<str>>;

/// A thread's calls are known only when it ends, or the period does.
#[derive(Default)]
pub struct RunningCosts {
    pub totals: ThreadCosts,
    /// Samples, by the function that was being counted.
    in_counters: FxHashMap<FunctionId, FxHashMap<(Vec<Frame>, Phases), u64>>,
    frames: usize,
    calls: FxHashMap<FunctionId, u64>,
}

impl RunningCosts {
    pub fn add_sample(&mut self, frames: &[Frame], phases: &Phases, ns: u64, run: &mut RunBuilder) {
        run.sample(&mut self.totals, &CPU, frames, ns);
        phases.iter().for_each(|phase| run.sample_in_phase(&mut self.totals, phase, &CPU, frames, ns));
    }

    /// Holds back a sample in the counter of `function`. Returns false if there is no room for it.
    pub fn defer_sample(&mut self, function: FunctionId, frames: &[Frame], phases: &Phases, ns: u64) -> bool {
        let has_room = self.frames < MOST_FRAMES;
        if has_room {
            let kept = self.in_counters.entry(function).or_default().entry((frames.to_vec(), phases.clone()));
            *kept.or_insert_with(|| {
                self.frames += frames.len();
                0
            }) += ns;
        }
        has_room
    }

    pub fn add_calls(&mut self, caller: FunctionId, callee: FunctionId, calls: u64, run: &mut RunBuilder) {
        run.count_pair(&mut self.totals, &CALLS, (caller, callee), calls);
        let total = self.calls.entry(callee).or_default();
        *total = total.saturating_add(calls);
    }

    pub fn finish(mut self, run: &mut RunBuilder) -> ThreadCosts {
        for (function, stacks) in std::mem::take(&mut self.in_counters) {
            let most_ns = self.calls.get(&function).map_or(0, |calls| calls.saturating_mul(MOST_NS_PER_CALL));
            let share = (most_ns as f64 / stacks.values().sum::<u64>() as f64).min(1.0);
            for ((mut frames, phases), ns) in stacks {
                let overhead_ns = ((ns as f64 * share) as u64).min(ns);
                self.add_sample(&frames, &phases, ns - overhead_ns, run);
                frames.push(run.placeholder(Placeholder::Overhead).into());
                self.add_sample(&frames, &phases, overhead_ns, run);
            }
        }
        self.totals
    }
}
