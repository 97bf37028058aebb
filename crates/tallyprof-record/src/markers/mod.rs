//! From each thread's marks to phases and counters.
//!
//! `logs` copies them out, `sequencer` puts them in order of time, and `matcher` pairs them:
//! `cycle` gathers what happens in one cycle, and `rows` holds the statistics.

mod cycle;
pub mod logs;
mod matcher;
mod occurrences;
mod problems;
mod rows;
mod sequencer;
#[cfg(test)]
mod tests;

pub use self::rows::MarkerResults;
pub use self::sequencer::Sequencer;
use crate::ids::{ProcessNumber, Tid};

/// Thread IDs alone do not do: the first thread keeps its own through `exec`.
pub type ThreadKey = (ProcessNumber, Tid);

/// What a program can do to the whole recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    Pause,
    Resume,
    Reset,
}
