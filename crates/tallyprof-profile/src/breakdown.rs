//! Where one metric's cost went within one task: by thread, stack, arc, line and instruction.

use tallyprof_stats::Counter;

use crate::ids::{FileId, FunctionId, Map, Rename, Renaming, StackId, absorb};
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct InstructionKey {
    pub line: LineKey,
    /// As its module's file states it.
    pub address: u64,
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
    /// Self and total.
    pub lines: Map<LineKey, [Counter; 2]>,
    pub instructions: Map<InstructionKey, [Counter; 1]>,
}

absorb!(Breakdown { threads, stacks, arcs, lines, instructions });
