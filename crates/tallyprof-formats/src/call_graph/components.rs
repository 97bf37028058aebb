//! Strongly connected components, by Tarjan's method.

use super::edges::{Adjacency, Edge};

const UNSEEN: usize = usize::MAX;

/// Each node is in one component. One of several members is a cycle. Callees' components come before their callers'.
pub(crate) struct Components {
    of_node: Vec<usize>,
    /// Component after component, each in the order that a depth-first walk meets its members.
    members: Vec<usize>,
    starts: Vec<usize>,
}

/// A node on the walk's path.
struct Visit {
    node: usize,
    links_left: usize,
    /// The lowest index among the unfinished nodes that it leads to.
    lowest: usize,
}

impl Components {
    /// Walks as gprof does, since that numbers the cycles: from each node in turn, latest edge first.
    pub(super) fn find(nodes: usize, edges: &[Edge], outgoing: &Adjacency) -> Components {
        let mut components =
            Components { of_node: vec![UNSEEN; nodes], members: Vec::new(), starts: vec![0] };
        let (mut unfinished, mut indices, mut path) = (Vec::new(), vec![UNSEEN; nodes], Vec::<Visit>::new());
        for root in 0..nodes {
            let mut entering = (indices[root] == UNSEEN).then_some(root);
            loop {
                if let Some(node) = entering.take() {
                    indices[node] = unfinished.len();
                    unfinished.push(node);
                    path.push(Visit { node, links_left: outgoing.of(node).len(), lowest: indices[node] });
                }
                let Some(visit) = path.last_mut() else { break };
                if visit.links_left > 0 {
                    visit.links_left -= 1;
                    let callee = edges[outgoing.of(visit.node)[visit.links_left]].callee;
                    if indices[callee] == UNSEEN {
                        entering = Some(callee);
                    } else if components.of_node[callee] == UNSEEN {
                        visit.lowest = visit.lowest.min(indices[callee]);
                    }
                    continue;
                }
                let (index, lowest) = (indices[visit.node], visit.lowest);
                path.pop();
                match path.last_mut() {
                    Some(caller) if lowest < index => caller.lowest = caller.lowest.min(lowest),
                    _ => components.add(unfinished.drain(index..)),
                }
            }
        }
        components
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

    pub fn members(&self, component: usize) -> &[usize] {
        &self.members[self.starts[component]..self.starts[component + 1]]
    }

    /// Whether both ends of the edge are in one component.
    pub fn holds(&self, edge: &Edge) -> bool {
        self.of(edge.caller) == self.of(edge.callee)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use crate::call_graph::{CallGraph, Edge};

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
            let edges = pairs.iter().map(|&(caller, callee, calls)| Edge { caller, callee, calls, measured: None });
            let graph = CallGraph::new(NODES, edges.collect());
            for (a, b) in all() {
                prop_assert_eq!(graph.components.of(a) == graph.components.of(b), reaches[a][b] && reaches[b][a]);
                prop_assert!(!reaches[a][b] || graph.components.of(a) >= graph.components.of(b));
            }
            let times = graph.times(&[1.0; NODES], |_| true);
            let roots = (0..graph.components.count()).filter(|&component| graph.component_calls[component].outer == 0);
            let at_roots: f64 = roots.map(|component| times.components[component].total()).sum();
            prop_assert!((at_roots - NODES as f64).abs() < 1e-9);
        }
    }
}
