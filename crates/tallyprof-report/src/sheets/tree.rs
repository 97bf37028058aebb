//! A call tree with each node's children at hand, the costliest first.

use rustc_hash::FxHashMap;
use tallyprof_profile::Function;

use super::context::Context;
use crate::call_tree::{CallTree, Label, Sides};
use crate::flame::Flame;
use crate::table::Symbol;
use crate::units::Unit;

enum Frames<'a> {
    /// They get their tags as they are shown.
    Functions(Box<Context<'a>>, Vec<Function<'a>>),
    Labels(Vec<Label<'a>>),
}

/// Costs are those of a mean run.
#[derive(Clone, Copy, Default)]
pub(super) struct Node {
    pub parent: usize,
    pub frame: usize,
    pub self_cost: Sides,
    pub total: Sides,
}

pub(super) struct Tree<'a> {
    /// The first stands for all, and has no frame.
    pub nodes: Vec<Node>,
    pub unit: Unit,
    pub is_diff: bool,
    frames: Frames<'a>,
    /// All nodes but the first, by parent.
    children: Vec<usize>,
}

pub(super) const ROOT: usize = 0;

/// What rows and frames are ordered by.
pub(super) fn weight(costs: Sides) -> f64 {
    costs[0].max(costs[1])
}

impl<'a> Tree<'a> {
    pub fn of_profile(context: Context<'a>) -> Tree<'a> {
        let (mut calls, mut functions, mut positions) =
            (CallTree::default(), Vec::new(), FxHashMap::default());
        let (query, unit) = (context.query(), context.metric.unit.into());
        let mut frame = |function: Function<'a>| {
            *positions.entry(function.id()).or_insert_with(|| {
                functions.push(function);
                functions.len() - 1
            })
        };
        calls.add(0, context.metric, |function| query.has_row(function).then(|| frame(function)));
        drop(query);
        Tree::new(&calls, unit, Frames::Functions(Box::new(context), functions))
    }

    pub fn of_diff(flame: Flame<'a>) -> Tree<'a> {
        Tree::new(&flame.tree, flame.metric.unit.into(), Frames::Labels(flame.frames))
    }

    fn new(calls: &CallTree, unit: Unit, frames: Frames<'a>) -> Tree<'a> {
        let mut nodes = vec![Node::default()];
        for ((node, &costs), total) in calls.nodes.iter().zip(calls.totals()) {
            let (parent, total) = (node.parent.map_or(ROOT, |parent| parent + 1), calls.per_run(total));
            nodes.push(Node { parent, frame: node.frame, self_cost: calls.per_run(costs), total });
            (0..2).filter(|_| parent == ROOT).for_each(|side| nodes[ROOT].total[side] += total[side]);
        }
        let mut children: Vec<_> = nodes
            .iter()
            .zip(0..)
            .skip(1)
            .map(|(it, at)| (it.parent, !weight(it.total).to_bits(), at))
            .collect();
        children.sort_unstable();
        let (children, is_diff) =
            (children.into_iter().map(|(_, _, at)| at).collect(), matches!(frames, Frames::Labels(_)));
        Tree { nodes, unit, is_diff, frames, children }
    }

    pub fn is_empty(&self) -> bool {
        weight(self.nodes[ROOT].total) == 0.0
    }

    pub fn children(&self, node: usize) -> &[usize] {
        let start = |parent| self.children.partition_point(|&child| self.nodes[child].parent < parent);
        &self.children[start(node)..start(node + 1)]
    }

    pub fn frames(&self) -> usize {
        match &self.frames {
            Frames::Functions(_, functions) => functions.len(),
            Frames::Labels(labels) => labels.len(),
        }
    }

    pub fn name(&self, frame: usize) -> &'a str {
        match &self.frames {
            Frames::Functions(_, functions) => functions[frame].name(),
            Frames::Labels(labels) => labels[frame].symbol.name,
        }
    }

    pub fn symbol(&self, frame: usize) -> Symbol<'a> {
        match &self.frames {
            Frames::Functions(context, functions) => context.query().naming().symbol("", functions[frame]),
            Frames::Labels(labels) => labels[frame].symbol.clone(),
        }
    }

    pub fn is_own(&self, frame: usize) -> bool {
        matches!(&self.frames, Frames::Functions(_, functions) if functions[frame].is_own())
    }

    /// From the root's child down to the node.
    pub fn path(&self, node: usize) -> Vec<usize> {
        let up = std::iter::successors(Some(node), |&node| Some(self.nodes[node].parent));
        let mut path: Vec<_> = up.take_while(|&node| node != ROOT).collect();
        path.reverse();
        path
    }
}
