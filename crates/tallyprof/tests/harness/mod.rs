//! What all tests share: a folder to run scripts in, and readers of what tallyprof prints.

mod folder;
mod recording;
mod report;
mod setup;
mod terminal;

use proptest::test_runner::{Config, RngSeed};

pub use self::folder::{Folder, Outcome, SYSROOT, TESTS};
pub use self::recording::Recording;
pub use self::report::Report;
pub use self::setup::*;
pub use self::terminal::Terminal;

/// The same cases in every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() }
}
