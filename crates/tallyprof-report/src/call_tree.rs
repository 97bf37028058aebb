//! The stacks of one profile, or of two laid over each other, as flame graphs need them.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use tallyprof_profile::{Figures, Function, FunctionId, Kind, MetricFigures};

use crate::naming::Naming;
use crate::query::Query;
use crate::table::Symbol;

type Map<K, V> = IndexMap<K, V, FxBuildHasher>;

/// A cost over all runs. The second is that of a diff's old side.
pub(crate) type Sides = [f64; 2];

/// A function as a tree's nodes show it.
#[derive(Clone, Debug)]
pub(crate) struct Label<'a> {
    pub symbol: Symbol<'a>,
    pub module: Option<&'a str>,
    pub file: Option<&'a str>,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Node {
    /// Always an earlier node.
    pub parent: Option<usize>,
    /// A position in the list of frames that goes with the tree.
    pub frame: usize,
}

#[derive(Debug, Default)]
pub(crate) struct CallTree {
    /// The cost of the samples that ended in each.
    pub nodes: Map<Node, Sides>,
    /// The runs that each side's costs are the sum of. `None` unless every sampled run has stacks.
    pub runs: [Option<u64>; 2],
}

/// What [`CallTree::prune`] left out.
#[derive(Debug, Default)]
pub(crate) struct Pruned {
    pub nodes: usize,
    /// The most cost of any, for one run.
    pub largest: f64,
    /// Their self cost by frame.
    pub costs: Map<usize, Sides>,
}

impl CallTree {
    /// Adds a side. A function without a frame gives its cost and its callees to its caller. A
    /// profile in which no sample has a caller, such as a gmon.out, adds nothing.
    pub fn add<'a>(
        &mut self,
        side: usize,
        metric: MetricFigures<'a>,
        mut frame_of: impl FnMut(Function<'a>) -> Option<usize>,
    ) {
        if !metric.has_stacks() {
            return;
        }
        let (stacks, mut stacked) = (metric.stacks(), 0_u128);
        let mut positions = Vec::<Option<usize>>::with_capacity(stacks.len());
        self.nodes.reserve(stacks.len());
        for stack in stacks {
            let parent = stack.parent.and_then(|parent| positions[parent]);
            let position = frame_of(stack.function).map(|frame| self.node(Node { parent, frame })).or(parent);
            position.into_iter().for_each(|position| self.nodes[position][side] += stack.self_cost as f64);
            positions.push(position);
            stacked = stacked.saturating_add(stack.self_cost);
        }
        self.runs[side] = Some(metric.runs()).filter(|&runs| stacked == metric.sum() && runs > 0);
    }

    pub fn node(&mut self, node: Node) -> usize {
        let entry = self.nodes.entry(node);
        let position = entry.index();
        entry.or_default();
        position
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.values().all(|costs| *costs == [0.0; 2])
    }

    pub fn per_run(&self, costs: Sides) -> Sides {
        [0, 1].map(|side| costs[side] / self.runs[side].unwrap_or(1) as f64)
    }

    /// The cost in and under each node.
    pub fn totals(&self) -> Vec<Sides> {
        let mut totals: Vec<_> = self.nodes.values().copied().collect();
        for (position, node) in self.nodes.keys().enumerate().rev() {
            let total = totals[position];
            node.parent.into_iter().for_each(|parent| add(&mut totals[parent], total));
        }
        totals
    }

    /// Keeps what is in and under the chosen frames, whoever called them.
    pub fn under(&self, is_chosen: impl Fn(usize) -> bool) -> CallTree {
        let mut tree = CallTree { runs: self.runs, ..CallTree::default() };
        let mut positions = Vec::<Option<usize>>::new();
        for (&Node { parent, frame }, &costs) in &self.nodes {
            let parent = parent.and_then(|parent| positions[parent]);
            let position = (parent.is_some() || is_chosen(frame)).then(|| tree.node(Node { parent, frame }));
            position.into_iter().for_each(|position| add(&mut tree.nodes[position], costs));
            positions.push(position);
        }
        tree
    }

    /// Keeps at most `most` nodes, the largest. The others become one child of the frame `rest` for each parent.
    pub fn prune(&mut self, most: usize, rest: usize) -> Option<Pruned> {
        if self.nodes.len() <= most {
            return None;
        }
        let size = |total| self.per_run(total).into_iter().fold(0.0, f64::max);
        let sizes: Vec<_> = self.totals().into_iter().map(size).collect();
        let largest = *sizes.clone().select_nth_unstable_by(most, |one, other| other.total_cmp(one)).1;
        let (mut pruned, mut positions) = (Pruned { largest, ..Pruned::default() }, Vec::<usize>::new());
        for (position, (node, costs)) in std::mem::take(&mut self.nodes).into_iter().enumerate() {
            let is_kept = |position: usize| sizes[position] > largest;
            let parent = node.parent.map(|parent| positions[parent]);
            let new_position = match node.parent {
                _ if is_kept(position) => self.node(Node { parent, ..node }),
                Some(parent) if !is_kept(parent) => positions[parent],
                _ => self.node(Node { parent, frame: rest }),
            };
            add(&mut self.nodes[new_position], costs);
            positions.push(new_position);
            pruned.nodes += usize::from(!is_kept(position));
            if !is_kept(position) && costs != [0.0; 2] {
                add(pruned.costs.entry(node.frame).or_default(), costs);
            }
        }
        Some(pruned)
    }
}

fn add(total: &mut Sides, more: Sides) {
    total.iter_mut().zip(more).for_each(|(total, more)| *total += more);
}

/// Numbers a profile's functions for trees and tables. Those with a row come first, in the profile's order.
pub(crate) struct FunctionIndex<'a>(Map<FunctionId, Function<'a>>);

impl<'a> FunctionIndex<'a> {
    pub fn new(figures: &'a Figures) -> Self {
        let of_arcs = figures.arcs().into_iter().flat_map(|arc| [arc.caller, arc.callee]);
        let of_metrics = figures.metrics().into_iter().flat_map(|metric| {
            let of_lines = metric.lines().flat_map(|line| [line.host, line.function]);
            of_lines.chain(metric.stacks().into_iter().map(|stack| stack.function))
        });
        FunctionIndex(figures.functions().chain(of_arcs).chain(of_metrics).map(|it| (it.id(), it)).collect())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn position(&self, function: Function<'_>) -> usize {
        self.find(function).expect("it has every function that the figures name")
    }

    pub fn find(&self, function: Function<'_>) -> Option<usize> {
        self.0.get_index_of(&function.id())
    }

    pub fn labels(&self, naming: &Naming<'a>) -> Vec<Label<'a>> {
        self.0.values().map(|&function| label(naming, function)).collect()
    }

    pub fn call_tree(&self, query: &Query<'a, '_>) -> CallTree {
        let mut tree = CallTree::default();
        tree.add(0, query.metric, |function| query.has_row(function).then(|| self.position(function)));
        tree
    }
}

pub(crate) fn label<'a>(naming: &Naming<'a>, function: Function<'a>) -> Label<'a> {
    let symbol = naming.symbol("", function);
    Label { symbol, module: function.module(), file: function.file(), kind: function.kind() }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REST: usize = 99;

    fn random_tree(random: &mut fastrand::Rng) -> CallTree {
        let mut tree = CallTree::default();
        for _ in 0..random.usize(1..200) {
            let parent = random.usize(..=tree.nodes.len()).checked_sub(1);
            let position = tree.node(Node { parent, frame: random.usize(..6) });
            add(&mut tree.nodes[position], [random.u8(..4).into(), random.u8(..4).into()]);
        }
        tree
    }

    fn self_cost(tree: &CallTree, frame: usize) -> Sides {
        let mut sum = [0.0; 2];
        tree.nodes
            .iter()
            .filter(|(node, _)| node.frame == frame)
            .for_each(|(_, &costs)| add(&mut sum, costs));
        sum
    }

    fn totals_by_path(tree: &CallTree) -> Map<Vec<usize>, Sides> {
        let mut paths = Map::<Vec<usize>, Sides>::default();
        for (node, total) in tree.nodes.keys().zip(tree.totals()) {
            let outer = node.parent.map_or(&[][..], |parent| paths.get_index(parent).unwrap().0);
            paths.insert([outer, &[node.frame]].concat(), total);
        }
        paths
    }

    #[test]
    fn pruning_keeps_the_large_paths_whole_and_loses_no_functions_cost() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..200 {
            let (mut tree, most) = (random_tree(&mut random), random.usize(..60));
            let (before, costs) = (totals_by_path(&tree), [0, 1, 2, 3, 4, 5].map(|it| self_cost(&tree, it)));
            let Some(pruned) = tree.prune(most, REST) else { continue };
            let mut after = totals_by_path(&tree);
            after.retain(|path, _| !path.contains(&REST));
            assert!(after.len() <= most && after.len() + pruned.nodes == before.len());
            for (path, total) in before {
                assert_eq!(after.get(&path), (total[0].max(total[1]) > pruned.largest).then_some(&total));
            }
            let mut left_out = [0.0; 2];
            for (frame, expected) in costs.into_iter().enumerate() {
                let mut cost = pruned.costs.get(&frame).copied().unwrap_or_default();
                add(&mut left_out, cost);
                add(&mut cost, self_cost(&tree, frame));
                assert_eq!(cost, expected);
            }
            assert_eq!(left_out, self_cost(&tree, REST));
        }
    }
}
