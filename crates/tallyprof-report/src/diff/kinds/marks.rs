//! Phases and counters, by what they came to in each run. The occurrences of one run share its
//! noise, so they are no evidence of their own.

use std::collections::BTreeSet;

use tallyprof_profile::{CounterKind, Figures, Measure};

use super::Kind;
use crate::diff::figure::{Figure, Method, Series, Side, Subject};
use crate::units::Unit;

pub(super) const PHASES: Kind = Kind {
    name: "phase",
    noun: "phase",
    heading: |metric| match metric {
        "span_ns" => "Phases: span per run",
        "busy_ns" => "Phases: busy time per run",
        _ => "Phases: occurrences",
    },
    figures: phases,
    times_are_parts: false,
    weight_of_times: 2.0,
    is_ranked: true,
    kept_runs: 100,
};

pub(super) const COUNTERS: Kind = Kind {
    name: "counter",
    noun: "counter",
    heading: |metric| match metric {
        "total" => "Counters",
        "total_ns" => "Counters of time",
        "peak" => "Peaks",
        "peak_ns" => "Peaks of time",
        "observations" => "Observations: number",
        "sum" => "Observations: sum",
        "mean_ns" => "Observations: mean time",
        _ => "Tags",
    },
    figures: counters,
    weight_of_times: 1.0,
    ..PHASES
};

fn phases(sides: [&Figures; 2]) -> Vec<Figure<'_>> {
    let all = || sides.into_iter().flat_map(Figures::phases);
    // Where one worker is busy throughout, a second test of the same figure would only blunt the others.
    let shared: BTreeSet<_> =
        all().filter(|(_, it)| it.busy_ns != it.span_ns).map(|(name, _)| name).collect();
    let figures = |name| {
        let busy = shared.contains(name).then_some(("busy_ns", Measure::BusyNs));
        let metrics =
            [("span_ns", Measure::SpanNs), ("occurrences", Measure::Occurrences)].into_iter().chain(busy);
        metrics.filter_map(move |(metric, measure)| figure(sides, name, metric, measure))
    };
    BTreeSet::from_iter(all().map(|(name, _)| name)).into_iter().flat_map(figures).collect()
}

fn counters(sides: [&Figures; 2]) -> Vec<Figure<'_>> {
    let figures = |(name, kind)| {
        let metrics: &[_] = match (kind, Unit::of(name) == Unit::Nanoseconds) {
            (CounterKind::Counter, false) => &[("total", Measure::Total)],
            (CounterKind::Counter, true) => &[("total_ns", Measure::Total)],
            (CounterKind::Peak, false) => &[("peak", Measure::Peak)],
            (CounterKind::Peak, true) => &[("peak_ns", Measure::Peak)],
            (CounterKind::Observation, false) => {
                &[("observations", Measure::Observations), ("sum", Measure::ObservedSum)]
            }
            (CounterKind::Observation, true) => {
                &[("observations", Measure::Observations), ("mean_ns", Measure::ObservedMean)]
            }
            (CounterKind::Tag, _) => &[("tagged", Measure::Tagged)],
        };
        metrics.iter().filter_map(move |&(metric, measure)| figure(sides, name, metric, measure))
    };
    let all = sides.into_iter().flat_map(Figures::counters).map(|(name, kind, _)| (name, kind));
    BTreeSet::from_iter(all).into_iter().flat_map(figures).collect()
}

fn figure<'a>(
    sides: [&Figures; 2],
    name: &'a str,
    metric: &'static str,
    measure: Measure,
) -> Option<Figure<'a>> {
    let method = if Unit::of(metric) == Unit::Nanoseconds { Method::Measured } else { Method::Counted };
    let series = [0, 1].map(|side| {
        let per_run = sides[side].per_run_as_in(sides[1 - side], name, measure)?;
        Some(Series::new(per_run.summary, &per_run.values, sides[side].runs(), method))
    });
    let only_in = match sides.map(|side| side.per_run(name, measure).is_some()) {
        [false, false] => return None,
        [true, true] => None,
        [in_old, _] => {
            Some(if in_old { Side::Old } else { Side::New }).filter(|_| series.iter().all(Option::is_some))
        }
    };
    Some(Figure { subject: Subject { name, only_in, ..Subject::default() }, metric, sides: series })
}
