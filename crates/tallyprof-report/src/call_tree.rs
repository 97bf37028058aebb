//! The stacks of one profile, or of two laid over each other, as flame graphs need them.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use tallyprof_profile::{Figures, Function, Kind};

use crate::table::Symbol;

type Map<K, V> = IndexMap<K, V, FxBuildHasher>;

/// Nanoseconds over all runs. The second is that of a diff's old side.
pub(crate) type Times = [f64; 2];

/// A function as a tree's nodes show it.
#[derive(Clone, Debug)]
pub(crate) struct Frame<'a> {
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
    /// The time of the samples that ended in each.
    pub nodes: Map<Node, Times>,
    /// The runs that each side's times are the sum of. `None` unless every sampled run has stacks.
    pub runs: [Option<u64>; 2],
}

/// What [`CallTree::prune`] left out.
#[derive(Debug, Default)]
pub(crate) struct Pruned {
    pub nodes: usize,
    /// The most time of any, for one run.
    pub largest_ns: f64,
    /// Their self time by frame.
    pub times: Map<usize, Times>,
}

impl CallTree {
    /// Adds a side. A function without a frame gives its time and its callees to its caller. A
    /// profile in which no sample has a caller, such as a gmon.out, adds nothing.
    pub fn add<'a>(
        &mut self,
        side: usize,
        figures: &'a Figures,
        mut frame_of: impl FnMut(Function<'a>) -> Option<usize>,
    ) {
        if !figures.has_stacks() {
            return;
        }
        let (mut places, mut stacked_ns) = (Vec::<Option<usize>>::new(), 0_u128);
        for stack in figures.stacks() {
            let parent = stack.parent.and_then(|parent| places[parent]);
            let place = frame_of(stack.function).map(|frame| self.node(Node { parent, frame })).or(parent);
            place.into_iter().for_each(|place| self.nodes[place][side] += stack.self_ns as f64);
            places.push(place);
            stacked_ns = stacked_ns.saturating_add(stack.self_ns);
        }
        let times = figures.functions().filter_map(|function| function.over_runs().own_ns);
        let is_whole = stacked_ns == times.map(|ns| ns.sum()).fold(0, u128::saturating_add);
        self.runs[side] = Some(figures.timed_runs()).filter(|&runs| is_whole && runs > 0);
    }

    fn node(&mut self, node: Node) -> usize {
        let entry = self.nodes.entry(node);
        let place = entry.index();
        entry.or_default();
        place
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.values().all(|times| *times == [0.0; 2])
    }

    pub fn per_run(&self, times: Times) -> Times {
        [0, 1].map(|side| times[side] / self.runs[side].unwrap_or(1) as f64)
    }

    /// The time in and under each node.
    pub fn totals(&self) -> Vec<Times> {
        let mut totals: Vec<_> = self.nodes.values().copied().collect();
        for (place, node) in self.nodes.keys().enumerate().rev() {
            let total = totals[place];
            node.parent.into_iter().for_each(|parent| add(&mut totals[parent], total));
        }
        totals
    }

    /// Keeps what is in and under the chosen frames, whoever called them.
    pub fn under(&self, is_chosen: impl Fn(usize) -> bool) -> CallTree {
        let mut tree = CallTree { runs: self.runs, ..CallTree::default() };
        let mut places = Vec::<Option<usize>>::new();
        for (&Node { parent, frame }, &times) in &self.nodes {
            let parent = parent.and_then(|parent| places[parent]);
            let place = (parent.is_some() || is_chosen(frame)).then(|| tree.node(Node { parent, frame }));
            place.into_iter().for_each(|place| add(&mut tree.nodes[place], times));
            places.push(place);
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
        let largest_ns = *sizes.clone().select_nth_unstable_by(most, |one, other| other.total_cmp(one)).1;
        let (mut pruned, mut places) = (Pruned { largest_ns, ..Pruned::default() }, Vec::<usize>::new());
        for (place, (node, times)) in std::mem::take(&mut self.nodes).into_iter().enumerate() {
            let is_kept = |place: usize| sizes[place] > largest_ns;
            let parent = node.parent.map(|parent| places[parent]);
            let new_place = match node.parent {
                _ if is_kept(place) => self.node(Node { parent, ..node }),
                Some(parent) if !is_kept(parent) => places[parent],
                _ => self.node(Node { parent, frame: rest }),
            };
            add(&mut self.nodes[new_place], times);
            places.push(new_place);
            pruned.nodes += usize::from(!is_kept(place));
            if !is_kept(place) && times != [0.0; 2] {
                add(pruned.times.entry(node.frame).or_default(), times);
            }
        }
        Some(pruned)
    }
}

fn add(total: &mut Times, more: Times) {
    total.iter_mut().zip(more).for_each(|(total, more)| *total += more);
}

#[cfg(test)]
mod tests {
    use super::*;

    const REST: usize = 99;

    fn random_tree(random: &mut fastrand::Rng) -> CallTree {
        let mut tree = CallTree::default();
        for _ in 0..random.usize(1..200) {
            let parent = random.usize(..=tree.nodes.len()).checked_sub(1);
            let place = tree.node(Node { parent, frame: random.usize(..6) });
            add(&mut tree.nodes[place], [random.u8(..4).into(), random.u8(..4).into()]);
        }
        tree
    }

    fn self_time(tree: &CallTree, frame: usize) -> Times {
        let mut sum = [0.0; 2];
        tree.nodes
            .iter()
            .filter(|(node, _)| node.frame == frame)
            .for_each(|(_, &times)| add(&mut sum, times));
        sum
    }

    fn totals_by_path(tree: &CallTree) -> Map<Vec<usize>, Times> {
        let mut paths = Map::<Vec<usize>, Times>::default();
        for (node, total) in tree.nodes.keys().zip(tree.totals()) {
            let outer = node.parent.map_or(&[][..], |parent| paths.get_index(parent).unwrap().0);
            paths.insert([outer, &[node.frame]].concat(), total);
        }
        paths
    }

    #[test]
    fn pruning_keeps_the_large_paths_whole_and_loses_no_functions_time() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..200 {
            let (mut tree, most) = (random_tree(&mut random), random.usize(..60));
            let (before, times) = (totals_by_path(&tree), [0, 1, 2, 3, 4, 5].map(|it| self_time(&tree, it)));
            let Some(pruned) = tree.prune(most, REST) else { continue };
            let mut after = totals_by_path(&tree);
            after.retain(|path, _| !path.contains(&REST));
            assert!(after.len() <= most && after.len() + pruned.nodes == before.len());
            for (path, total) in before {
                assert_eq!(after.get(&path), (total[0].max(total[1]) > pruned.largest_ns).then_some(&total));
            }
            let mut left_out = [0.0; 2];
            for (frame, expected) in times.into_iter().enumerate() {
                let mut time = pruned.times.get(&frame).copied().unwrap_or_default();
                add(&mut left_out, time);
                add(&mut time, self_time(&tree, frame));
                assert_eq!(time, expected);
            }
            assert_eq!(left_out, self_time(&tree, REST));
        }
    }
}
