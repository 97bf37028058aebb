//! Seeded property tests: the laws of merging, and each statistic against an independent answer.

mod containers;
mod derive;
mod generate;
mod histogram;
mod laws;
mod scalars;
mod stretches;
mod summary;
