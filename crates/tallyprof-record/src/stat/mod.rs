//! Measures whole runs of a program, which is not sampled, and not changed unless it has markers.
//!
//! A [`Meter`] makes one [`Measurement`] at a time. [`Measurements`] decides which of them count, and
//! makes their profile.

mod counter;
mod event;
mod measurements;
mod meter;
mod outliers;

pub use event::{EventError, PerfEvent};
pub use measurements::Measurements;
pub use meter::{Measurement, Meter};

/// Makes a property test quick, and the same every time.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() }
}
