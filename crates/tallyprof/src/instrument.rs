//! `tallyprof instrument`.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use tallyprof_record::instrument::{self, Error};

use crate::terminal;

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

fn fail(error: Error) -> ExitCode {
    terminal::print_error(&error.into());
    ExitCode::FAILURE
}

/// Becomes the compiler.
pub fn run(arguments: &Arguments) -> ExitCode {
    let Some((compiler, arguments)) = arguments.command.split_first() else { return terminal::USAGE.into() };
    fail(match instrument::command(compiler, arguments) {
        Ok(mut command) => Error::NotStarted(compiler.clone(), command.exec()),
        Err(error) => error,
    })
}

/// `None` unless an instrumenting cargo has called this process as its wrapper of rustc.
pub fn answer_cargo() -> Option<ExitCode> {
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    let (compiler, arguments) =
        words.split_first().filter(|(first, _)| instrument::is_call_from_cargo(first))?;
    let code = |status: std::process::ExitStatus| ExitCode::from(status.code().unwrap_or(1) as u8);
    Some(instrument::answer_cargo(compiler, arguments).map_or_else(fail, code))
}
