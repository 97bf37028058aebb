//! Reads what both profiles measured.

use tallyprof_profile::metrics::{FETCHES, INSTRUCTIONS};
use tallyprof_profile::{Figures, Function, Metric, MetricFigures};

/// A metric that both measured.
pub(super) fn shared<'a>(sides: [&'a Figures; 2], metric: &Metric) -> Option<[MetricFigures<'a>; 2]> {
    let [old, new] = sides.map(|side| side.metric(metric).filter(MetricFigures::is_measured));
    Some([old?, new?])
}

/// The exact one in which both counted their instructions.
pub(super) fn instructions(sides: [&Figures; 2]) -> Option<[MetricFigures<'_>; 2]> {
    shared(sides, &INSTRUCTIONS).or_else(|| shared(sides, &FETCHES))
}

/// A function's self cost in a mean run, or 0.
pub(super) fn mean_cost(metric: MetricFigures<'_>, function: Option<Function<'_>>) -> f64 {
    function.and_then(|function| Some(metric.over_runs(function).self_cost?.mean())).unwrap_or(0.0)
}

/// The best measure of where the work is.
pub(super) fn of_work(sides: [&Figures; 2]) -> [MetricFigures<'_>; 2] {
    instructions(sides).unwrap_or(sides.map(Figures::cpu))
}

/// Whether the system supplies a module, and not the program's build.
pub(super) fn is_system_library(module: &str) -> bool {
    const NAMES: [&str; 8] =
        ["libc", "libm", "libmvec", "libpthread", "libdl", "librt", "libgcc_s", "libstdc++"];
    is_loader(module)
        || module.split(['.', '-']).next().is_some_and(|name| NAMES.contains(&name) && module.contains(".so"))
}

pub(super) fn is_loader(module: &str) -> bool {
    ["ld-linux", "ld-2.", "ld-musl", "ld.so", "ld64.so"].iter().any(|start| module.starts_with(start))
}
