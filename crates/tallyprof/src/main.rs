//! The command line of tallyprof.

#![forbid(unsafe_code)]

mod inputs;
mod merge;
mod report;
mod terminal;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// A profiler for native programs: exact counts, sampled time, statistics that merge
#[derive(Parser)]
#[command(version, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Report(report::Arguments),
    Merge(merge::Arguments),
}

fn main() -> ExitCode {
    match Arguments::try_parse().map(|arguments| arguments.command) {
        Ok(Command::Report(arguments)) => report::run(&arguments),
        Ok(Command::Merge(arguments)) => merge::run(&arguments),
        Err(outcome) => terminal::print_usage(&outcome),
    }
}
