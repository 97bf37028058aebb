//! Strongly connected components, by Tarjan's method.

use super::{Adjacency, Link};

const UNSEEN: usize = usize::MAX;

/// Each node is in one group. One of several members is a cycle. Callees' groups come before their callers'.
pub(crate) struct Groups {
    of_node: Vec<usize>,
    /// Group after group, each in the order that a depth-first walk meets its members.
    members: Vec<usize>,
    starts: Vec<usize>,
}

/// A node on the walk's path.
struct Visit {
    node: usize,
    links_left: usize,
    /// The lowest place among the unfinished nodes that it leads to.
    lowest: usize,
}

impl Groups {
    /// Walks as gprof does, since that numbers the cycles: from each node in turn, latest link first.
    pub(super) fn find(nodes: usize, links: &[Link], outgoing: &Adjacency) -> Groups {
        let mut groups = Groups { of_node: vec![UNSEEN; nodes], members: Vec::new(), starts: vec![0] };
        let (mut unfinished, mut places, mut path) = (Vec::new(), vec![UNSEEN; nodes], Vec::<Visit>::new());
        for root in 0..nodes {
            let mut entering = (places[root] == UNSEEN).then_some(root);
            loop {
                if let Some(node) = entering.take() {
                    places[node] = unfinished.len();
                    unfinished.push(node);
                    path.push(Visit { node, links_left: outgoing.of(node).len(), lowest: places[node] });
                }
                let Some(visit) = path.last_mut() else { break };
                if visit.links_left > 0 {
                    visit.links_left -= 1;
                    let callee = links[outgoing.of(visit.node)[visit.links_left]].callee;
                    if places[callee] == UNSEEN {
                        entering = Some(callee);
                    } else if groups.of_node[callee] == UNSEEN {
                        visit.lowest = visit.lowest.min(places[callee]);
                    }
                    continue;
                }
                let (place, lowest) = (places[visit.node], visit.lowest);
                path.pop();
                match path.last_mut() {
                    Some(caller) if lowest < place => caller.lowest = caller.lowest.min(lowest),
                    _ => groups.add(unfinished.drain(place..)),
                }
            }
        }
        groups
    }

    fn add(&mut self, members: impl Iterator<Item = usize>) {
        for member in members {
            self.of_node[member] = self.count();
            self.members.push(member);
        }
        self.starts.push(self.members.len());
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn of(&self, node: usize) -> usize {
        self.of_node[node]
    }

    pub fn members(&self, group: usize) -> &[usize] {
        &self.members[self.starts[group]..self.starts[group + 1]]
    }

    /// Whether both ends of the link are in one group.
    pub fn holds(&self, link: &Link) -> bool {
        self.of(link.caller) == self.of(link.callee)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use crate::call_graph::{CallGraph, Link};

    const NODES: usize = 9;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..<_>::default() })]

        #[test]
        fn groups_are_the_nodes_that_reach_each_other_and_no_time_is_lost(
            pairs in prop::collection::vec((0..NODES, 0..NODES, 1..9u128), 0..20),
        ) {
            let mut reaches: [[bool; NODES]; NODES] = std::array::from_fn(|a| std::array::from_fn(|b| a == b));
            pairs.iter().for_each(|&(caller, callee, _)| reaches[caller][callee] = true);
            let all = || (0..NODES).flat_map(|a| (0..NODES).map(move |b| (a, b)));
            for via in 0..NODES {
                all().for_each(|(a, b)| reaches[a][b] |= reaches[a][via] && reaches[via][b]);
            }
            let links = pairs.iter().map(|&(caller, callee, calls)| Link { caller, callee, calls, measured: None });
            let graph = CallGraph::new(NODES, links.collect());
            for (a, b) in all() {
                prop_assert_eq!(graph.groups.of(a) == graph.groups.of(b), reaches[a][b] && reaches[b][a]);
                prop_assert!(!reaches[a][b] || graph.groups.of(a) >= graph.groups.of(b));
            }
            let times = graph.times(&[1.0; NODES], |_| true);
            let roots = (0..graph.groups.count()).filter(|&group| graph.group_calls[group].outer == 0);
            let at_roots: f64 = roots.map(|group| times.groups[group].total()).sum();
            prop_assert!((at_roots - NODES as f64).abs() < 1e-9);
        }
    }
}
