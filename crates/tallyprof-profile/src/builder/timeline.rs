//! Gathers a run's timeline, within a bound of size.

use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::timeline::{Life, PhaseSpan, Span, Track};

/// Past this many, neighbours are joined.
const MOST_SPANS: usize = 200_000;
/// Past this many, the shorter half share one track.
const MOST_TRACKS: usize = 5_000;
const FIRST_RESOLUTION_NS: u64 = 1_000_000;
const OTHERS: &str = "[short threads]";

#[derive(Default)]
pub(super) struct TimelineBuilder {
    /// On the caller's clock.
    start_ns: u64,
    live: FxHashMap<u64, Vec<Span>>,
    ended: Vec<Track>,
    others: Vec<Span>,
    pub phases: Vec<(u32, PhaseSpan)>,
    /// How many more spans it takes before they are joined.
    room: usize,
    /// 0 until spans have been joined.
    resolution_ns: u64,
}

/// Joins the short spans of one metric that start in one step of time. Each gives the whole its stack by a
/// chance that follows its amount, so shares of stacks stay unbiased.
fn join(spans: &mut Vec<Span>, resolution_ns: u64) {
    let step = |span: &Span| (span.length_ns > resolution_ns, span.metric, span.start_ns / resolution_ns);
    spans.sort_by_key(step);
    let joined = spans.chunk_by(|one, next| step(one) == step(next) && !step(one).0).map(|parts| {
        let amount = parts.iter().fold(0_u64, |sum, part| sum.saturating_add(part.amount));
        let start_ns = parts.iter().map(|part| part.start_ns).min().unwrap_or(0);
        let end_ns = parts.iter().map(Span::end_ns).max().unwrap_or(0);
        let mut lot = FxBuildHasher.hash_one((start_ns, end_ns)) % amount.max(1);
        let chosen = parts.iter().find(|part| lot.checked_sub(part.amount).map(|rest| lot = rest).is_none());
        Span { start_ns, length_ns: end_ns - start_ns, amount, ..*chosen.unwrap_or(&parts[0]) }
    });
    *spans = joined.collect();
}

impl TimelineBuilder {
    pub fn since(start_ns: u64) -> TimelineBuilder {
        TimelineBuilder { start_ns, room: MOST_SPANS, ..TimelineBuilder::default() }
    }

    pub fn reset(&mut self) {
        *self = TimelineBuilder::since(self.start_ns);
    }

    pub fn relative(&self, times: &Range<u64>) -> [u64; 2] {
        let [start_ns, end_ns] = [times.start, times.end].map(|ns| ns.saturating_sub(self.start_ns));
        [start_ns, end_ns.saturating_sub(start_ns)]
    }

    pub fn add(&mut self, track: u64, span: Span) {
        let spans = self.live.entry(track).or_default();
        let goes_on = |last: &&mut Span| {
            (last.metric, last.stack) == (span.metric, span.stack)
                && span.start_ns.abs_diff(last.end_ns()) <= span.length_ns.min(FIRST_RESOLUTION_NS) / 4
        };
        if let Some(last) = spans.last_mut().filter(goes_on) {
            last.length_ns = span.end_ns().saturating_sub(last.start_ns);
            last.amount = last.amount.saturating_add(span.amount);
            return;
        }
        spans.push(span);
        self.room -= 1;
        while self.room == 0 {
            self.resolution_ns = self.resolution_ns.max(FIRST_RESOLUTION_NS);
            let left = self.join_all();
            // So many threads may be alive that no step is long enough.
            if left <= MOST_SPANS / 4 * 3 || self.resolution_ns == u64::MAX {
                self.room = MOST_SPANS.saturating_sub(left).max(MOST_SPANS / 4);
            } else {
                self.resolution_ns = self.resolution_ns.saturating_mul(2);
            }
        }
    }

    /// Returns how many spans are left.
    fn join_all(&mut self) -> usize {
        let ended = self.ended.iter_mut().map(|track| &mut track.spans);
        let all = self.live.values_mut().chain(ended).chain([&mut self.others]);
        all.map(|spans| {
            join(spans, self.resolution_ns);
            spans.len()
        })
        .sum()
    }

    pub fn end(&mut self, track: u64, life: Life) {
        let spans = self.live.remove(&track).unwrap_or_default();
        self.ended.push(Track { life, spans, phases: Vec::new() });
        if self.ended.len() >= MOST_TRACKS {
            self.ended.sort_by_key(|track| Reverse(track.life.end_ns - track.life.start_ns));
            self.others.extend(self.ended.drain(MOST_TRACKS / 2..).flat_map(|track| track.spans));
        }
    }

    /// Each process's threads stand together, and processes in the order of their starts.
    pub fn finish(mut self) -> Vec<Track> {
        if self.resolution_ns > 0 {
            self.join_all();
        }
        let mut tracks = self.ended;
        tracks.sort_by_key(|track| (track.life.start_ns, track.life.tid));
        let (mut starts, mut by_tid) = (FxHashMap::default(), FxHashMap::<u32, Vec<usize>>::default());
        for (position, Track { life, .. }) in tracks.iter().enumerate() {
            starts.entry(life.pid).or_insert(position);
            by_tid.entry(life.tid).or_default().push(position);
        }
        for (tid, phase) in self.phases {
            let has_begun = |at: &&usize| tracks[**at].life.start_ns <= phase.start_ns;
            let found = by_tid.get(&tid).and_then(|all| all.iter().rfind(has_begun).or(all.first()));
            found.into_iter().zip([phase]).for_each(|(&at, phase)| tracks[at].phases.push(phase));
        }
        tracks.sort_by_key(|track| starts[&track.life.pid]);
        if let Some(end_ns) = self.others.iter().map(Span::end_ns).max() {
            let life = Life { end_ns, process: OTHERS.into(), thread: OTHERS.into(), ..Life::default() };
            tracks.push(Track { life, spans: self.others, phases: Vec::new() });
        }
        for track in &mut tracks {
            track.spans.sort_by_key(|span| span.start_ns);
            track.phases.sort_by_key(|phase| (phase.start_ns, Reverse(phase.length_ns)));
        }
        tracks
    }
}
