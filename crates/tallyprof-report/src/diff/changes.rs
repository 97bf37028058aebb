//! The outcome of a diff, and what it was judged by.

use std::path::PathBuf;

use tallyprof_profile::Figures;

use super::judge::Row;
use super::lines::LineChange;
use super::moves::Move;

/// How changes are judged.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DiffOptions {
    /// A change whose whole interval is within this fraction is none. The default is 0.05.
    pub threshold: f64,
    /// The metrics that fail when their whole interval is above the threshold. `time` stands for
    /// every time, and `auto` for instructions if both counted them, and else for `time`. The default is none.
    pub fail_on: Vec<String>,
    /// Only functions whose name or module contains this, in any case, can fail.
    pub filter: Option<String>,
    /// Costs are judged for each call of this function.
    pub per: Option<String>,
    /// The part of the chance of a false alarm that this diff may take, if it is one of several looks at the same runs.
    pub share_of_risk: f64,
    /// Where the old and the new profile were read from, for a page to name.
    pub inputs: Option<[PathBuf; 2]>,
}

impl Default for DiffOptions {
    fn default() -> Self {
        DiffOptions {
            threshold: 0.05,
            fail_on: Vec::new(),
            filter: None,
            per: None,
            share_of_risk: 1.0,
            inputs: None,
        }
    }
}

/// The changes from one profile to another, each with its interval and verdict.
#[derive(Debug)]
pub struct Diff<'a> {
    pub(super) sides: [&'a Figures; 2],
    pub(super) options: DiffOptions,
    pub(super) paired: bool,
    pub(super) rows: Vec<Row<'a>>,
    pub(super) moves: Vec<Move>,
    pub(super) lines: Vec<LineChange<'a>>,
    pub(super) warnings: Vec<String>,
}

impl<'a> Diff<'a> {
    /// The rows, divided by their heading. No part is empty.
    pub(super) fn tables(&self) -> impl Iterator<Item = &[Row<'a>]> {
        self.rows.chunk_by(|one, next| one.figure.heading == next.figure.heading)
    }
}
