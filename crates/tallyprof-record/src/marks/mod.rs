//! From each thread's marks to phases and counters.
//!
//! `timeline` puts the marks of all threads in order of time, and `tally` follows them: `cycle`
//! gathers what happens in one cycle, and `rows` holds the statistics.

mod cycle;
mod doubts;
mod rows;
mod tally;
#[cfg(test)]
mod tests;
mod timeline;

pub use self::rows::Findings;
pub use self::timeline::Timeline;
use crate::event::{ProcessNumber, Tid};

/// Thread IDs alone do not do: the first thread keeps its own through `exec`.
pub type ThreadKey = (ProcessNumber, Tid);

/// What a program can do to the whole recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    Pause,
    Resume,
    Reset,
}
