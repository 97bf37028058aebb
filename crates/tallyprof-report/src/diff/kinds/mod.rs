//! The kinds of thing that a diff compares. A new kind is a file here and an entry in [`KINDS`].

mod functions;
mod marks;
mod matching;
mod runs;

pub(super) use self::functions::stripped_modules;
pub(super) use self::matching::matches;
use super::figure::Kind;

/// In the order in which they are listed.
pub(super) static KINDS: [Kind; 4] = [runs::KIND, marks::PHASES, marks::COUNTERS, functions::KIND];
