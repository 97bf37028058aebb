//! `tallyprof header`.

use std::io::{self, Write};

use anyhow::{Result, anyhow};

use crate::terminal::allow_broken_pipe;

const EXAMPLES: &str = "\
Rust programs use the crate tallyprof-probe instead.

Examples:
  tallyprof header > tallyprof.h";

/// Print tallyprof.h, the markers for phases and counters in C and C++
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments;

pub fn run() -> Result<()> {
    allow_broken_pipe(io::stdout().write_all(tallyprof_probe::C_HEADER.as_bytes()))
        .map_err(|cause| anyhow!("cannot write the header: {cause}; send it to another place"))
}
