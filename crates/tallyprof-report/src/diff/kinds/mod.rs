//! The kinds of thing that a diff compares. A new kind is a file here and an entry in [`KINDS`].

mod functions;
mod marks;
mod matching;
mod runs;

use tallyprof_profile::Figures;

pub(super) use self::functions::stripped_modules;
pub(super) use self::matching::matches;
use super::figure::Figure;

/// In the order in which they are listed.
pub(super) static KINDS: [Kind; 4] = [runs::KIND, marks::PHASES, marks::COUNTERS, functions::KIND];

#[derive(Debug)]
pub(super) struct Kind {
    /// The `kind` of its rows.
    pub name: &'static str,
    /// Heads the column of names.
    pub noun: &'static str,
    /// The heading of the table in which a metric belongs.
    pub heading: fn(&str) -> &'static str,
    /// From the old and the new profile.
    pub figures: for<'a> fn([&'a Figures; 2]) -> Vec<Figure<'a>>,
    /// Whether its times are disjoint parts of a run's sampled time.
    pub times_are_parts: bool,
    /// Its times' claim on the chance of a false alarm. Any kind's other figures have a claim of 1.
    pub weight_of_times: f64,
    /// Whether it has many rows, to be sorted by verdict and size, or few, to be kept in their order.
    pub is_ranked: bool,
    /// Up to how many runs a profile keeps each run's value.
    pub kept_runs: u64,
}
