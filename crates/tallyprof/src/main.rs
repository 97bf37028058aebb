//! The command line of tallyprof.

#![forbid(unsafe_code)]
#![cfg_attr(not(can_record), allow(dead_code, reason = "the commands that run programs are left out"))]

#[cfg(can_record)]
mod command_line;
#[cfg(can_record)]
mod compare;
mod completions;
mod diff;
mod export;
mod gprof;
mod header;
mod inputs;
#[cfg(can_record)]
mod instrument;
#[cfg(can_record)]
mod job;
mod limits;
mod man;
mod merge;
mod mprofile;
mod output;
#[cfg(can_record)]
mod output_name;
mod progress;
#[cfg(can_record)]
mod record;
#[cfg(can_record)]
mod recording;
#[cfg(can_record)]
mod repeating;
mod report;
#[cfg(can_record)]
mod run_status;
#[cfg(can_record)]
mod saving;
#[cfg(can_record)]
mod selection;
mod stat;
mod terminal;
mod values;
mod verdict;
mod writing;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// A profiler for native programs: exact counts, sampled time, statistics that merge
#[derive(Parser)]
#[command(version, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[cfg(can_record)]
    Record(record::Arguments),
    #[cfg(can_record)]
    Stat(stat::Arguments),
    Report(report::Arguments),
    Merge(merge::Arguments),
    Diff(diff::Arguments),
    Mprofile(mprofile::Arguments),
    #[cfg(can_record)]
    Compare(compare::Arguments),
    Export(export::Arguments),
    Gprof(gprof::Arguments),
    Header(header::Arguments),
    #[cfg(can_record)]
    Instrument(instrument::Arguments),
    Completions(completions::Arguments),
    Man(man::Arguments),
}

#[cfg(can_record)]
#[global_allocator]
static ALLOCATOR: tallyprof_record::Allocator = tallyprof_record::Allocator;

fn main() -> ExitCode {
    #[cfg(can_record)]
    tallyprof_record::Allocator::prepare(if gives_programs_status() { run_status::OWN_FAILURE } else { 1 });
    limits::with_enough_stack(run)
}

/// The usual statuses for failures would then pass for the program's.
#[cfg(can_record)]
fn gives_programs_status() -> bool {
    std::env::args_os().nth(1).is_some_and(|name| name == "record" || name == "stat")
}

#[inline(never)]
fn run() -> ExitCode {
    #[cfg(can_record)]
    if let Some(code) = instrument::answer_cargo() {
        return code;
    }
    if let Some(arguments) = gprof::arguments() {
        return gprof::run(arguments);
    }
    match Arguments::try_parse().map(|arguments| arguments.command) {
        #[cfg(can_record)]
        Ok(Command::Record(arguments)) => record::run(&arguments),
        #[cfg(can_record)]
        Ok(Command::Stat(arguments)) => stat::run(&arguments),
        Ok(Command::Report(arguments)) => report::run(&arguments),
        Ok(Command::Merge(arguments)) => merge::run(&arguments),
        Ok(Command::Diff(arguments)) => diff::run(&arguments),
        Ok(Command::Mprofile(arguments)) => mprofile::run(&arguments),
        #[cfg(can_record)]
        Ok(Command::Compare(arguments)) => compare::run(&arguments),
        Ok(Command::Export(arguments)) => export::run(&arguments),
        Ok(Command::Gprof(_)) => gprof::run(Vec::new()),
        Ok(Command::Header(_)) => header::run(),
        #[cfg(can_record)]
        Ok(Command::Instrument(arguments)) => instrument::run(&arguments),
        Ok(Command::Completions(arguments)) => completions::run(&arguments, Arguments::command()),
        Ok(Command::Man(arguments)) => man::run(&arguments, Arguments::command()),
        #[cfg(can_record)]
        Err(outcome) if gives_programs_status() => terminal::print_usage(&outcome, run_status::OWN_FAILURE),
        Err(outcome) => terminal::print_usage(&outcome, terminal::USAGE),
    }
}
