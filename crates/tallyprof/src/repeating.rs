//! The options and the notes of the commands that repeat a program.

use std::ffi::OsString;
use std::io::{self, IsTerminal};

use anyhow::Result;
use tallyprof_launch::{Interruption, Round, RunLoop};

use crate::terminal;

#[derive(clap::Args)]
pub struct RepeatingArguments {
    /// Begin with this many runs of each command, and leave those out
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub warmup: u64,

    /// Run this shell command, unmeasured, before every run
    #[arg(long, value_name = "CMD")]
    prepare: Option<OsString>,
}

impl RepeatingArguments {
    pub fn run_loop(&self) -> Result<RunLoop> {
        Ok(RunLoop::new(self.warmup, self.prepare.as_deref())?)
    }
}

/// As in "warm-up run 1 of 2", where `noun` is "run".
pub fn name(noun: &str, Round { is_warmup, done, expected }: Round) -> String {
    format!("{}{noun} {} of {expected}", if is_warmup { "warm-up " } else { "" }, done + 1)
}

pub fn announce(noun: &str, round: Round) {
    if io::stderr().is_terminal() {
        terminal::print_note(name(noun, round));
    }
}

pub fn print_interruption(noun: &str, Interruption { round, had_begun, .. }: Interruption) {
    match had_begun {
        true => terminal::print_note(format_args!("{} was interrupted, and is left out", name(noun, round))),
        false => terminal::print_note(format_args!("interrupted before {}", name(noun, round))),
    }
}
