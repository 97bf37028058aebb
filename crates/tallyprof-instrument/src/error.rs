//! Why a command cannot be instrumented.

use std::ffi::OsString;
use std::io;

/// The first that can give an attribute to all functions.
pub const LEAST_LLVM: u32 = 18;
const LEAST_RUST: &str = "1.78";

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
        "{version} has LLVM {llvm}, which cannot count accesses; use Rust {LEAST_RUST} or later, with LLVM {LEAST_LLVM} or later"
    )]
    OldRust {
        /// As the compiler states it.
        version: String,
        /// The major version.
        llvm: u32,
    },
    /// The system refused something.
    #[error("cannot hand the hooks to the compiler: {0}")]
    System(#[from] io::Error),
}
