//! Phases and counters, by what they came to in each run. The occurrences of one run share its
//! noise, so they are no evidence of their own.

use std::collections::BTreeSet;

use tallyprof_profile::{BaseUnit, CounterKind, Detail, Figures, Measure, Method, Metric};

use crate::diff::figure::{Figure, Kind, Noise, Series, Side, Subject};
use crate::units::Unit;

pub(super) static PHASES: Kind = Kind {
    name: "phase",
    noun: "phase",
    has_parts: false,
    weight_of_times: 2.0,
    is_ranked: true,
    kept_runs: 100,
};

pub(super) static COUNTERS: Kind = Kind { name: "counter", noun: "counter", weight_of_times: 1.0, ..PHASES };

/// A field, the heading of its table, and whether it is a time.
type Row = (&'static str, &'static str, bool, Measure);

const SPAN: Row = ("span_ns", "Phases: span per run", true, Measure::SpanNs);
const BUSY: Row = ("busy_ns", "Phases: busy time per run", true, Measure::BusyNs);
const OCCURRENCES: Row = ("occurrences", "Phases: occurrences", false, Measure::Occurrences);
const OBSERVATIONS: Row = ("observations", "Observations: number", false, Measure::Observations);

pub(super) fn phases(sides: [&Figures; 2]) -> Vec<Figure<'_>> {
    let all = || sides.into_iter().flat_map(Figures::phases);
    // Where one worker is busy throughout, a second test of the same figure would only blunt the others.
    let shared: BTreeSet<_> =
        all().filter(|(_, it)| it.busy_ns != it.span_ns).map(|(name, _)| name).collect();
    let figures = |name| {
        [SPAN, OCCURRENCES]
            .into_iter()
            .chain(shared.contains(name).then_some(BUSY))
            .filter_map(move |row| figure(sides, name, row))
    };
    BTreeSet::from_iter(all().map(|(name, _)| name)).into_iter().flat_map(figures).collect()
}

pub(super) fn counters(sides: [&Figures; 2]) -> Vec<Figure<'_>> {
    let figures = |(name, kind)| {
        let rows: &[Row] = match (kind, Unit::of(name) == Unit::Nanoseconds) {
            (CounterKind::Counter, false) => &[("total", "Counters", false, Measure::Total)],
            (CounterKind::Counter, true) => &[("total_ns", "Counters of time", true, Measure::Total)],
            (CounterKind::Peak, false) => &[("peak", "Peaks", false, Measure::Peak)],
            (CounterKind::Peak, true) => &[("peak_ns", "Peaks of time", true, Measure::Peak)],
            (CounterKind::Observation, false) => {
                &[OBSERVATIONS, ("sum", "Observations: sum", false, Measure::ObservedSum)]
            }
            (CounterKind::Observation, true) => {
                &[OBSERVATIONS, ("mean_ns", "Observations: mean time", true, Measure::ObservedMean)]
            }
            (CounterKind::Tag, _) => &[("tagged", "Tags", false, Measure::Tagged)],
        };
        rows.iter().filter_map(move |&row| figure(sides, name, row))
    };
    let all = sides.into_iter().flat_map(Figures::counters).map(|(name, kind, _)| (name, kind));
    BTreeSet::from_iter(all).into_iter().flat_map(figures).collect()
}

fn figure<'a>(
    sides: [&Figures; 2],
    name: &'a str,
    (field, heading, is_time, measure): Row,
) -> Option<Figure<'a>> {
    let (unit, method) =
        if is_time { (BaseUnit::Nanoseconds, Method::Measured) } else { (BaseUnit::Count, Method::Exact) };
    let metric = Metric::new(field, unit, Detail::Functions, method);
    let series = [0, 1].map(|side| {
        let per_run = sides[side].per_run_as_in(sides[1 - side], name, measure)?;
        Some(Series::new(per_run.summary, &per_run.values, sides[side].runs(), Noise::of(&metric, 0.0, 0.0)))
    });
    let only_in = match sides.map(|side| side.per_run(name, measure).is_some()) {
        [false, false] => return None,
        [true, true] => None,
        [in_old, _] => {
            Some(if in_old { Side::Old } else { Side::New }).filter(|_| series.iter().all(Option::is_some))
        }
    };
    Some(Figure::new(Subject { name, only_in, ..Subject::default() }, field, &metric, heading.into(), series))
}
