//! The metrics of whole runs.

use std::collections::BTreeMap;

use itertools::Itertools;
use tallyprof_profile::metrics::{CPU, EXECUTED_INSTRUCTIONS, INSTRUCTIONS, SYSTEM, USER, WALL};
use tallyprof_profile::{Figures, Method, Metric};

use crate::diff::figure::{Figure, Kind, Noise, Series, Subject};
use crate::diff::sides::Sides;
use crate::units::Unit;

pub(super) static KIND: Kind = Kind {
    name: "run",
    noun: "metric",
    has_parts: false,
    weight_of_times: 2.0,
    is_ranked: false,
    kept_runs: 10_000,
};

pub(super) fn figures<'a>(sides: &Sides<'a>) -> Vec<Figure<'a>> {
    let mut by_name: BTreeMap<_, (&Metric, [Option<Series>; 2])> = BTreeMap::new();
    for (side, figures) in sides.figures.into_iter().enumerate() {
        let sampled = figures.run_metrics().filter(|it| it.metric.method == Method::Sampled);
        let whole = sampled.filter_map(|it| it.summary.mean()).sum();
        let measured = figures.run_metrics().filter(|it| it.summary.count() > 0).map(|it| {
            let noise = Noise::of(it.metric, it.metric.period as f64, whole);
            (it.metric, Series::new(it.summary, &it.values, figures.runs(), noise))
        });
        for (metric, series) in measured.chain(cpu_time(figures).map(|series| (&*CPU, series))) {
            by_name.entry((&metric.name, metric.unit)).or_insert((metric, [None, None])).1[side] =
                Some(series);
        }
    }
    let figures = by_name.into_iter().map(|((name, _), (metric, series))| {
        let subject = Subject { name, ..Subject::default() };
        let mut figure = Figure::new(subject, name, metric, "Whole runs".into(), series);
        figure.label = if *name == EXECUTED_INSTRUCTIONS.name { &INSTRUCTIONS.label } else { &metric.label };
        sides.doubt_counts(std::slice::from_mut(&mut figure));
        figure
    });
    let order =
        |it: &Figure<'_>| ([&WALL, &CPU, &USER].map(|first| it.metric != first.name), it.unit == Unit::Count);
    figures.sorted_by_key(order).collect()
}

/// On a busy machine this is far steadier than the wall time, or than either of its parts.
fn cpu_time(figures: &Figures) -> Option<Series> {
    let in_every_run = |name| {
        figures.run_metrics().find(|it| it.metric.name == name && it.values.len() as u64 == figures.runs())
    };
    let [user, system] = [&USER, &SYSTEM].map(|metric| in_every_run(metric.name.as_str()));
    let values: Vec<_> =
        user?.values.iter().zip(&system?.values).map(|(user, system)| user.saturating_add(*system)).collect();
    Some(Series::new(values.iter().copied().collect(), &values, figures.runs(), Noise::Machine))
}
