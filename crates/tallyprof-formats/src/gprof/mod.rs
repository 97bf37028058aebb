//! GNU gprof's command line and listings, over gmon.out files and profiles of any other format.

mod analysis;
mod command;
mod counts;
mod data;
mod explanations;
mod flat;
mod from_gmon;
mod from_profile;
mod graph;
mod index;
mod label;
mod run;
mod symspec;

pub use command::{Command, HELP, Request, UsageError};
pub use run::{GprofError, Output};
