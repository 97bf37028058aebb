//! The exit status of the commands that run a program.

use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

use anyhow::Result;
use tallyprof_launch::{Error, Interruption, RunLoop};

use crate::terminal;

/// The statuses of `env` and `timeout`, which leave the lower ones to the program.
pub const OWN_FAILURE: u8 = 125;
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;
const KILLED: u8 = 128;
const INTERRUPTED: u8 = KILLED + 2;

/// The program's status, or the one that stands for the error, which is printed.
pub fn exit_code(outcome: Result<u8>) -> ExitCode {
    if outcome.as_ref().is_ok_and(|&status| status == INTERRUPTED) {
        tallyprof_launch::end_if_ctrl_c_was_typed();
    }
    ExitCode::from(outcome.unwrap_or_else(|error| {
        terminal::print_error(&error);
        match error.downcast_ref() {
            Some(Error::NotFound(_)) => NOT_FOUND,
            Some(Error::NotExecutable(..)) => CANNOT_RUN,
            _ => OWN_FAILURE,
        }
    }))
}

/// What a shell gives for it.
pub fn of_exit(status: ExitStatus) -> u8 {
    status.code().map(|code| code as u8).or(status.signal().map(of_signal)).unwrap_or(OWN_FAILURE)
}

/// What a shell gives for a program that the signal killed.
pub fn of_signal(signal: i32) -> u8 {
    KILLED + signal as u8
}

/// That of the first failure, or else of the signal that cut the series short.
pub fn of_series(run_loop: &RunLoop, interruption: Option<Interruption>) -> u8 {
    run_loop.first_failure().map(of_exit).or(interruption.map(|it| of_signal(it.signal))).unwrap_or(0)
}
