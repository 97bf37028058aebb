//! The command line of tallyprof.

#![forbid(unsafe_code)]

mod inputs;
mod merge;
mod record;
mod recording;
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
    Record(record::Arguments),
    Report(report::Arguments),
    Merge(merge::Arguments),
}

fn main() -> ExitCode {
    match Arguments::try_parse().map(|arguments| arguments.command) {
        Ok(Command::Record(arguments)) => record::run(&arguments),
        Ok(Command::Report(arguments)) => report::run(&arguments),
        Ok(Command::Merge(arguments)) => merge::run(&arguments),
        Err(outcome) => {
            // Status 2 from `record` would pass for the program's.
            let is_record = std::env::args_os().nth(1).is_some_and(|command| command == "record");
            terminal::print_usage(&outcome, if is_record { record::OWN_FAILURE } else { terminal::USAGE })
        }
    }
}
