//! The timeline of a single run.

use super::function::Function;
use super::whole::Figures;
use crate::metric::Metric;
use crate::names::StackKey;
use crate::timeline::{Life, PhaseSpan, Track};

/// What one thread did.
#[derive(Clone, Copy, Debug)]
pub struct TrackFigures<'a> {
    figures: &'a Figures,
    track: &'a Track,
}

/// An amount of a metric that was spent in one stack, spread over some time.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SpanFigures<'a> {
    /// Since the run began.
    pub start_ns: u64,
    /// Longer than the time that it stands for, if it was joined from several.
    pub length_ns: u64,
    /// What it is an amount of.
    pub metric: &'a Metric,
    /// A position in [`Figures::stack_nodes`].
    pub stack: usize,
    /// In the metric's unit.
    pub amount: u64,
}

impl<'a> TrackFigures<'a> {
    /// Which thread it is, and when it lived.
    pub fn life(&self) -> &'a Life {
        &self.track.life
    }

    /// In the order of their starts.
    pub fn spans(&self) -> impl Iterator<Item = SpanFigures<'a>> + use<'a> {
        let metrics = &self.figures.profile.names.metrics;
        self.track.spans.iter().map(move |span| SpanFigures {
            start_ns: span.start_ns,
            length_ns: span.length_ns,
            metric: &metrics[span.metric.0 as usize],
            stack: span.stack.0 as usize,
            amount: span.amount,
        })
    }

    /// In the order of their starts, the outer of two first.
    pub fn phases(&self) -> &'a [PhaseSpan] {
        &self.track.phases
    }
}

impl Figures {
    /// None unless this is one run that kept a timeline, and not only one phase of it.
    pub fn tracks(&self) -> impl Iterator<Item = TrackFigures<'_>> {
        let tracks = self.profile.timeline.iter().filter(|_| self.selection.phase.is_none());
        tracks.map(|track| TrackFigures { figures: self, track })
    }

    /// The call tree of all metrics: each node's parent, which is an earlier one, and its function.
    pub fn stack_nodes(&self) -> Vec<(Option<usize>, Function<'_>)> {
        let node = |&StackKey { parent, function: id, .. }: &StackKey| {
            (parent.map(|parent| parent.0 as usize), Function { names: &self.profile.names, id })
        };
        self.profile.names.stacks.keys().map(node).collect()
    }
}
