//! Where one metric's cost went within one task: by thread, stack, arc, line, instruction and site.

use tallyprof_stats::Counter;

use crate::ids::{FileId, FunctionId, Map, Rename, Renaming, SiteId, StackId, absorb};
use crate::summaries::FunctionSummaries;

/// The caller and the callee.
pub(crate) type ArcKey = (FunctionId, FunctionId);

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

impl Rename for LineKey {
    fn renamed(self, renaming: &Renaming) -> LineKey {
        let ((host, function), file) = ((self.host, self.function), self.file).renamed(renaming);
        LineKey { host, function, file, ..self }
    }
}

/// Instructions of one line that follow each other, and each cost the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct InstructionKey {
    pub line: LineKey,
    /// Of the first, as its module's file states it.
    pub address: u64,
    /// Four bits for the length of each but the last, from the lowest up.
    pub lengths: u64,
}

impl InstructionKey {
    /// For as many of `addresses` as one can stand for, which are taken off.
    pub fn take(line: LineKey, addresses: &mut &[u64]) -> Option<InstructionKey> {
        let mut key = InstructionKey { line, address: *addresses.first()?, lengths: 0 };
        let lengths = addresses.array_windows().map(|[one, next]| next.wrapping_sub(*one));
        let fitting = lengths.take_while(|length| (1..16).contains(length)).zip((0..u64::BITS).step_by(4));
        *addresses =
            &addresses[1 + fitting.inspect(|(length, shift)| key.lengths |= length << shift).count()..];
        Some(key)
    }

    pub fn addresses(self) -> impl Iterator<Item = u64> {
        let next = |&(address, lengths): &(u64, u64)| {
            (lengths % 16 != 0).then(|| (address.wrapping_add(lengths % 16), lengths / 16))
        };
        std::iter::successors(Some((self.address, self.lengths)), next).map(|(address, _)| address)
    }
}

impl Rename for InstructionKey {
    fn renamed(self, renaming: &Renaming) -> InstructionKey {
        InstructionKey { line: self.line.renamed(renaming), ..self }
    }
}

/// The counters are totals over all runs.
#[derive(Clone, Debug, Default)]
pub(crate) struct Breakdown {
    /// Over the threads that ran each function, zeros included. Threads have different jobs, so the others
    /// take no part.
    pub threads: FunctionSummaries,
    /// Of the samples that ended in each node.
    pub stacks: Map<StackId, [Counter; 1]>,
    /// With inlined functions folded into their hosts, and with them as frames of their own.
    pub arcs: Map<ArcKey, [Counter; 2]>,
    /// Self, total and own.
    pub lines: Map<LineKey, [Counter; 3]>,
    pub instructions: Map<InstructionKey, [Counter; 1]>,
    pub sites: Map<SiteId, [Counter; 1]>,
    /// How much of a site's amount was of each size: up to 2 to that power.
    pub sizes: Map<(SiteId, u8), [Counter; 1]>,
}

absorb!(Breakdown { threads, stacks, arcs, lines, instructions, sites, sizes });
