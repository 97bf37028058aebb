//! `tallyprof header`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::anyhow;

use crate::terminal;

const EXAMPLES: &str = "\
Rust programs use the crate tallyprof-probe instead.

Examples:
  tallyprof header > tallyprof.h";

/// Print tallyprof.h, the markers for phases and counters in C and C++
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments;

pub fn run() -> ExitCode {
    match io::stdout().write_all(tallyprof_probe::C_HEADER.as_bytes()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            terminal::print_error(&anyhow!("cannot write the header: {cause}; send it to another place"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
