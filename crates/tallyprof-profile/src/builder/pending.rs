//! Holds back the samples of code whose names come later, as those of a runtime that writes its map as it exits.

use rustc_hash::FxHashMap;

use super::thread::{Frame, Sums, ThreadCosts};
use crate::ids::{FunctionId, Map};
use crate::names::Names;

/// About 150 MB.
const MOST_NODES: usize = 2_000_000;

#[derive(Default)]
pub(super) struct Pending {
    /// Its frames wait if they have an address, which is the caller's key plus one.
    pub unknown: Option<FunctionId>,
    /// A tree of stacks: each node's parent and frame.
    pub nodes: Map<(Option<u32>, Frame), ()>,
    /// Those that have ended, with what [`RunBuilder::end_thread`] was told of them.
    pub threads: Vec<(ThreadCosts, String, String, u64)>,
    pub named: FxHashMap<u64, Option<FunctionId>>,
    pub has_overflowed: bool,
}

impl Pending {
    fn waits(&self, frame: &Frame) -> bool {
        Some(frame.function) == self.unknown && frame.address != 0
    }

    /// Returns whether the stack was stored shortened.
    pub fn add_or_hold(&mut self, sums: &mut Sums, frames: &[Frame], amount: u64, names: &mut Names) -> bool {
        if self.unknown.is_none() || !frames.iter().any(|frame| self.waits(frame)) {
            return sums.add_sample(frames, amount, names);
        }
        if self.nodes.len() >= MOST_NODES {
            self.has_overflowed = true;
            let given_up = frames.iter().map(|it| if self.waits(it) { it.function.into() } else { *it });
            return sums.add_sample(&Vec::from_iter(given_up), amount, names);
        }
        let leaf = frames
            .iter()
            .fold(None, |parent, &frame| Some(self.nodes.insert_full((parent, frame), ()).0 as u32));
        let held = sums.pending.entry(leaf.expect("a frame waits")).or_default();
        *held = held.saturating_add(amount);
        false
    }

    /// Keeps a thread that has such samples.
    pub fn unless_waiting(
        &mut self,
        thread: ThreadCosts,
        process: &str,
        name: &str,
        number: u64,
    ) -> Option<ThreadCosts> {
        if thread.0.values().all(|sums| sums.pending.is_empty()) {
            return Some(thread);
        }
        self.threads.push((thread, process.to_owned(), name.to_owned(), number));
        None
    }

    /// Outermost first.
    pub fn frames(&self, leaf: u32) -> Vec<Frame> {
        let node = |at: u32| *self.nodes.get_index(at as usize).expect("it was held").0;
        let held =
            std::iter::successors(Some(node(leaf)), |(parent, _)| parent.map(node)).map(|(_, frame)| frame);
        let named = |frame: Frame| {
            if self.waits(&frame) { self.named[&frame.address].map(Frame::from) } else { Some(frame) }
        };
        let mut frames: Vec<_> = held.filter_map(named).collect();
        frames.reverse();
        frames
    }
}
