//! What the writer of a format gives.

pub(crate) const NO_STACKS: &str = "the profile had no stacks, so this export holds self time alone, and callers have no total \
                         time; --to callgrind keeps the estimate of that";

/// The contents of a file.
#[derive(Debug)]
#[non_exhaustive]
pub struct Exported {
    /// All of them.
    pub bytes: Vec<u8>,
    /// Sentences for the user, on what the format could not hold.
    pub notes: Vec<String>,
}

/// Why a profile cannot be written in a format.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ExportError {
    /// The format needs the program.
    #[error("a gmon.out holds addresses, so it needs the program; name that with --exe")]
    NoProgram,
    /// The program cannot be read.
    #[error("{0}; give --exe the program that was profiled")]
    Program(tallyprof_symbols::Error),
    /// The profile is not of this program.
    #[error("this build of {0} is not in the profile; give the very program that was profiled")]
    OtherProgram(String),
    /// There is nothing that the format could hold.
    #[error("the profile has no {0}; `tallyprof record` takes them")]
    Empty(&'static str),
    /// The format needs stacks or lines.
    #[error("the metric {0} has no stacks; --to pprof takes it")]
    NoStacks(String),
    /// Even repeated records cannot hold the counts.
    #[error("the counts are too large for a gmon.out of 256 MiB; export fewer runs, or to another format")]
    TooLargeForGmon,
    /// A total does not fit the numbers of this format.
    #[error("the totals are too large for {0}'s numbers; export fewer runs, or to another format")]
    TooLarge(&'static str),
}
