//! Sentences that several views need.

use itertools::Itertools;
use tallyprof_profile::own_code::JIT_MODULE;
use tallyprof_profile::{Detail, Function, Kind, Method, MetricFigures, Placeholder};

use crate::query::Query;
use crate::table::Page;
use crate::units::counted;

const PLACEHOLDERS: [(Placeholder, &str); 6] = [
    (
        Placeholder::Overhead,
        "is the profiler counting calls, or starting up in a process. It stays in its callers' total time.",
    ),
    (Placeholder::Truncated, "stands for the callers of stacks that could not be followed to their start."),
    (Placeholder::Pruned, "stands for callers that were left out of stored stacks to bound memory."),
    (Placeholder::Unknown, "is code in no known module, such as code made at run time."),
    (
        Placeholder::Kernel,
        "is the kernel's work in starting and ending programs, or where its functions or their caller may not be seen.",
    ),
    (
        Placeholder::Unsampled,
        "is time that no sample stands for, as at the start and end of threads and processes.",
    ),
];

/// The start of each runtime's module, and what has it name the code that it makes.
const RUNTIMES: [(&str, &str); 4] = [
    ("libjvm.", JAVA),
    ("node", NODE),
    ("libnode.", NODE),
    ("libcoreclr.", ".NET's methods have names if DOTNET_PerfMapEnabled=1 is set."),
];
const JAVA: &str = "Java's methods have names with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit, and callers with -XX:+PreserveFramePointer.";
const NODE: &str =
    "JavaScript's functions have names with node --perf-basic-prof --interpreted-frames-native-stack.";
const PYTHON: &str = "Python's own functions have names with python -X perf, from version 3.12 on.";
/// One part in so many is worth a word.
const NOTABLE_PART: u128 = 20;

pub(super) const NOT_SAMPLED: &str = "Time was not sampled; `tallyprof record` samples it.";

/// Explains the placeholders among `shown`.
pub(super) fn placeholders<'a>(page: &mut Page<'_>, shown: impl IntoIterator<Item = Function<'a>>) {
    for function in shown.into_iter().filter(|function| function.kind() == Kind::Placeholder) {
        if let Some((_, meaning)) = PLACEHOLDERS.iter().find(|(known, _)| known.name() == function.name()) {
            page.note(format!("{} {meaning}", function.name()));
        }
    }
}

/// Says how to name what `shown` has of stripped code, and of a runtime that has written no map.
pub(super) fn missing_names<'a>(
    page: &mut Page<'_>,
    query: &Query<'_, '_>,
    shown: impl Iterator<Item = Function<'a>>,
) {
    let (figures, cpu) = (query.figures, query.figures.cpu());
    let is_notable = |metric: MetricFigures<'_>, function| {
        metric
            .over_runs(function)
            .self_cost
            .is_some_and(|it| it.sum() > 0 && it.sum().saturating_mul(NOTABLE_PART) >= metric.sum())
    };
    let (mut stripped, has_map) = (Vec::new(), figures.modules().any(|(name, _)| name == JIT_MODULE));
    for function in shown {
        let module = function
            .module()
            .filter(|_| function.only_build().is_some() && is_notable(query.metric, function));
        stripped.extend(module.filter(|&module| figures.stripped_modules().any(|it| it == module)));
        if function.name() == Placeholder::Unknown.name() && is_notable(cpu, function) && !has_map {
            let loaded = RUNTIMES
                .iter()
                .filter(|(start, _)| figures.modules().any(|(name, _)| name.starts_with(start)));
            loaded.for_each(|&(_, advice)| page.note(advice));
        }
        if function.name() == "_PyEval_EvalFrameDefault" && is_notable(cpu, function) && !has_map {
            page.note(PYTHON);
        }
    }
    if !stripped.is_empty() {
        let names = stripped.into_iter().unique().join(", ");
        let advice =
            match query.options.input_options.iter().any(|(name, _)| ["--exe", "--debug-dir"].contains(name))
            {
                true => "none of the files that were given has the symbols of that build",
                false => "report with --exe, --debug-dir or --debuginfod for its names",
            };
        page.note(format!("Stripped code in {names} is named by address; {advice}."));
    }
}

/// Says how to get the time and calls that `shown` lack, and explains its placeholders.
pub(crate) fn functions<'a>(
    page: &mut Page<'_>,
    query: &Query<'_, '_>,
    shown: impl Iterator<Item = Function<'a>> + Clone,
) {
    let (metric, calls) = (query.metric, query.figures.calls());
    missing_names(page, query, shown.clone());
    let is_counted = |function| calls.over_ranks(function).self_cost.is_some();
    let others =
        query.others().filter(|it| it.detail != Detail::Pairs && it.adds_up() && !query.adds_little(*it));
    let others = others.map(|it| it.declaration().label.as_str()).join(", ");
    if !others.is_empty() {
        page.note(format!("Shares are of {}; --metric chooses another: {others}.", metric.title));
    }
    for function in shown.clone().filter(|&function| metric.over_ranks(function).self_cost.is_none()) {
        function
            .why_uncounted()
            .into_iter()
            .for_each(|why| page.note(format!("{} was not counted: {why}.", function.name())));
    }
    if query.is_extra(metric) {
        return placeholders(page, shown);
    }
    if metric.runs() == 0 && metric.method == Method::Sampled {
        page.note(NOT_SAMPLED);
    }
    if query.figures.only_phase().is_some() {
        page.note("Calls are not counted by phase.");
    } else if !calls.is_measured() {
        page.note("Calls were not counted; record with --calls to count them.");
    } else if shown.clone().any(|function| function.kind() == Kind::Physical && !is_counted(function)) {
        page.note("Some functions were not counted. --calls-in adds a library to --calls; --view recorder tells what that left alone.");
    }
    placeholders(page, shown);
}

/// Why a view of functions has no rows.
pub(crate) fn no_functions(query: &Query<'_, '_>) -> &'static str {
    match (query.figures.functions().next(), query.metric.runs()) {
        (Some(_), _) if query.options.filter.is_some() => "No function matches --filter.",
        (_, 1..) if query.is_extra(query.metric) || !query.figures.is_whole() => {
            "No function has any cost here."
        }
        (_, 0) if query.figures.regions().next().is_some() => {
            "No function is known; for a trace, --exe names those whose instructions it has."
        }
        (_, 0) => {
            "The profile holds no samples and no calls; `tallyprof record` takes them where it can. See --view runs."
        }
        _ => "No sample was taken; let the program run longer, or raise -F.",
    }
}

/// Why a view of phases or counters has no rows.
pub(super) fn no_marks(noun: &str, has_any: bool) -> String {
    match has_any {
        true => format!("No {noun} matches --filter."),
        false => format!(
            "The profile has no {noun}s; `tallyprof header` has the markers, and `tallyprof record` collects them from a dynamically linked program."
        ),
    }
}

/// A heading that says, if there are several runs, that the figures are for one.
pub(super) fn per_run(heading: &str, query: &Query<'_, '_>) -> String {
    match query.figures.runs() {
        0 | 1 => heading.to_owned(),
        runs => format!("{heading} (mean of {})", counted(runs, "run")),
    }
}

/// A heading that names the metric, unless it is the usual one.
pub(super) fn by_metric(heading: &str, query: &Query<'_, '_>, metric: MetricFigures<'_>) -> String {
    let is_usual = metric.name == query.figures.cpu().name;
    if is_usual { heading.to_owned() } else { format!("{heading} by {}", metric.title) }
}
