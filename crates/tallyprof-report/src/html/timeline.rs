//! The tracks of a run, and the call tree that their spans refer to.

use itertools::Itertools;
use serde::Serialize;
use tallyprof_profile::{Figures, Kind, Life, TrackFigures};

use super::Text;
use crate::call_tree::{CallTree, FunctionIndex, Node};

#[derive(Serialize)]
pub(super) struct Timeline {
    /// The labels of the metrics that spans have.
    states: Vec<Text>,
    /// As in [`Stacks`](super::Stacks).
    up: Vec<usize>,
    frame: Vec<usize>,
    tracks: Vec<Track>,
}

#[derive(Serialize)]
struct Track {
    pid: u32,
    tid: u32,
    process: Text,
    thread: Text,
    command: Text,
    start: u64,
    end: u64,
    /// Each span's start, length, state, node and amount.
    spans: Vec<[u64; 5]>,
    phases: Vec<(u64, u64, Text)>,
}

impl Timeline {
    /// `None` if the profile has none. Inlined functions are part of their hosts, except in own code.
    pub fn new(figures: &Figures, index: &FunctionIndex<'_>) -> Option<Timeline> {
        figures.tracks().next()?;
        let (mut tree, mut positions) = (CallTree::default(), Vec::<Option<usize>>::new());
        for (parent, function) in figures.stack_nodes() {
            let (parent, frame) = (parent.and_then(|it| positions[it]), index.find(function));
            let frame = frame.filter(|_| function.kind() != Kind::Inlined || figures.has_only_own_code());
            positions.push(frame.map(|frame| tree.node(Node { parent, frame })).or(parent));
        }
        let metrics = figures.tracks().flat_map(|track| track.spans()).map(|span| span.metric);
        let metrics = metrics.unique_by(|it| &it.name).sorted_by_key(|it| it.order).collect_vec();
        let track = |track: TrackFigures<'_>| {
            let Life { start_ns, end_ns, pid, tid, process, thread, command } = track.life();
            let spans = track.spans().filter_map(|span| {
                let state = metrics.iter().position(|it| it.name == span.metric.name)? as u64;
                Some([span.start_ns, span.length_ns, state, positions[span.stack]? as u64, span.amount])
            });
            let phases =
                track.phases().iter().map(|it| (it.start_ns, it.length_ns, Text::from(&it.name))).collect();
            let [process, thread, command] = [process, thread, command].map(Text::from);
            Track {
                pid: *pid,
                tid: *tid,
                process,
                thread,
                command,
                start: *start_ns,
                end: *end_ns,
                spans: spans.collect(),
                phases,
            }
        };
        let up = |(at, node): (usize, &Node)| node.parent.map_or(0, |parent| at - parent);
        Some(Timeline {
            states: metrics.iter().map(|it| Text::from(&it.label)).collect(),
            up: tree.nodes.keys().enumerate().map(up).collect(),
            frame: tree.nodes.keys().map(|node| node.frame).collect(),
            tracks: figures.tracks().map(track).collect(),
        })
    }
}
