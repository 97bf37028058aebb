//! What a diff knows of a kind of thing.

use tallyprof_profile::Figures;

use crate::diff::figure::Figure;

#[derive(Debug)]
pub(in crate::diff) struct Kind {
    /// The `kind` of its rows.
    pub name: &'static str,
    /// Heads the column of names.
    pub noun: &'static str,
    /// From the old and the new profile.
    pub figures: for<'a> fn([&'a Figures; 2]) -> Vec<Figure<'a>>,
    /// Whether its figures of a sampled metric are disjoint parts of a run's.
    pub has_parts: bool,
    /// Its times' claim on the chance of a false alarm. Any kind's other figures have a claim of 1.
    pub weight_of_times: f64,
    /// Whether it has many rows, to be sorted by verdict and size, or few, to be kept in their order.
    pub is_ranked: bool,
    /// Up to how many runs a profile keeps each run's value.
    pub kept_runs: u64,
}
