//! The flags for rustc, and cargo's way to them.
//!
//! Stable rustc has no flag for ThreadSanitizer, but runs LLVM's passes by name. The sanitizer's pass
//! works on functions with an attribute, which another pass can give to all.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::{Command, Stdio};

use tallyprof_launch::inheriting_command;

use crate::error::{Error, LEAST_LLVM};
use crate::hooks::link_flag;

/// Set for the commands that cargo runs, so that tallyprof knows when it is called as rustc's wrapper.
const UNDER_CARGO: &str = "TALLYPROF_WRAPS_RUSTC";
/// Cargo keeps builds apart by what the compiler says of its version. Raise it when the flags change.
pub const VERSION_LINE: &str = "tallyprof-instrument: 1";

const FLAGS: [&str; 5] = [
    "-Cllvm-args=-force-attribute=sanitize_thread -tsan-instrument-read-before-write -tsan-instrument-func-entry-exit=0",
    "-Cno-vectorize-loops",
    "-Cno-vectorize-slp",
    "-Cdebuginfo=2",
    "-Cstrip=none",
];
/// Wide vectors have no hook, so none are made, and those of intrinsics are split.
const PASSES: &[&str] = &["-Cpasses=forceattrs function(scalarizer<load-store;min-bits=128>,tsan)"];
const PASSES_BEFORE_LLVM_20: &[&str] = &[
    "-Cpasses=forceattrs function(scalarizer,tsan)",
    "-Cllvm-args=-scalarize-load-store -scalarize-min-bits=128",
];

/// The flags that run the passes, in the words of this compiler's LLVM.
fn passes(compiler: &OsStr, arguments: &[OsString]) -> Result<&'static [&'static str], Error> {
    let toolchain = arguments.first().filter(|first| first.as_encoded_bytes().starts_with(b"+"));
    let asked = Command::new(compiler).args(toolchain).arg("-vV").stdin(Stdio::null()).output();
    let output = asked.map_err(|cause| Error::NotStarted(compiler.to_owned(), cause))?;
    let text = String::from_utf8_lossy(&output.stdout);
    let major = |line: &str| line.strip_prefix("LLVM version: ")?.split('.').next()?.parse::<u32>().ok();
    match text.lines().find_map(major) {
        Some(llvm @ ..LEAST_LLVM) => {
            Err(Error::OldRust { version: text.lines().next().unwrap_or_default().to_owned(), llvm })
        }
        Some(..20) => Ok(PASSES_BEFORE_LLVM_20),
        _ => Ok(PASSES),
    }
}

pub fn rustc(compiler: &OsStr, arguments: &[OsString]) -> Result<Command, Error> {
    let runs_in_the_build =
        |word: &OsString| word == "proc-macro" || word.as_encoded_bytes().starts_with(b"build_script_");
    let is_for_the_build = |pair: &[OsString]| {
        pair[0].as_encoded_bytes().starts_with(b"--crate-") && runs_in_the_build(&pair[1])
    };
    let mut command = inheriting_command(compiler);
    // Even what is not instrumented may link a library that is.
    command.args(arguments).arg(format!("-Clink-arg={}", link_flag()?));
    if !arguments.windows(2).any(is_for_the_build) {
        command.args(FLAGS).args(passes(compiler, arguments)?);
    }
    Ok(command)
}

/// A wrapper, unlike `RUSTFLAGS`, leaves the flags of the user's own configuration in force.
pub fn cargo(cargo: &OsStr, arguments: &[OsString]) -> Result<Command, Error> {
    let mut command = inheriting_command(cargo);
    command.args(arguments).env("RUSTC_WRAPPER", env::current_exe()?).env(UNDER_CARGO, "1");
    // rustdoc has no wrapper, and links the tests in documentation with the instrumented library.
    if arguments.iter().any(|word| word == "test" || word == "t") {
        let name =
            if env::var_os("RUSTDOCFLAGS").is_some() { "RUSTDOCFLAGS" } else { "CARGO_BUILD_RUSTDOCFLAGS" };
        let flags = [env::var_os(name).unwrap_or_default(), format!("-Clink-arg={}", link_flag()?).into()];
        command.env(name, flags.join(OsStr::new(" ")));
    }
    Ok(command)
}

/// Whether this process was started by an instrumenting cargo, with `first` as the compiler to run.
pub fn is_call_from_cargo(first: &OsStr) -> bool {
    let is_compiler = |name: &OsStr| name == "rustc" || name == "clippy-driver";
    env::var_os(UNDER_CARGO).is_some() && Path::new(first).file_name().is_some_and(is_compiler)
}
