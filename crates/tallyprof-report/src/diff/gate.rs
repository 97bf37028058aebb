//! Which rows fail a check, as in CI.

use itertools::Itertools;
use tallyprof_profile::metrics::{CALLS, CPU, INSTRUCTIONS};
use tallyprof_profile::{Detail, Fact, Figures, Function, Kind, Method, MetricFigures};

use super::changes::DiffOptions;
use super::costs::{self, is_system_library, mean_cost};
use super::figure::{Noise, Side, Subject};
use super::judge::{Row, Verdict};
use super::sides::Sides;
use crate::error::Error;
use crate::units::grouped;

/// In place of a metric, stands for every time.
const EVERY_TIME: &str = "time";
const USUAL: &str = "auto";
const NAMED_AT_MOST: usize = 3;

fn is_named(row: &Row<'_>, name: &str) -> bool {
    row.figure.both().is_some()
        && ([row.figure.metric, row.figure.label].contains(&name)
            || (name == EVERY_TIME && row.figure.is_time() && !row.figure.is_off_cpu))
}

pub(super) fn with_metrics_chosen(options: &DiffOptions, sides: [&Figures; 2]) -> DiffOptions {
    // Where `--within` has matched nothing, that is an error, and no reason to watch something else.
    let is_within = sides.iter().all(|side| side.facts(Fact::Within).next().is_some());
    let usual = costs::instructions(sides)
        .map_or(if is_within { &INSTRUCTIONS.label } else { EVERY_TIME }, |[metric, _]| {
            &metric.declaration().label
        });
    let fail_on =
        options.fail_on.iter().map(|name| if name == USUAL { usual } else { name }.to_owned()).collect();
    DiffOptions { fail_on, ..options.clone() }
}

fn passes_filter(texts: [Option<&str>; 2], options: &DiffOptions) -> bool {
    let filter = options.filter.as_deref().map(str::to_lowercase);
    filter.is_none_or(|part| texts.into_iter().flatten().any(|text| text.to_lowercase().contains(&part)))
}

fn is_chosen(row: &Row<'_>, options: &DiffOptions) -> bool {
    let Subject { name, tag, module, .. } = &row.figure.subject;
    options.filter.is_none()
        || (row.kind.is_ranked && passes_filter([Some(&format!("{name}{tag}")), *module], options))
}

fn is_gated(row: &Row<'_>, options: &DiffOptions) -> bool {
    // Whoever names a function wants it watched, however small it is.
    let is_large = !row.figure.is_minor || options.filter.as_deref() == Some(row.figure.subject.name);
    options.fail_on.iter().any(|name| is_named(row, name))
        && is_large
        && !row.figure.is_excused
        && is_chosen(row, options)
}

pub(super) fn watches_time(rows: &[Row<'_>], options: &DiffOptions) -> bool {
    let is_time = |name: &String| [&CPU.self_field, &CPU.label].contains(&name);
    options.fail_on.iter().any(is_time)
        || rows.iter().any(|row| is_gated(row, options) && !row.figure.is_counted())
}

/// Whether a row that does not fail yet might, by `most_runs`.
fn could_fail(row: &Row<'_>, threshold: f64, most_runs: u64) -> bool {
    /// Until then an interval of counts is far wider than their variation.
    const FEW_RUNS: u64 = 8;
    let Some((sides, _)) = row.figure.both().zip(row.evidence) else { return false };
    let (runs, change) = (sides[0].summary.count(), row.figure.change().unwrap_or(f64::INFINITY));
    if row.figure.is_counted() && runs < FEW_RUNS {
        let ranges = sides.map(|it| (it.summary.max().unwrap_or(0) - it.summary.min().unwrap_or(0)) as f64);
        return change + 3.0 * ranges[0].max(ranges[1]) / sides[0].mean() > threshold;
    }
    // Half of a corrected interval's reach is about two standard errors.
    let Some(reach) = row.bounds.map(|[low, _]| change - low) else { return true };
    change + reach / 2.0 > threshold + reach * (runs as f64 / most_runs as f64).sqrt() / 2.0
}

pub(super) fn is_open(rows: &[Row<'_>], options: &DiffOptions, most_runs: u64) -> bool {
    if options.fail_on.is_empty() {
        let is_unsure = |row: &Row<'_>| row.verdict == Verdict::Unsure && row.evidence.is_some();
        return rows
            .iter()
            .any(|row| row.figure.is_counted() && row.figure.metric != CALLS.self_field && is_unsure(row));
    }
    // A total that fails does not say yet which function it is.
    let has_failed = rows.iter().any(|row| row.fails && row.kind.is_ranked);
    !has_failed
        && rows
            .iter()
            .any(|row| !row.fails && is_gated(row, options) && could_fail(row, options.threshold, most_runs))
}

pub(super) fn mark_failures(
    sides: [&Figures; 2],
    rows: &mut [Row<'_>],
    options: &DiffOptions,
) -> Result<(), Error> {
    // A program may end before its first sample, wait or mapping, and those are still metrics.
    let is_known = |name: &&String| {
        let is_shared =
            |it: &MetricFigures<'_>| it.detail == Detail::Stacks && costs::shared(sides, it).is_some();
        [&CPU.self_field, &CPU.label].contains(name)
            || sides[0].metrics().iter().any(|it| it.is_called(name) && is_shared(it))
            || rows.iter().any(|row| is_named(row, name))
    };
    if let Some(name) = options.fail_on.iter().find(|name| *name != EVERY_TIME && !is_known(name)) {
        let measured = rows.iter().filter(|row| row.figure.both().is_some()).map(|row| row.figure.metric);
        let metrics = measured.chain([EVERY_TIME]).sorted().dedup().map(str::to_owned).collect();
        return Err(Error::NoSuchMetric { name: name.clone(), metrics });
    }
    if let Some(filter) = options.filter.as_ref().filter(|_| !rows.iter().any(|row| is_chosen(row, options)))
    {
        return Err(Error::NothingToWatch(filter.clone()));
    }
    for position in 0..rows.len() {
        let row = &rows[position];
        rows[position].fails = is_gated(row, options)
            && match row.bounds {
                Some([low, _]) => low > options.threshold,
                None => row.verdict.is_change() && outweighs_losses(row, rows, options.threshold),
            };
    }
    Ok(())
}

/// A sampled cost that grew from 0 may only have moved, as when a function is renamed. It fails if, less what
/// others of its kind gave up, it is above the threshold as a share of the old run.
fn outweighs_losses(row: &Row<'_>, rows: &[Row<'_>], threshold: f64) -> bool {
    let noise = row.figure.sides[0].as_ref().map(|old| old.noise);
    let (Some(Noise::Sampling { whole, .. }), Some(evidence)) = (noise, row.evidence) else {
        return true;
    };
    let peers =
        rows.iter().filter(|other| other.kind.name == row.kind.name && other.figure.unit == row.figure.unit);
    let peers = peers.filter(|other| !row.kind.has_parts || other.figure.metric == row.figure.metric);
    let lost =
        peers.filter(|it| it.verdict == Verdict::Better || it.figure.subject.only_in == Some(Side::Old));
    evidence.own.least_gain(evidence.alpha) + lost.map(|it| it.figure.gain()).sum::<f64>() > threshold * whole
}

/// What the gate cannot tell.
pub(super) fn warnings(sides: &Sides<'_>, rows: &[Row<'_>], options: &DiffOptions) -> Vec<String> {
    let is_judged =
        |row: &&Row<'_>| row.evidence.is_some() || row.verdict != Verdict::Unsure || row.bounds.is_some();
    let watched = || rows.iter().filter(|row| is_gated(row, options));
    let is_unproven = |row: &Row<'_>| {
        row.figure.is_counted() && !row.figure.is_repeated() && row.verdict == Verdict::Unsure
    };
    let doubt = if watched().any(is_unproven) {
        Some(
            "these counts may depend on threads or on the clock, so one run proves no change in them; record several runs a side, as with -r 3",
        )
    } else {
        let is_zero = |it: &MetricFigures<'_>| {
            it.method == Method::Exact
                && costs::shared(sides.figures, it).is_some_and(|both| both.iter().all(|it| it.sum() == 0))
        };
        let counts_none =
            |name: &String| sides.figures[1].metrics().iter().any(|it| it.is_called(name) && is_zero(it));
        (!options.fail_on.iter().all(counts_none) && watched().find(is_judged).is_none()).then_some(
            "--fail-above cannot fail, since nothing that it watches could be tested; record several runs a side, as with -r 10",
        )
    };
    let is_watched = |it: &MetricFigures<'_>| {
        it.method == Method::Exact && it.adds_up() && options.fail_on.iter().any(|name| it.is_called(name))
    };
    let metrics = sides.figures[1]
        .metrics()
        .into_iter()
        .filter(is_watched)
        .filter_map(|it| costs::shared(sides.figures, &it));
    doubt
        .map(str::to_owned)
        .into_iter()
        .chain(metrics.filter_map(|metric| unchecked(sides, metric, options)))
        .collect()
}

/// Names the functions that were left alone in modules that were counted. The system's are named only if they were seen to run.
fn unchecked(sides: &Sides<'_>, metric: [MetricFigures<'_>; 2], options: &DiffOptions) -> Option<String> {
    let mut found = Vec::new();
    for (side, figures) in sides.figures.into_iter().enumerate() {
        let is_uncounted = |it: &Function<'_>| metric[side].over_runs(*it).self_cost.is_none();
        let counted = Vec::from_iter(
            figures.functions().filter(|it| !is_uncounted(it)).filter_map(|it| it.module()).unique(),
        );
        for function in figures.functions().filter(|it| it.kind() == Kind::Physical && is_uncounted(it)) {
            let (name, time) = (function.name(), mean_cost(figures.cpu(), Some(function)) as u64);
            let is_programs =
                function.module().is_some_and(|it| !is_system_library(it)) && function.only_build().is_none();
            let is_function = name != "_start" && !name.ends_with("@plt") && !name.starts_with('[');
            let is_left_alone = function.module().is_some_and(|it| counted.contains(&it)) && is_function;
            if is_left_alone
                && (is_programs || time > 0)
                && passes_filter([Some(name), function.module()], options)
            {
                found.push((std::cmp::Reverse(time), name));
            }
        }
    }
    let names = found.into_iter().sorted().map(|(_, name)| name.to_owned()).unique().collect_vec();
    let label = &metric[0].label;
    (!names.is_empty()).then(|| {
        format!(
            "not checked, since their {label} could not be counted: {}; see report --view recorder",
            listed(names, 10)
        )
    })
}

fn listed(mut names: Vec<String>, most: usize) -> String {
    if names.len() > most {
        let more = format!("and {} more", grouped((names.len() - most) as u64));
        names.splice(most.., [more]);
    }
    names.join(", ")
}

pub(super) fn regression(rows: &[Row<'_>], options: &DiffOptions) -> Option<String> {
    let mut failing: Vec<_> = rows.iter().filter(|row| row.fails).collect();
    // A function says more than the totals that follow from it.
    failing.sort_by_key(|row| !row.kind.is_ranked);
    let describe = |row: &&Row<'_>| {
        let (name, metric) =
            (format!("{}{}", row.figure.subject.name, row.figure.subject.tag), row.figure.metric);
        let change = row.figure.change_text();
        if row.kind.name == "per_call" {
            format!("{name} ({metric}) {change} for each call")
        } else if name == metric
            || (row.figure.is_time() && (!row.kind.has_parts || metric == CPU.self_field))
        {
            format!("{name} {change}")
        } else {
            format!("{name} ({metric}) {change}")
        }
    };
    let named = listed(failing.iter().map(describe).collect(), NAMED_AT_MOST);
    (!failing.is_empty()).then(|| format!("Regression above {}: {named}.", percent(options.threshold)))
}

/// As the user wrote it.
pub(super) fn percent(fraction: f64) -> String {
    format!("{}%", (fraction * 1e11).round() / 1e9)
}
