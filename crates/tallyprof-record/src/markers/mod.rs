//! From each thread's marks to phases and counters.
//!
//! `logs` copies them out, `timeline` puts them in order of time, and `matcher` pairs them:
//! `cycle` gathers what happens in one cycle, and `rows` holds the statistics.

mod cycle;
pub mod logs;
mod matcher;
mod problems;
mod rows;
#[cfg(test)]
mod tests;
mod timeline;

pub use self::rows::MarkerResults;
pub use self::timeline::Timeline;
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
