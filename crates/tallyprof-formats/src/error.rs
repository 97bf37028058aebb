//! Why a file gave no profile.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use tallyprof_profile::{FormatError, MergeError};

/// A [`Fault`] in a file.
#[derive(Debug, thiserror::Error)]
#[error("{}{}: {fault}", fault.lead(), path.display())]
#[non_exhaustive]
pub struct Error {
    /// The file, as it was given.
    pub path: PathBuf,
    /// What is wrong with it.
    pub fault: Fault,
}

/// Where in a file something is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Position {
    /// The file as a whole.
    Whole,
    /// A line, from 1.
    Line(u64),
    /// An offset, from 0. In a gzipped file it counts the expanded bytes.
    Byte(u64),
}

/// What is wrong with a file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// The system refused to open or read it.
    #[error("{0}; check the path and its permissions")]
    Io(io::Error),
    /// It is a damaged `.tally` file.
    #[error(transparent)]
    Profile(FormatError),
    /// It does not go with the files before it.
    #[error(transparent)]
    Merge(MergeError),
    /// It is of no known format, breaks its format's rules or one of our limits, or needs an option.
    #[error("{position}{problem}; {remedy}")]
    #[allow(missing_docs)]
    Content { position: Position, problem: String, remedy: String },
}

impl Fault {
    pub(crate) fn at(position: Position, problem: impl Into<String>, remedy: impl Into<String>) -> Fault {
        Fault::Content { position, problem: problem.into(), remedy: remedy.into() }
    }

    pub(crate) fn whole(problem: impl Into<String>, remedy: impl Into<String>) -> Fault {
        Fault::at(Position::Whole, problem, remedy)
    }

    pub(crate) fn in_file(self, path: &Path) -> Error {
        Error { path: path.to_owned(), fault: self }
    }

    fn lead(&self) -> &'static str {
        match self {
            Fault::Io(_) => "cannot read ",
            Fault::Merge(_) => "cannot merge ",
            _ => "",
        }
    }
}

/// Gives back a fault that was passed through a reader.
impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Fault {
        error.downcast().unwrap_or_else(Fault::Io)
    }
}

impl fmt::Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Position::Whole => Ok(()),
            Position::Line(line) => write!(formatter, "line {line}: "),
            Position::Byte(offset) => write!(formatter, "byte {offset}: "),
        }
    }
}
