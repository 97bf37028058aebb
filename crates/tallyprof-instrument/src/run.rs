//! Runs the compiler.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::Path;
use std::process::{ExitStatus, Stdio};

use tallyprof_launch::files::descriptor_folder;
use tallyprof_launch::inheriting_command;

use crate::error::Error;
use crate::rust::{self, VERSION_LINE};
use crate::{c_family, dependencies};

/// Runs `compiler` with `arguments`, and with those that instrument what it builds.
///
/// # Errors
/// If `compiler` is none that can be instrumented, or the arguments rule that out.
pub fn run(compiler: &OsStr, arguments: &[OsString]) -> Result<ExitStatus, Error> {
    let mut command = match Path::new(compiler).file_name().and_then(OsStr::to_str) {
        Some("cargo") => rust::cargo(compiler, arguments),
        Some("rustc" | "clippy-driver") => rust::rustc(compiler, arguments),
        _ => c_family::command(compiler, arguments),
    }?;
    let status = command.status().map_err(|cause| Error::NotStarted(compiler.to_owned(), cause))?;
    dependencies::remove_files_in(&format!("{}/", descriptor_folder()?.display()), arguments)?;
    Ok(status)
}

/// Runs the compiler for cargo.
///
/// # Errors
/// If it cannot be started.
pub fn answer_cargo(compiler: &OsStr, arguments: &[OsString]) -> Result<ExitStatus, Error> {
    let not_started = |cause| Error::NotStarted(compiler.to_owned(), cause);
    if arguments.last().is_none_or(|last| last != "-vV") {
        return run(compiler, arguments);
    }
    let output = inheriting_command(compiler)
        .args(arguments)
        .stderr(Stdio::inherit())
        .output()
        .map_err(not_started)?;
    io::stdout().write_all(&[&output.stdout, VERSION_LINE.as_bytes(), b"\n"].concat())?;
    Ok(output.status)
}
