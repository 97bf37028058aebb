//! Why a report cannot be made.

/// Why a report cannot be made. The messages hold the user's text as it is: see [`crate::visible`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum Error {
    /// The view has no such column.
    #[error("the {view} view cannot sort by '{key}'; its keys are {}", keys.join(", "))]
    SortKey { view: &'static str, key: String, keys: Vec<String> },
    /// A function was chosen for a view that has none.
    #[error("the {view} view has no functions to choose from; --filter narrows it by name")]
    NoFunctionsInView { view: &'static str },
    /// No function's name has that part.
    #[error("no function in the profile matches '{name}'; {}", advice(.candidates))]
    NoSuchFunction { name: String, candidates: Vec<String> },
    /// Several names have that part.
    #[error("'{name}' is part of {count} function names; give more of one, such as:")]
    AmbiguousFunction { name: String, count: usize, candidates: Vec<String> },
    /// It matches only functions that have no rows of their own.
    #[error("'{name}' was only seen inlined into other functions; add --inlines")]
    OnlyInlined { name: String },
    /// An option for the costs of functions was given to a view that has none.
    #[error(
        "{option} is for the costs of functions, which the {view} view does not show; --filter narrows it by name"
    )]
    NoCostsInView { view: &'static str, option: &'static str },
    /// The profile has no such metric of functions.
    #[error("the profile has no metric '{name}'; {}", choices(.metrics, "it measured none, so leave out --metric"))]
    NotMeasured { name: String, metrics: Vec<String> },
    /// No process, or no thread, has that name.
    #[error("no {noun} in the profile matches '{name}'; {}", choices(.names, "it names none, as a new recording would"))]
    NoSuchTask { noun: &'static str, name: String, names: Vec<String> },
    /// Several have that part in their names.
    #[error("'{name}' is part of several {noun} names; give one of {}", names.join(", "))]
    AmbiguousTask { noun: &'static str, name: String, names: Vec<String> },
    /// The profile cannot be divided by process or thread.
    #[error(transparent)]
    Split(#[from] tallyprof_profile::SplitError),
    /// No phase has that name.
    #[error("the profile has no phase '{name}'; {}", phase_advice(.phases))]
    NoSuchPhase { name: String, phases: Vec<String> },
    /// Several phases' names end so.
    #[error("'{name}' is a phase of several cycles; give one of {}", phases.join(", "))]
    AmbiguousPhase { name: String, phases: Vec<String> },
    /// There are phases, but no samples to restrict.
    #[error("--phase restricts sampled time, and the profile has none; `tallyprof record` samples it")]
    PhaseNotSampled,
    /// An option for buckets of memory was given to a view that has none.
    #[error(
        "{option} does not apply to the {view} view; use it with --view memory, or with --view objects and --object"
    )]
    NoBucketsInView { view: &'static str, option: &'static str },
    /// No object's name has that part.
    #[error("no object in the profile matches '{name}'; {}",
        if candidates.is_empty() { "it holds none, so leave out --object" } else { "the busiest are:" })]
    NoSuchObject { name: String, candidates: Vec<String> },
    /// Several names have that part.
    #[error("'{name}' is part of the names of {count} objects; give more of one, such as:")]
    AmbiguousObject { name: String, count: usize, candidates: Vec<String> },
    /// A gate on it could never fail.
    #[error("--fail-on {name} names no metric that both sides measured; choose from {}{}",
        metrics.join(", "), if name == "calls" { ", or record with --calls" } else { "" })]
    NoSuchMetric { name: String, metrics: Vec<String> },
    /// The format has no use for an option.
    #[error("{option} does not apply to --format {format}; leave it out{}",
        if *format == "html" { ", and use the controls on the page" } else { "" })]
    NotForFormat { option: &'static str, format: &'static str },
    /// There is nothing to draw a flame graph from.
    #[error(
        "{0} no sampled stacks to draw a flame graph from; `tallyprof record` samples them, and --format html shows the rest"
    )]
    NoStacks(&'static str),
    /// There is nothing to compare.
    #[error("the two profiles have no measurement in common; record both in the same way")]
    NothingInCommon,
}

fn advice(candidates: &[String]) -> &'static str {
    if candidates.is_empty() { "it holds none, so leave out --function" } else { "the costliest are:" }
}

fn choices(names: &[String], without: &str) -> String {
    if names.is_empty() { without.to_owned() } else { format!("choose from {}", names.join(", ")) }
}

fn phase_advice(phases: &[String]) -> String {
    match phases {
        [] => "it holds none, so leave out --phase".to_owned(),
        _ => format!("--view phases lists them all, such as {}", phases.join(", ")),
    }
}

impl Error {
    /// Whether the options are wrong whatever the profile.
    pub fn is_usage(&self) -> bool {
        matches!(
            self,
            Error::SortKey { .. }
                | Error::NoFunctionsInView { .. }
                | Error::NoBucketsInView { .. }
                | Error::NoCostsInView { .. }
                | Error::NotForFormat { .. }
        )
    }

    /// Names to offer after the message, the most costly first.
    pub fn candidates(&self) -> &[String] {
        match self {
            Error::NoSuchFunction { candidates, .. }
            | Error::AmbiguousFunction { candidates, .. }
            | Error::NoSuchObject { candidates, .. }
            | Error::AmbiguousObject { candidates, .. } => candidates,
            _ => &[],
        }
    }
}
