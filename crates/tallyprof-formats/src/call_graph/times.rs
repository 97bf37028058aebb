//! Passes time from callees to callers, in proportion to their calls.

use super::edges::SplitTime;
use super::graph::CallGraph;

pub(crate) struct Times {
    pub nodes: Vec<SplitTime>,
    pub components: Vec<SplitTime>,
    /// Nothing for an edge within a component.
    pub edges: Vec<SplitTime>,
}

impl CallGraph {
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
