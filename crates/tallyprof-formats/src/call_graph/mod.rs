//! A call graph with its cycles, and gprof's way of passing time from callees to callers.
//!
//! Nothing here recurses, and everything takes linear time.

mod groups;
mod times;

pub(crate) use groups::Groups;
pub(crate) use times::{Share, Times};

/// All calls from one node to another.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    pub caller: usize,
    pub callee: usize,
    pub calls: u128,
    /// The time under these calls, where stacks have told it.
    pub measured: Option<Share>,
}

/// For each node, the positions of some of the links, in the order given.
pub(crate) struct Adjacency {
    starts: Vec<usize>,
    links: Vec<usize>,
}

impl Adjacency {
    pub fn new(nodes: usize, links: &[Link], end: fn(&Link) -> usize) -> Adjacency {
        let mut starts = vec![0; nodes + 1];
        links.iter().for_each(|link| starts[end(link)] += 1);
        (0..nodes).for_each(|node| starts[node + 1] += starts[node]);
        let mut sorted = vec![0; links.len()];
        for (position, link) in links.iter().enumerate().rev() {
            starts[end(link)] -= 1;
            sorted[starts[end(link)]] = position;
        }
        Adjacency { starts, links: sorted }
    }

    pub fn of(&self, node: usize) -> &[usize] {
        &self.links[self.starts[node]..self.starts[node + 1]]
    }
}

pub(crate) struct CallGraph {
    pub links: Vec<Link>,
    pub outgoing: Adjacency,
    pub groups: Groups,
    /// By node: calls from other nodes, and from itself.
    pub calls: Vec<Calls>,
    /// By group: calls from outside, and between different members.
    pub group_calls: Vec<Calls>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Calls {
    pub outer: u128,
    pub inner: u128,
}

impl CallGraph {
    pub fn new(nodes: usize, links: Vec<Link>) -> CallGraph {
        let outgoing = Adjacency::new(nodes, &links, |link| link.caller);
        let groups = Groups::find(nodes, &links, &outgoing);
        CallGraph::grouped(nodes, links, outgoing, groups)
    }

    /// The same cycles, with fewer links.
    pub fn retain(self, keep: impl FnMut(&Link) -> bool) -> CallGraph {
        let CallGraph { mut links, groups, calls, .. } = self;
        links.retain(keep);
        let outgoing = Adjacency::new(calls.len(), &links, |link| link.caller);
        CallGraph::grouped(calls.len(), links, outgoing, groups)
    }

    fn grouped(nodes: usize, links: Vec<Link>, outgoing: Adjacency, groups: Groups) -> CallGraph {
        let mut calls = vec![Calls::default(); nodes];
        let mut group_calls = vec![Calls::default(); groups.count()];
        for link in &links {
            let add = |sum: &mut u128| *sum = sum.saturating_add(link.calls);
            let (own, group) = (&mut calls[link.callee], &mut group_calls[groups.of(link.callee)]);
            if link.caller == link.callee {
                add(&mut own.inner);
                continue;
            }
            add(&mut own.outer);
            add(if groups.holds(link) { &mut group.inner } else { &mut group.outer });
        }
        CallGraph { links, outgoing, groups, calls, group_calls }
    }
}
