//! Has a compiler build a program that reports its accesses to memory.
//!
//! Every compiler is made to emit the calls of ThreadSanitizer, and to link our hooks in place of its
//! library. The files that this takes are in memory, so nothing is installed or left behind.

mod c_family;
mod dependencies;
mod rust;
mod wide_vectors;

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::IntoRawFd;
use std::path::Path;
use std::process::ExitStatus;

use nix::sys::memfd::{MFdFlags, memfd_create};
use tallyprof_runtime::HOOKS_IMAGE;

pub use self::rust::{answer_cargo, is_call_from_cargo};
pub(crate) use self::wide_vectors::function_with_unseen_vectors;

/// Why a command cannot be instrumented.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The compiler does not start.
    #[error("cannot run {}: {}; name a compiler that is installed", .0.display(), .1)]
    NotStarted(OsString, io::Error),
    /// It is some other program.
    #[error(
        "{} is not gcc, g++, gfortran, clang, clang++, rustc or cargo; name the compiler itself, \
         as in make CC=\"tallyprof instrument gcc\"", .0.display()
    )]
    NotACompiler(OsString),
    /// The command asks for a sanitizer.
    #[error("{0} cannot be combined with counting accesses; build without it")]
    Sanitizer(String),
    /// The LLVM of this rustc cannot add the hooks.
    #[error(
        "{version} has LLVM {llvm}, which cannot count accesses; use Rust {} or later, with LLVM {} or later",
        rust::LEAST_RUST,
        rust::LEAST_LLVM
    )]
    OldRust {
        /// As the compiler states it.
        version: String,
        /// The major version.
        llvm: u32,
    },
    /// The system refused something.
    #[error("cannot hand the hooks to the compiler: {0}; /proc must be mounted")]
    System(#[from] io::Error),
}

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
    dependencies::remove_files_in(&own_descriptors()?, arguments)?;
    Ok(status)
}

fn own_descriptors() -> io::Result<String> {
    Ok(format!("/proc/{}/fd/", fs::read_link("/proc/self")?.display()))
}

/// The path of a new file with this content, which lasts as long as this process.
fn file_in_memory(name: &str, content: &[u8]) -> io::Result<String> {
    let mut file = File::from(memfd_create(name, MFdFlags::MFD_CLOEXEC)?);
    file.write_all(content)?;
    Ok(format!("{}{}", own_descriptors()?, file.into_raw_fd()))
}

/// What a C compiler is to pass on to the linker.
fn link_flag() -> io::Result<String> {
    Ok(format!(
        "-Wl,{},--wrap=memcpy,--wrap=memmove,--wrap=memset",
        file_in_memory("tallyprof-hooks", HOOKS_IMAGE)?
    ))
}
