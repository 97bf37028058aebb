//! A call graph with its cycles, and gprof's way of passing time from callees to callers.
//!
//! Nothing here recurses, and everything takes linear time.

/// Time in a function or cycle itself, and in what it calls.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SplitTime {
    pub own: f64,
    pub children: f64,
}

impl SplitTime {
    pub fn total(self) -> f64 {
        self.own + self.children
    }

    pub fn times(self, factor: f64) -> SplitTime {
        SplitTime { own: self.own * factor, children: self.children * factor }
    }
}

/// All calls from one node to another.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Edge {
    pub caller: usize,
    pub callee: usize,
    pub calls: u128,
    /// The time under these calls, where stacks have told it.
    pub measured: Option<SplitTime>,
}

/// For each node, the positions of some of the edges, in the order given.
pub(crate) struct Adjacency {
    starts: Vec<usize>,
    edges: Vec<usize>,
}

impl Adjacency {
    pub fn new(nodes: usize, edges: &[Edge], end: fn(&Edge) -> usize) -> Adjacency {
        let mut starts = vec![0; nodes + 1];
        edges.iter().for_each(|edge| starts[end(edge)] += 1);
        (0..nodes).for_each(|node| starts[node + 1] += starts[node]);
        let mut sorted = vec![0; edges.len()];
        for (position, edge) in edges.iter().enumerate().rev() {
            starts[end(edge)] -= 1;
            sorted[starts[end(edge)]] = position;
        }
        Adjacency { starts, edges: sorted }
    }

    pub fn of(&self, node: usize) -> &[usize] {
        &self.edges[self.starts[node]..self.starts[node + 1]]
    }
}

pub(crate) struct CallGraph {
    pub edges: Vec<Edge>,
    pub outgoing: Adjacency,
    pub components: Components,
    /// By node: calls from other nodes, and from itself.
    pub calls: Vec<Calls>,
    /// By component: calls from outside, and between different members.
    pub component_calls: Vec<Calls>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Calls {
    pub outer: u128,
    pub inner: u128,
}

pub(crate) struct Times {
    pub nodes: Vec<SplitTime>,
    pub components: Vec<SplitTime>,
    /// Nothing for an edge within a component.
    pub edges: Vec<SplitTime>,
}

impl CallGraph {
    pub fn new(nodes: usize, edges: Vec<Edge>) -> CallGraph {
        let outgoing = Adjacency::new(nodes, &edges, |edge| edge.caller);
        let components = Components::find(nodes, &edges, &outgoing);
        CallGraph::grouped(nodes, edges, outgoing, components)
    }

    /// The same cycles, with fewer edges.
    pub fn retain(self, keep: impl FnMut(&Edge) -> bool) -> CallGraph {
        let CallGraph { mut edges, components, calls, .. } = self;
        edges.retain(keep);
        let outgoing = Adjacency::new(calls.len(), &edges, |edge| edge.caller);
        CallGraph::grouped(calls.len(), edges, outgoing, components)
    }

    fn grouped(nodes: usize, edges: Vec<Edge>, outgoing: Adjacency, components: Components) -> CallGraph {
        let mut calls = vec![Calls::default(); nodes];
        let mut component_calls = vec![Calls::default(); components.count()];
        for edge in &edges {
            let add = |sum: &mut u128| *sum = sum.saturating_add(edge.calls);
            let (own, component) =
                (&mut calls[edge.callee], &mut component_calls[components.of(edge.callee)]);
            if edge.caller == edge.callee {
                add(&mut own.inner);
                continue;
            }
            add(&mut own.outer);
            add(if components.holds(edge) { &mut component.inner } else { &mut component.outer });
        }
        CallGraph { edges, outgoing, components, calls, component_calls }
    }

    /// `own` is each node's self time. A node that does not take part neither gives nor gets any.
    pub fn times(&self, own: &[f64], takes_part: impl Fn(usize) -> bool) -> Times {
        let mut times = Times {
            nodes: own.iter().map(|&own| SplitTime { own, children: 0.0 }).collect(),
            components: vec![SplitTime::default(); self.components.count()],
            edges: vec![SplitTime::default(); self.edges.len()],
        };
        for component in 0..self.components.count() {
            for &node in self.components.members(component).iter().filter(|&&node| takes_part(node)) {
                // The order of additions decides between totals that are equal but for rounding.
                for &position in self.outgoing.of(node).iter().rev() {
                    let edge = &self.edges[position];
                    let target = self.components.of(edge.callee);
                    if target == component || !takes_part(edge.callee) {
                        continue;
                    }
                    let part = edge.calls as f64 / self.component_calls[target].outer.max(1) as f64;
                    let share = edge.measured.unwrap_or(times.components[target].times(part));
                    times.edges[position] = share;
                    times.nodes[node].children += share.total();
                    times.components[component].children += share.total();
                }
                times.components[component].own += own[node];
            }
        }
        times
    }
}

const UNSEEN: usize = usize::MAX;

/// Strongly connected components, by Tarjan's method.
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
    fn find(nodes: usize, edges: &[Edge], outgoing: &Adjacency) -> Components {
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
