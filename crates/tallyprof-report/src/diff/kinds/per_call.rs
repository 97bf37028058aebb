//! Costs for each call of a function, for programs that run for a fixed time and so call a slower one less often.
//!
//! Each run is scaled to the old side's mean number of calls, which keeps the units.

use std::collections::BTreeSet;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tallyprof_profile::metrics::{CALLS, CPU, INSTRUCTIONS};

use super::functions::FUNCTIONS;
use crate::diff::figure::{Figure, Kind, Noise, Series};
use crate::diff::sides::Sides;
use crate::error::Error;
use crate::units::Unit;

pub(super) static KIND: Kind = Kind { name: "per_call", has_parts: false, weight_of_times: 2.0, ..FUNCTIONS };

/// Counts for each call are taken to agree if so many of their digits do.
const DIGITS: f64 = 4.0;

/// `None` unless every run of both has made calls, and its figures are kept.
fn scaled(sides: &Sides<'_>, figure: &Figure<'_>, calls: [&Series; 2]) -> Option<[Option<Series>; 2]> {
    let usual = calls[0].mean().round();
    let scale = |(series, calls): (&Series, &Series)| {
        (calls.values.len() == series.values.len() && calls.summary.min() > Some(0)).then_some(())?;
        let is_steady = calls.summary.min() == calls.summary.max() && calls.mean() == usual;
        let mut scaled = series.map(|run, value| {
            let each = value / calls.values[run];
            let step = 10f64.powf(each.log10().floor() + 1.0 - DIGITS);
            let is_rounded = figure.is_counted()
                && each > 0.0
                && (sides.watches_the_clock || !is_steady && series.varies());
            usual * if is_rounded { (each / step).round() * step } else { each }
        })?;
        let factor = usual / calls.mean();
        scaled.noise = match scaled.noise {
            Noise::Sampling { period, whole } => {
                Noise::Sampling { period: period * factor, whole: whole * factor }
            }
            Noise::Scheduling if !sides.is_concurrent => Noise::None,
            noise => noise,
        };
        Some(scaled)
    };
    let [old, new] = figure.both()?;
    Some([Some(scale((old, calls[0]))?), Some(scale((new, calls[1]))?)])
}

fn calls_by_match<'f, 'a>(functions: &'f [Figure<'a>]) -> FxHashMap<usize, &'f Figure<'a>> {
    functions
        .iter()
        .filter(|it| it.metric == CALLS.self_field)
        .map(|it| (it.subject.matches[0], it))
        .collect()
}

/// A program that makes the same calls in every run has not made fewer for lack of time.
pub(super) fn where_calls_fell<'a>(
    sides: &Sides<'a>,
    functions: &[Figure<'a>],
    threshold: f64,
) -> Vec<Figure<'a>> {
    let calls = calls_by_match(functions);
    let is_cost =
        |it: &&Figure<'a>| [&CPU, &INSTRUCTIONS].iter().any(|metric| metric.self_field == it.metric);
    let per_call = |figure: &Figure<'a>| {
        let calls = calls
            .get(&figure.subject.matches[0])
            .filter(|it| it.change().is_some_and(|change| change < -threshold / 2.0))?
            .both()?;
        (sides.watches_the_clock || (!sides.is_concurrent && calls.iter().all(|it| it.varies())))
            .then_some(())?;
        let heading = format!("{}, at the old number of calls", figure.heading).into();
        Some(Figure { heading, sides: scaled(sides, figure, calls)?, ..figure.clone() })
    };
    functions
        .iter()
        .filter(is_cost)
        .filter(|it| !it.is_slight() && !it.is_minor && !it.is_excused)
        .filter_map(per_call)
        .collect()
}

/// Scales all figures by the calls of one function. What is called equally often on both sides is set-up, and stays.
pub(super) fn divide<'a>(
    sides: &Sides<'a>,
    name: &str,
    [runs, sites]: [&mut [Figure<'a>]; 2],
    functions: [&mut [Figure<'a>]; 2],
) -> Result<(), Error> {
    let calls = calls_by_match(functions[0]);
    let counted = || {
        calls
            .values()
            .filter(|it| it.both().is_some_and(|both| both.iter().all(|it| it.summary.min() > Some(0))))
    };
    let is_named = |it: &&&Figure<'a>| {
        it.subject.name == name || it.subject.name.strip_prefix(name).is_some_and(|it| it.starts_with('('))
    };
    let mut found = counted().filter(is_named).collect_vec();
    if found.is_empty() {
        found.extend(counted().filter(|it| it.subject.name.to_lowercase().contains(&name.to_lowercase())));
    }
    let [unit] = found[..] else {
        return Err(Error::NoUnitOfWork {
            name: name.to_owned(),
            names: found.iter().map(|it| it.subject.name.to_owned()).sorted().take(10).collect(),
        });
    };
    let [old, new] = unit.both().ok_or(Error::TooManyRuns)?.map(Series::clone);
    let is_fixed = |it: &&Figure<'_>| {
        it.never_varies()
            || it.exact().is_some_and(|[old, new]| old == new)
            || (!it.is_repeated() && it.gain() == 0.0)
    };
    let set_up = BTreeSet::from_iter(
        calls.iter().filter(|(_, it)| is_fixed(it) && !is_fixed(unit)).map(|(&at, _)| at),
    );
    let mut has_set_up = false;
    for figure in functions.into_iter().flatten().filter(|figure| figure.both().is_some()) {
        // The loop that makes the calls is called once too, but its cost follows them.
        let per_call = scaled(sides, figure, [&old, &new]).ok_or(Error::TooManyRuns)?;
        let scaled_gain = Figure { sides: per_call.clone(), ..figure.clone() }.gain();
        match set_up.contains(&figure.subject.matches[0]) && figure.gain().abs() <= scaled_gain.abs() {
            true => {
                has_set_up |= !figure.is_slight() && !figure.is_minor && figure.metric != CALLS.self_field
            }
            false => figure.sides = per_call,
        }
    }
    for figure in runs.iter_mut().filter(|figure| figure.unit != Unit::Bytes).chain(sites) {
        figure.sides = scaled(sides, figure, [&old, &new]).unwrap_or(figure.sides.clone());
        figure.is_excused |= has_set_up;
    }
    Ok(())
}
