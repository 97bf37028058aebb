//! Why a report cannot be made.

/// Why a report cannot be made. The messages hold the user's text as it is: see [`crate::visible`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages explain the variants")]
pub enum Error {
    #[error("the {view} view cannot sort by '{key}'; its keys are {}", keys.join(", "))]
    SortKey { view: &'static str, key: String, keys: Vec<String> },
    #[error("the {view} view has no functions to choose from; --filter narrows it by name")]
    NoFunctionsInView { view: &'static str },
    #[error("no function in the profile matches '{name}'; {}", offer(.candidates, "--function", "the costliest are:"))]
    NoSuchFunction { name: String, candidates: Vec<String> },
    #[error("'{name}' is part of {count} function names; give more of one, such as:")]
    AmbiguousFunction { name: String, count: usize, candidates: Vec<String> },
    /// It matches only functions that have no rows of their own.
    #[error("'{name}' was only seen inlined into other functions; add --inlines")]
    OnlyInlined { name: String },
    #[error(
        "{option} is for the costs of functions, which the {view} view does not show; --filter narrows it by name"
    )]
    NoCostsInView { view: &'static str, option: &'static str },
    #[error("the profile has no metric '{name}'; {}", choices(.metrics, "it measured none, so leave out --metric"))]
    NotMeasured { name: String, metrics: Vec<String> },
    #[error("no {noun} in the profile matches '{name}'; {}", choices(.names, "it names none, as a new recording would"))]
    NoSuchTask { noun: &'static str, name: String, names: Vec<String> },
    #[error("'{name}' is part of several {noun} names; give one of {}", names.join(", "))]
    AmbiguousTask { noun: &'static str, name: String, names: Vec<String> },
    #[error(transparent)]
    Split(#[from] tallyprof_profile::SplitError),
    #[error("the profile has no phase '{name}'; {}",
        offer(.phases, "--phase", &format!("--view phases lists them all, such as {}", .phases.join(", "))))]
    NoSuchPhase { name: String, phases: Vec<String> },
    #[error("'{name}' is a phase of several cycles; give one of {}", phases.join(", "))]
    AmbiguousPhase { name: String, phases: Vec<String> },
    #[error("--phase restricts sampled time, and the profile has none; `tallyprof record` samples it")]
    PhaseNotSampled,
    #[error(
        "{option} does not apply to the {view} view; use it with --view memory, or with --view objects and --object"
    )]
    NoBucketsInView { view: &'static str, option: &'static str },
    #[error("no object in the profile matches '{name}'; {}", offer(.candidates, "--object", "the busiest are:"))]
    NoSuchObject { name: String, candidates: Vec<String> },
    #[error("'{name}' is part of the names of {count} objects; give more of one, such as:")]
    AmbiguousObject { name: String, count: usize, candidates: Vec<String> },
    /// A gate on it could never fail.
    #[error("--fail-on {name} names no metric that both sides measured; choose from {}{}",
        metrics.join(", "), match name.as_str() {
            "calls" => ", or record with --calls",
            "instructions" => ", or record with --instructions, and a --within that matches a function",
            _ => "",
        })]
    NoSuchMetric { name: String, metrics: Vec<String> },
    #[error(
        "--filter {0} matches no function and no module, so the gate could never fail; see the names in a report"
    )]
    NothingToWatch(String),
    #[error("--per {name} names {}", if names.is_empty() {
        "no function that was called in every run; record with --calls or --instructions, and keep it from being inlined".to_owned()
    } else {
        format!("several functions; give one of {}", names.join(", "))
    })]
    NoUnitOfWork { name: String, names: Vec<String> },
    #[error("--per needs each run's figures, and a profile keeps those of up to 100 runs; compare fewer")]
    TooManyRuns,
    #[error("{option} does not apply to --format {format}; leave it out{}",
        if *format == "html" { ", and use the controls on the page" } else { "" })]
    NotForFormat { option: &'static str, format: &'static str },
    #[error(
        "{0} no sampled stacks to draw a flame graph from; `tallyprof record` samples them, and --format html shows the rest"
    )]
    NoStacks(&'static str),
    #[error(
        "{0} are known without stacks, so there is no flame graph of them; leave out --metric, or use --format html"
    )]
    MetricWithoutStacks(String),
    #[error("the two profiles have no measurement in common; record both in the same way")]
    NothingInCommon,
}

fn offer(names: &[String], option: &str, words: &str) -> String {
    if names.is_empty() { format!("it holds none, so leave out {option}") } else { words.to_owned() }
}

fn choices(names: &[String], without: &str) -> String {
    if names.is_empty() { without.to_owned() } else { format!("choose from {}", names.join(", ")) }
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
