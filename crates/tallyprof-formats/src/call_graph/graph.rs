//! Counts the calls into each node and cycle.

use super::components::Components;
use super::edges::{Adjacency, Edge};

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
}
