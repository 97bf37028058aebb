//! Texts about the runs, kept as counted sets.

use std::collections::BTreeMap;

use crate::ids::Count;

/// A kind of text that describes a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fact {
    /// The command line, quoted for a shell.
    Command,
    /// The machine's name.
    Host,
    /// The processor's model.
    Cpu,
    /// What the C library picks its routines by: the processor's features, and the user's settings.
    Routines,
    /// What took the samples, such as `perf` or `timer`, or the kind of file that they came from.
    Sampler,
    /// The user's own `KEY=VALUE`.
    Label,
    /// A pattern for the functions within which instructions and calls were counted.
    Within,
    /// How a run that did not succeed ended, such as `exited with status 1`.
    Failure,
    /// A reason to doubt the figures. It holds no number that differs from run to run.
    Warning,
    /// The name of an event that was asked for, but that the machine would not count.
    Unsupported,
    /// The name of an event that was asked for, but never had a turn on a counter.
    Uncounted,
}

impl Fact {
    /// The name of the kind, in files and tables.
    pub fn key(self) -> &'static str {
        match self {
            Fact::Command => "command",
            Fact::Host => "host",
            Fact::Cpu => "cpu",
            Fact::Routines => "routines",
            Fact::Sampler => "sampler",
            Fact::Label => "label",
            Fact::Within => "within",
            Fact::Failure => "failure",
            Fact::Warning => "warning",
            Fact::Unsupported => "unsupported",
            Fact::Uncounted => "uncounted",
        }
    }
}

/// By kind and text, the number of ranks that gave it.
pub(crate) type Facts = BTreeMap<(String, String), Count>;
