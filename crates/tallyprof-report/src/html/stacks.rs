//! A call tree, for the flame graph.

use serde::Serialize;
use tallyprof_profile::{Function, Kind, Metric, MetricFigures, Placeholder};

use crate::call_tree::{CallTree, Node, Pruned, Sides};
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
    /// For each side, the self cost of each node over all runs.
    costs: Vec<Vec<u64>>,
    /// What to divide each side's costs by.
    runs: Vec<u64>,
    /// The nodes from here on are for the inverted graph: the functions in which pruned stacks ended.
    inverted_from: usize,
    rest: usize,
    periods: Option<[f64; 2]>,
    notes: Vec<String>,
}

impl Stacks {
    /// `rest` is the frame of what is pruned. Only a diff has `periods`, and two sides.
    pub fn new(mut tree: CallTree, metric: &Metric, rest: usize, periods: Option<[f64; 2]>) -> Stacks {
        let (all, sides) = (tree.nodes.len(), if periods.is_some() { 2 } else { 1 });
        let pruned = tree.prune(MOST_NODES, rest);
        let mut stacks = Stacks {
            costs: vec![Vec::new(); sides],
            runs: tree.runs[..sides].iter().map(|runs| runs.unwrap_or(1)).collect(),
            inverted_from: tree.nodes.len(),
            rest,
            periods,
            notes: tree.runs[0].is_none().then(|| PARTLY_STACKED.to_owned()).into_iter().collect(),
            ..Stacks::default()
        };
        tree.nodes.iter().for_each(|(&node, &costs)| stacks.push(node, costs));
        if let Some(pruned) = pruned {
            stacks.notes.push(note(metric, &tree, &pruned, all));
            stacks.push(Node { parent: None, frame: rest }, Sides::default());
            let parent = Some(stacks.inverted_from);
            pruned.costs.into_iter().for_each(|(frame, costs)| stacks.push(Node { parent, frame }, costs));
        }
        stacks
    }

    /// Says what recording itself left out, if anything.
    pub fn noting<'a>(mut self, mut sides: impl Iterator<Item = MetricFigures<'a>>) -> Stacks {
        let is_pruned =
            |it: &Function<'_>| it.kind() == Kind::Placeholder && it.name() == Placeholder::Pruned.name();
        let is_shortened = sides.any(|side| side.stacks().iter().any(|stack| is_pruned(&stack.function)));
        self.notes.extend(is_shortened.then(|| SHORTENED.to_owned()));
        self
    }

    fn push(&mut self, Node { parent, frame }: Node, costs: Sides) {
        self.up.push(parent.map_or(0, |parent| self.frame.len() - parent));
        self.frame.push(frame);
        self.costs.iter_mut().zip(costs).for_each(|(side, cost)| side.push(cost as u64));
    }
}

fn note(metric: &Metric, tree: &CallTree, pruned: &Pruned, all: usize) -> String {
    let left_out: f64 = pruned.costs.values().map(|costs| costs[0]).sum();
    let whole: f64 = tree.nodes.values().map(|costs| costs[0]).sum();
    format!(
        "To keep this page quick, {} of {} were pruned: those of up to {} each, {} of all. \
         They are drawn as [smaller frames]. The tables lack nothing.",
        grouped(pruned.nodes as u64),
        counted(all as u64, "frame"),
        Unit::from(metric.unit).real(pruned.largest),
        Unit::Share.real(left_out / whole.max(1.0)),
    )
}
