//! Says when things happened in a run that keeps a timeline.

use std::ops::Range;

use super::run::RunBuilder;
use super::thread::{Frame, stack_of};
use super::timeline::TimelineBuilder;
use crate::ids::Count;
use crate::metric::Metric;
use crate::timeline::{Life, PhaseSpan, Span};

impl RunBuilder {
    /// Has the run keep a timeline. Times are given on any clock, on which the run began at `start_ns`.
    pub fn keep_timeline(&mut self, start_ns: u64) {
        self.timeline = Some(TimelineBuilder::since(start_ns));
    }

    /// Says when a stack that is given to [`RunBuilder::sample`] was seen. `track` is the caller's number for a thread.
    pub fn place_in_time(
        &mut self,
        track: u64,
        metric: &Metric,
        frames: &[Frame],
        times: Range<u64>,
        amount: u64,
    ) {
        let Some(timeline) = self.timeline.as_mut().filter(|_| amount > 0) else { return };
        let (names, [start_ns, length_ns]) = (&mut self.profile.names, timeline.relative(&times));
        if let (Some(stack), _) = stack_of(frames, names) {
            timeline.add(track, Span { start_ns, length_ns, metric: names.declare(metric), stack, amount });
        }
    }

    /// Says when a thread was in a phase.
    pub fn place_phase(&mut self, tid: u32, name: &str, times: Range<u64>) {
        if let Some(timeline) = &mut self.timeline {
            let [start_ns, length_ns] = timeline.relative(&times);
            timeline.phases.push((tid, PhaseSpan { start_ns, length_ns, name: name.to_owned() }));
        }
    }

    /// Ends a track, whose number is then free. The times of `life` are on the caller's clock.
    pub fn end_track(&mut self, track: u64, life: Life) {
        if let Some(timeline) = &mut self.timeline {
            let [start_ns, length_ns] = timeline.relative(&(life.start_ns..life.end_ns));
            timeline.end(track, Life { start_ns, end_ns: start_ns + length_ns, ..life });
        }
    }

    pub(super) fn finish_timeline(&mut self) {
        if let Some(timeline) = self.timeline.take() {
            (self.profile.timeline, self.profile.timelines) = (timeline.finish(), Count(1));
        }
    }
}
