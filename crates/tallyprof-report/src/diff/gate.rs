//! Which rows fail a check, as in CI.

use itertools::Itertools;
use tallyprof_profile::metrics::CPU;

use super::changes::DiffOptions;
use super::figure::{Noise, Side};
use super::judge::{Row, Verdict};
use crate::error::Error;
use crate::units::grouped;

/// In place of a metric, stands for every time.
const EVERY_TIME: &str = "time";
const NAMED_AT_MOST: usize = 3;

fn is_named(row: &Row<'_>, name: &str) -> bool {
    row.figure.both().is_some()
        && ([row.figure.metric, row.figure.label].contains(&name)
            || (name == EVERY_TIME && row.figure.is_time()))
}

fn is_gated(row: &Row<'_>, options: &DiffOptions) -> bool {
    options.fail_on.iter().any(|name| is_named(row, name))
}

pub(super) fn mark_failures(rows: &mut [Row<'_>], options: &DiffOptions) -> Result<(), Error> {
    // A program may end before its first sample, and its functions' time is still a metric.
    let is_known = |name: &&String| {
        [&CPU.self_field, &CPU.label].contains(name) || rows.iter().any(|row| is_named(row, name))
    };
    if let Some(name) = options.fail_on.iter().find(|name| *name != EVERY_TIME && !is_known(name)) {
        let measured = rows.iter().filter(|row| row.figure.both().is_some()).map(|row| row.figure.metric);
        let metrics = measured.chain([EVERY_TIME]).sorted().dedup().map(str::to_owned).collect();
        return Err(Error::NoSuchMetric { name: name.clone(), metrics });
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

pub(super) fn warning(rows: &[Row<'_>], options: &DiffOptions) -> Option<String> {
    let is_judged = |row: &Row<'_>| row.evidence.is_some() || row.verdict != Verdict::Unsure;
    let can_fail = rows.iter().any(|row| is_gated(row, options) && is_judged(row));
    (!options.fail_on.is_empty() && !can_fail).then(|| {
        "--fail-above cannot fail, since nothing that it watches could be tested; \
         record several runs a side, as with -r 10"
            .to_owned()
    })
}

pub(super) fn regression(rows: &[Row<'_>], options: &DiffOptions) -> Option<String> {
    let mut failing: Vec<_> = rows.iter().filter(|row| row.fails).collect();
    // A function says more than the totals that follow from it.
    failing.sort_by_key(|row| !row.kind.is_ranked);
    let describe = |row: &&Row<'_>| {
        let (name, metric) =
            (format!("{}{}", row.figure.subject.name, row.figure.subject.tag), row.figure.metric);
        let change = row.figure.change_text();
        if name == metric || (row.figure.is_time() && (!row.kind.has_parts || metric == CPU.self_field)) {
            format!("{name} {change}")
        } else {
            format!("{name} ({metric}) {change}")
        }
    };
    let mut named: Vec<_> = failing.iter().take(NAMED_AT_MOST).map(describe).collect();
    if failing.len() > NAMED_AT_MOST {
        named.push(format!("and {} more", grouped((failing.len() - NAMED_AT_MOST) as u64)));
    }
    (!failing.is_empty())
        .then(|| format!("Regression above {}: {}.", percent(options.threshold), named.join(", ")))
}

/// As the user wrote it.
pub(super) fn percent(fraction: f64) -> String {
    format!("{}%", (fraction * 1e11).round() / 1e9)
}
