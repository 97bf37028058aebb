//! `tallyprof instrument`.

use std::ffi::OsString;
use std::process::{ExitCode, ExitStatus};

use tallyprof_instrument::{self as instrument, Error};

use crate::{run_status, terminal};

const EXAMPLES: &str = "\
Examples:
  tallyprof instrument gcc -O2 prog.c -o prog
  make CC=\"tallyprof instrument gcc\"
  CXX=\"tallyprof instrument clang++\" cmake -B build
  tallyprof instrument cargo build --release

Then: tallyprof record -- ./prog, and tallyprof report --view objects";

/// Build a program so that recording it counts every read and write
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// gcc, g++, gfortran, clang, clang++, rustc or cargo, and its arguments
    #[arg(value_name = "COMPILER", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn exit_code(outcome: Result<ExitStatus, Error>) -> ExitCode {
    terminal::status_of(outcome.map(run_status::of_exit).map_err(Into::into)).into()
}

pub fn run(arguments: &Arguments) -> ExitCode {
    let Some((compiler, arguments)) = arguments.command.split_first() else { return terminal::USAGE.into() };
    exit_code(instrument::run(compiler, arguments))
}

/// `None` unless an instrumenting cargo has called this process as its wrapper of rustc.
pub fn answer_cargo() -> Option<ExitCode> {
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    let (compiler, arguments) =
        words.split_first().filter(|(first, _)| instrument::is_call_from_cargo(first))?;
    Some(exit_code(instrument::answer_cargo(compiler, arguments)))
}
