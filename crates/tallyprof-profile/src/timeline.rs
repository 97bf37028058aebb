//! What the threads of one run did, in order of time. Times are nanoseconds since the run began.

use crate::ids::{MetricId, Rename, Renaming, StackId};

/// A thread, for as long as it ran one program.
#[derive(Clone, Debug, Default)]
pub struct Life {
    /// When it began.
    pub start_ns: u64,
    /// When it ended, or the run did.
    pub end_ns: u64,
    /// 0 for the track that has many short threads together.
    pub pid: u32,
    /// The same as `pid` for a process's first thread.
    pub tid: u32,
    /// The name of its process.
    pub process: String,
    /// Its own name.
    pub thread: String,
    /// The start of a first thread's command line, or empty.
    pub command: String,
}

/// An amount of a metric that was spent in one stack, spread over some time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub start_ns: u64,
    pub length_ns: u64,
    pub metric: MetricId,
    pub stack: StackId,
    pub amount: u64,
}

impl Span {
    pub fn end_ns(&self) -> u64 {
        self.start_ns.saturating_add(self.length_ns)
    }
}

/// One occurrence of a phase or a cycle, in one thread.
#[derive(Clone, Debug)]
pub struct PhaseSpan {
    /// When it began.
    pub start_ns: u64,
    /// How long it took.
    pub length_ns: u64,
    /// As in the phases view.
    pub name: String,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Track {
    pub life: Life,
    pub spans: Vec<Span>,
    pub phases: Vec<PhaseSpan>,
}

impl Track {
    pub fn renamed(&self, renaming: &Renaming) -> Track {
        let mut track = self.clone();
        for span in &mut track.spans {
            (span.metric, span.stack) = (span.metric, span.stack).renamed(renaming);
        }
        track
    }
}
