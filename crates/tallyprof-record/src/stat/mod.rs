//! Measures whole runs of a program, which is not sampled, and not changed unless it has markers.
//!
//! A [`Meter`] makes one [`Measurement`] at a time. A [`Series`] decides which of them count, and
//! makes their profile.

mod counter;
mod event;
mod markers;
mod meter;
mod outliers;
mod series;
mod tree;

pub use event::{Event, EventError};
pub use meter::{Measurement, Meter};
pub use series::Series;

/// How to measure.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// What to count, beyond what the kernel accounts for every process.
    pub events: Vec<Event>,
    /// The shell command of [`Meter::prepare`].
    pub prepare: Option<std::ffi::OsString>,
    /// Texts of the form `KEY=VALUE`, stored with each run.
    pub labels: Vec<String>,
    /// Whether failed runs count even when others succeeded.
    pub keep_failed: bool,
    /// Loads the runtime to collect markers, even if the executable itself has none.
    pub markers: bool,
}

/// Makes a property test quick, and the same every time.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() }
}
