//! The command line of tallyprof.

#![forbid(unsafe_code)]

mod command_line;
mod compare;
mod diff;
mod input_pipe;
mod inputs;
mod merge;
mod record;
mod recording;
mod report;
mod stat;
mod terminal;
mod verdict;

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
    Stat(stat::Arguments),
    Report(report::Arguments),
    Merge(merge::Arguments),
    Diff(diff::Arguments),
    Compare(compare::Arguments),
}

fn main() -> ExitCode {
    match Arguments::try_parse().map(|arguments| arguments.command) {
        Ok(Command::Record(arguments)) => record::run(&arguments),
        Ok(Command::Stat(arguments)) => stat::run(&arguments),
        Ok(Command::Report(arguments)) => report::run(&arguments),
        Ok(Command::Merge(arguments)) => merge::run(&arguments),
        Ok(Command::Diff(arguments)) => diff::run(&arguments),
        Ok(Command::Compare(arguments)) => compare::run(&arguments),
        Err(outcome) => {
            // Status 2 from `record` or `stat` would pass for the program's.
            let wraps = std::env::args_os().nth(1).is_some_and(|name| name == "record" || name == "stat");
            terminal::print_usage(&outcome, if wraps { record::OWN_FAILURE } else { terminal::USAGE })
        }
    }
}
