//! Passes time from callees to callers, in proportion to their calls.

use super::CallGraph;

/// Time in a function or cycle itself, and in what it calls.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Share {
    pub own: f64,
    pub below: f64,
}

impl Share {
    pub fn total(self) -> f64 {
        self.own + self.below
    }

    pub fn times(self, factor: f64) -> Share {
        Share { own: self.own * factor, below: self.below * factor }
    }
}

pub(crate) struct Times {
    pub nodes: Vec<Share>,
    pub groups: Vec<Share>,
    /// Nothing for a link within a group.
    pub links: Vec<Share>,
}

impl CallGraph {
    /// `own` is each node's self time. A node that does not take part neither gives nor gets any.
    pub fn times(&self, own: &[f64], takes_part: impl Fn(usize) -> bool) -> Times {
        let mut times = Times {
            nodes: own.iter().map(|&own| Share { own, below: 0.0 }).collect(),
            groups: vec![Share::default(); self.groups.count()],
            links: vec![Share::default(); self.links.len()],
        };
        for group in 0..self.groups.count() {
            for &node in self.groups.members(group).iter().filter(|&&node| takes_part(node)) {
                // The order of additions decides between totals that are equal but for rounding.
                for &position in self.outgoing.of(node).iter().rev() {
                    let link = &self.links[position];
                    let target = self.groups.of(link.callee);
                    if target == group || !takes_part(link.callee) {
                        continue;
                    }
                    let part = link.calls as f64 / self.group_calls[target].outer.max(1) as f64;
                    let share = link.measured.unwrap_or(times.groups[target].times(part));
                    times.links[position] = share;
                    times.nodes[node].below += share.total();
                    times.groups[group].below += share.total();
                }
                times.groups[group].own += own[node];
            }
        }
        times
    }
}
