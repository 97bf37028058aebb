//! Runs the compiler.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::{ExitStatus, Stdio};

use tallyprof_launch::files::descriptor_folder;
use tallyprof_launch::inheriting_command;

use crate::c_family;
use crate::error::Error;
use crate::rust::{self, VERSION_LINE};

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
    unlist_files_in(&format!("{}/", descriptor_folder()?.display()), arguments)?;
    Ok(status)
}

/// Runs the compiler for cargo.
///
/// # Errors
/// If it cannot be started.
pub fn answer_cargo(compiler: &OsStr, arguments: &[OsString]) -> Result<ExitStatus, Error> {
    if arguments.last().is_none_or(|last| last != "-vV") {
        return run(compiler, arguments);
    }
    let asked = inheriting_command(compiler).args(arguments).stderr(Stdio::inherit()).output();
    let output = asked.map_err(|cause| Error::NotStarted(compiler.to_owned(), cause))?;
    io::stdout().write_all(&[&output.stdout, VERSION_LINE.as_bytes(), b"\n"].concat())?;
    Ok(output.status)
}

const OPTION: &str = "--dependency-file";

fn dependency_file(arguments: &[OsString]) -> Option<&str> {
    let texts = arguments.iter().filter_map(|argument| argument.to_str()).filter(|&text| text != "-Xlinker");
    let mut words = texts.flat_map(|text| text.split(',')).skip_while(|word| !word.starts_with(OPTION));
    words.next()?.strip_prefix(OPTION)?.strip_prefix('=').or_else(|| words.next())
}

/// Keeps the hooks out of the list of inputs that a linker writes for make, if `arguments` ask for one.
/// Their path is gone by the next build, which would therefore link again.
fn unlist_files_in(folder: &str, arguments: &[OsString]) -> io::Result<()> {
    let Some((path, Ok(list))) = dependency_file(arguments).map(|it| (it, fs::read(it))) else {
        return Ok(());
    };
    // A line that stays may now be continued by an empty one, which make accepts.
    let is_kept = |line: &&[u8]| !line.trim_ascii_start().starts_with(folder.as_bytes());
    fs::write(path, list.split_inclusive(|&byte| byte == b'\n').filter(is_kept).collect::<Vec<_>>().concat())
}
