//! Where time and calls went: stacks, arcs and lines, each a total over all runs.

use tallyprof_stats::{Counter, Merge};

use crate::Map;
use crate::names::{FileId, FunctionId, Renaming};

/// A node of the call tree. A parent's index is always below its children's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct StackKey {
    pub parent: Option<u32>,
    pub function: FunctionId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ArcKey {
    pub caller: FunctionId,
    pub callee: FunctionId,
}

#[derive(Clone, Copy, Debug, Default, Merge)]
pub(crate) struct ArcTotals {
    pub calls: Counter,
    /// With inlined functions folded into their hosts.
    pub total_ns: Counter,
    /// With inlined functions as frames of their own.
    pub direct_ns: Counter,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct LineKey {
    /// The physical function that holds the code.
    pub host: FunctionId,
    /// The function whose source this is: the host, or one inlined into it.
    pub function: FunctionId,
    pub file: Option<FileId>,
    /// 0 when unknown.
    pub line: u32,
}

#[derive(Clone, Copy, Debug, Default, Merge)]
pub(crate) struct LineTotals {
    pub self_ns: Counter,
    pub total_ns: Counter,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Paths {
    /// The time of the samples that ended in each node.
    pub stacks: Map<StackKey, Counter>,
    pub arcs: Map<ArcKey, ArcTotals>,
    pub lines: Map<LineKey, LineTotals>,
}

impl Paths {
    pub fn stack(&mut self, key: StackKey) -> u32 {
        let entry = self.stacks.entry(key);
        let index = entry.index() as u32;
        entry.or_default();
        index
    }

    pub fn absorb(&mut self, other: &Paths, renaming: &Renaming) {
        let mut nodes: Vec<u32> = Vec::with_capacity(other.stacks.len());
        for (key, ns) in &other.stacks {
            let parent = key.parent.map(|parent| nodes[parent as usize]);
            let node = self.stack(StackKey { parent, function: renaming.function(key.function) });
            self.stacks[node as usize].merge(ns);
            nodes.push(node);
        }
        for (key, totals) in &other.arcs {
            let key = ArcKey { caller: renaming.function(key.caller), callee: renaming.function(key.callee) };
            self.arcs.entry(key).or_default().merge(totals);
        }
        for (key, totals) in &other.lines {
            let key = LineKey {
                host: renaming.function(key.host),
                function: renaming.function(key.function),
                file: key.file.map(|file| renaming.file(file)),
                line: key.line,
            };
            self.lines.entry(key).or_default().merge(totals);
        }
    }

    /// Sorts arcs and lines by key, and stacks depth first with siblings by function.
    pub fn sort(&mut self) {
        self.arcs.sort_unstable_keys();
        self.lines.sort_unstable_keys();
        let unsorted = std::mem::take(&mut self.stacks);
        let mut by_parent: Vec<(StackKey, u32)> = unsorted.keys().copied().zip(0..).collect();
        by_parent.sort_unstable();
        let children = |parent: Option<u32>| {
            let start = by_parent.partition_point(|(key, _)| key.parent < parent);
            let end = by_parent.partition_point(|(key, _)| key.parent <= parent);
            by_parent[start..end].iter().rev()
        };
        let mut pending: Vec<_> = children(None).map(|&(key, old)| (key, old)).collect();
        while let Some((key, old)) = pending.pop() {
            let parent = Some(self.stacks.insert_full(key, unsorted[old as usize]).0 as u32);
            pending.extend(children(Some(old)).map(|&(key, old)| (StackKey { parent, ..key }, old)));
        }
    }
}
