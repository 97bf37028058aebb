//! Phases and counters, from a program's markers or from a log.

mod all_runs;
mod counter;
mod phase;
mod quantile;
mod run;

pub(crate) use self::all_runs::{Marks, OverRuns};
pub use self::counter::{CounterKind, CounterStats};
pub use self::phase::{Occurrence, PhaseStats, WorkerSpans, WorkerTimes};
pub(crate) use self::run::{Amount, AmountKey, RunMarks};
pub use self::run::{MarkSource, Measure};
