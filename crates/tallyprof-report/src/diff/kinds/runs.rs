//! The metrics of whole runs.

use std::collections::BTreeMap;

use tallyprof_profile::{Figures, Work};
use tallyprof_stats::Summary;

use super::Kind;
use crate::diff::figure::{Figure, Method, Series, Subject};
use crate::units::Unit;

pub(super) const KIND: Kind = Kind {
    name: "run",
    noun: "metric",
    heading: |_| "Whole runs",
    figures,
    times_are_parts: false,
    weight_of_times: 2.0,
    is_ranked: false,
    kept_runs: 10_000,
};

/// The kernel knows their sum exactly, but divides it by sampling on its tick.
const CPU_TIMES: [&str; 2] = ["user_ns", "system_ns"];
const USUAL_TICK_NS: f64 = 4e6;

fn figures(sides: [&Figures; 2]) -> Vec<Figure<'_>> {
    let mut by_name: BTreeMap<&str, [Option<Series>; 2]> = BTreeMap::new();
    for (side, figures) in sides.into_iter().enumerate() {
        let cpu_times = figures.metrics().filter(|metric| CPU_TIMES.contains(&metric.name));
        let whole_ns = cpu_times.filter_map(|metric| metric.summary.mean()).sum();
        for metric in figures.metrics().filter(|metric| metric.summary.count() > 0) {
            let method = match CPU_TIMES.contains(&metric.name) {
                true => Method::Sampled { period_ns: USUAL_TICK_NS, whole_ns },
                false if is_simulated(metric.name) => Method::Counted,
                false => Method::Measured,
            };
            let series = Series::new(metric.summary, &metric.values, figures.runs(), method);
            by_name.entry(metric.name).or_default()[side] = Some(series);
        }
        if let Some(series) = cpu_time(figures) {
            by_name.entry("cpu_ns").or_default()[side] = Some(series);
        }
    }
    let figure =
        |(name, sides)| Figure { subject: Subject { name, ..Subject::default() }, metric: name, sides };
    let mut figures: Vec<_> = by_name.into_iter().map(figure).collect();
    figures.sort_by_key(|it| {
        (it.metric != "wall_ns", it.metric != "cpu_ns", it.metric != "user_ns", it.unit() == Unit::Count)
    });
    figures
}

/// A simulator counts exactly, as a hardware counter does not.
fn is_simulated(metric: &str) -> bool {
    metric == "simulated_cycles" || Work::ACCESSES.iter().any(|work| work.name() == metric)
}

/// On a busy machine this is far steadier than the wall time, or than either of its parts.
fn cpu_time(figures: &Figures) -> Option<Series> {
    let in_every_run =
        |name| figures.metrics().find(|it| it.name == name && it.values.len() as u64 == figures.runs());
    let [user, system] = CPU_TIMES.map(in_every_run);
    let values: Vec<_> =
        user?.values.iter().zip(&system?.values).map(|(user, system)| user.saturating_add(*system)).collect();
    let mut summary = Summary::default();
    values.iter().for_each(|&value| summary.record(value));
    Some(Series::new(summary, &values, figures.runs(), Method::Measured))
}
