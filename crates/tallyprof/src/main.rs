//! The command line of tallyprof.

#![forbid(unsafe_code)]
#![cfg_attr(not(can_record), allow(dead_code, reason = "the commands that run programs are left out"))]

mod browse;
#[cfg(can_record)]
mod command_line;
#[cfg(can_record)]
mod compare;
mod completions;
mod debug_files;
mod debuginfod;
mod diff;
mod export;
mod gprof;
mod header;
mod inputs;
#[cfg(all(can_record, target_arch = "x86_64"))]
mod instrument;
#[cfg(can_record)]
mod job;
mod limits;
mod man;
mod merge;
mod mprofile;
mod output;
mod output_name;
mod pager;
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
mod selection;
#[cfg(can_record)]
mod stat;
#[cfg(can_record)]
mod stopping;
mod terminal;
mod values;
mod verdict;
mod writing;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::terminal::{exit_code, status_of};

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
    Browse(browse::Arguments),
    Merge(merge::Arguments),
    Diff(diff::Arguments),
    Mprofile(mprofile::Arguments),
    #[cfg(can_record)]
    Compare(compare::Arguments),
    Export(export::Arguments),
    Gprof(gprof::Arguments),
    Header(header::Arguments),
    #[cfg(all(can_record, target_arch = "x86_64"))]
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
    #[cfg(all(can_record, target_arch = "x86_64"))]
    if let Some(code) = instrument::answer_cargo() {
        return code;
    }
    if let Some(arguments) = gprof::arguments() {
        return gprof::run(arguments);
    }
    let command = match Arguments::try_parse() {
        Ok(arguments) => arguments.command,
        #[cfg(can_record)]
        Err(outcome) if gives_programs_status() => {
            return terminal::print_usage(&outcome, run_status::OWN_FAILURE);
        }
        Err(outcome) => return terminal::print_usage(&outcome, terminal::USAGE),
    };
    match command {
        #[cfg(can_record)]
        Command::Record(arguments) => run_status::exit_code(record::run(&arguments)),
        #[cfg(can_record)]
        Command::Stat(arguments) => run_status::exit_code(stat::run(&arguments)),
        Command::Report(arguments) => exit_code(report::run(&arguments)),
        Command::Browse(arguments) => status_of(browse::run(&arguments)).into(),
        Command::Merge(arguments) => exit_code(merge::run(&arguments)),
        Command::Diff(arguments) => status_of(diff::run(&arguments)).into(),
        Command::Mprofile(arguments) => exit_code(mprofile::run(&arguments)),
        #[cfg(can_record)]
        Command::Compare(arguments) => run_status::exit_code(Ok(status_of(compare::run(&arguments)))),
        Command::Export(arguments) => exit_code(export::run(&arguments)),
        Command::Gprof(_) => gprof::run(Vec::new()),
        Command::Header(_) => exit_code(header::run()),
        #[cfg(all(can_record, target_arch = "x86_64"))]
        Command::Instrument(arguments) => instrument::run(&arguments),
        Command::Completions(arguments) => exit_code(completions::run(&arguments, Arguments::command())),
        Command::Man(arguments) => exit_code(man::run(&arguments, Arguments::command())),
    }
}
