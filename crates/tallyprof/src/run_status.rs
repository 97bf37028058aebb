//! The exit status of the commands that run a program.

use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

use anyhow::Result;
use tallyprof_record::Error;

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
        tallyprof_record::end_if_ctrl_c_was_typed();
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

pub fn failure(status: ExitStatus) -> Option<u8> {
    let code = status.code().or(status.signal().map(|signal| i32::from(KILLED) + signal))?;
    (code != 0).then_some(code as u8)
}

/// What a shell gives for a program that the signal killed.
pub fn of_signal(signal: i32) -> u8 {
    KILLED + signal as u8
}
