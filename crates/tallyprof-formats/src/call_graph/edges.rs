//! The edges of a call graph, and the time that passes along them.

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
