//! A call tree, for the flame graph.

use serde::Serialize;
use tallyprof_profile::{Figures, Function, Kind, Placeholder};

use crate::call_tree::{CallTree, Node, Pruned, Times};
use crate::flame::PARTLY_STACKED;
use crate::units::{Unit, counted, grouped};

/// A browser reads this many in a few tenths of a second.
const MOST_NODES: usize = 400_000;
const SHORTENED: &str = "A run had more distinct stacks than a profile keeps, so those under [pruned] \
    have only their last function. The tables lack nothing.";

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Stacks {
    /// How far before each node its parent is. 0 for a root.
    up: Vec<usize>,
    frame: Vec<usize>,
    /// For each side, the self time of each node over all runs.
    ns: Vec<Vec<u64>>,
    /// What to divide each side's times by.
    runs: Vec<u64>,
    /// The nodes from here on are for the inverted graph: the functions in which pruned stacks ended.
    inverted_from: usize,
    rest: usize,
    periods_ns: Option<[f64; 2]>,
    notes: Vec<String>,
}

impl Stacks {
    /// `rest` is the frame of what is pruned. Only a diff has `periods_ns`, and two sides.
    pub fn new(mut tree: CallTree, rest: usize, periods_ns: Option<[f64; 2]>) -> Stacks {
        let (all, sides) = (tree.nodes.len(), if periods_ns.is_some() { 2 } else { 1 });
        let pruned = tree.prune(MOST_NODES, rest);
        let mut stacks = Stacks {
            ns: vec![Vec::new(); sides],
            runs: tree.runs[..sides].iter().map(|runs| runs.unwrap_or(1)).collect(),
            inverted_from: tree.nodes.len(),
            rest,
            periods_ns,
            notes: tree.runs[0].is_none().then(|| PARTLY_STACKED.to_owned()).into_iter().collect(),
            ..Stacks::default()
        };
        tree.nodes.iter().for_each(|(&node, &times)| stacks.push(node, times));
        if let Some(pruned) = pruned {
            stacks.notes.push(note(&tree, &pruned, all));
            stacks.push(Node { parent: None, frame: rest }, Times::default());
            let parent = Some(stacks.inverted_from);
            pruned.times.into_iter().for_each(|(frame, times)| stacks.push(Node { parent, frame }, times));
        }
        stacks
    }

    /// Says what recording itself left out, if anything.
    pub fn noting(mut self, sides: &[&Figures]) -> Stacks {
        let is_pruned =
            |it: &Function<'_>| it.kind() == Kind::Placeholder && it.name() == Placeholder::Pruned.name();
        let is_shortened =
            sides.iter().flat_map(|side| side.stacks()).any(|stack| is_pruned(&stack.function));
        self.notes.extend(is_shortened.then(|| SHORTENED.to_owned()));
        self
    }

    fn push(&mut self, Node { parent, frame }: Node, times: Times) {
        self.up.push(parent.map_or(0, |parent| self.frame.len() - parent));
        self.frame.push(frame);
        self.ns.iter_mut().zip(times).for_each(|(side, ns)| side.push(ns as u64));
    }
}

fn note(tree: &CallTree, pruned: &Pruned, all: usize) -> String {
    let left_out: f64 = pruned.times.values().map(|ns| ns[0]).sum();
    let whole: f64 = tree.nodes.values().map(|ns| ns[0]).sum();
    format!(
        "To keep this page quick, {} of {} were pruned: those of up to {} each, {} of the time. \
         They are drawn as [smaller frames]. The tables lack nothing.",
        grouped(pruned.nodes as u64),
        counted(all as u64, "frame"),
        Unit::Nanoseconds.real(pruned.largest_ns),
        Unit::Share.real(left_out / whole.max(1.0)),
    )
}
