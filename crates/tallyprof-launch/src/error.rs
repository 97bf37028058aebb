//! Why there is no run.

use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;

/// Why a command cannot be run, or measured as was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no such program.
    #[error("{0}")]
    NotFound(String),
    /// The program exists, but cannot be run.
    #[error("cannot run {}: {}; it must be a program or script that you may execute", .0.display(), .1)]
    NotExecutable(PathBuf, io::Error),
    /// The command that prepares each run has failed.
    #[error("the --prepare command failed ({0}); if that is expected, end it with `|| true`")]
    Preparation(ExitStatus),
    /// A way of measuring, such as perf or an emulator, is not to be had. The text names the remedy.
    #[error("{0}")]
    Unavailable(String),
    /// The system refused something.
    #[error("cannot {0}: {1}")]
    System(&'static str, io::Error),
}

/// For `map_err`. `action` follows the word "cannot".
pub fn failed_to<E: Into<io::Error>>(action: &'static str) -> impl FnOnce(E) -> Error {
    move |cause| Error::System(action, cause.into())
}
