//! What a file must satisfy. Every reference and count is checked as it is read, and trusted afterwards.

use std::hash::Hash;

use tallyprof_stats::{Counter, Histogram, Summary};

use crate::heap_sizes::{HeapSizes, MOST_STEPS};
use crate::ids::Map;
use crate::memory::{Accesses, Heat, bucket_start};
use crate::metric::Metric;
use crate::profile::{KEPT_RUNS, KEPT_VALUES, OpenJob, Profile};
use crate::summaries::Summaries;

/// No run comes near this, and whoever adds up the totals of a file, or scales them, has room in 128 bits.
const TOTAL_BITS: u32 = 96;

/// The error says what is wrong with the file.
pub(super) type Checked<T> = Result<T, String>;

fn require<T>(holds: bool, value: T, otherwise: &str) -> Checked<T> {
    if holds { Ok(value) } else { Err(otherwise.to_owned()) }
}

/// Positions in a table may be references, so a repeated key would shift all that follow.
pub(super) fn table<K: Hash + Eq, V>(rows: impl Iterator<Item = Checked<(K, V)>>) -> Checked<Map<K, V>> {
    let mut table = Map::with_capacity_and_hasher(rows.size_hint().0, Default::default());
    for row in rows {
        let (key, value) = row?;
        require(table.insert(key, value).is_none(), (), "a row repeats an earlier one")?;
    }
    Ok(table)
}

pub(super) fn within(index: u64, size: usize, what: &str) -> Checked<u32> {
    if index < size as u64 { Ok(index as u32) } else { Err(format!("there is no {what} {index}")) }
}

pub(super) fn one_of<T: Copy, const N: usize>(position: u64, all: [T; N]) -> Checked<T> {
    Ok(all[within(position, N, "kind")? as usize])
}

pub(super) fn narrow<T: TryFrom<u64>>(number: u64) -> Checked<T> {
    number.try_into().map_err(|_| format!("{number} is too large for its field"))
}

pub(super) fn bounded(total: u128) -> Checked<Counter> {
    let past = || format!("a total is past the limit of {TOTAL_BITS} bits");
    (total >> TOTAL_BITS == 0).then_some(Counter::new(total)).ok_or_else(past)
}

/// With one observation, `min` alone is stored.
pub(super) fn summary([count, min, max]: [u64; 3], sum: Counter, squares: [u64; 3]) -> Checked<Summary> {
    match count {
        0 => Ok(Summary::default()),
        1 => Ok(Summary::of(min)),
        _ => Ok(Summary::from_parts(count, sum.get(), squares, min, max).ok_or("a summary fits no data")?),
    }
}

pub(super) fn histogram(buckets: impl IntoIterator<Item = (u64, u64)>) -> Checked<Histogram> {
    Ok(Histogram::from_buckets(buckets).ok_or("a histogram fits no data")?)
}

pub(super) fn heat<const MOST: usize>(bits: u32, buckets: Vec<(u64, Accesses)>) -> Checked<Heat<MOST>> {
    let are_aligned = buckets.iter().all(|&(start, _)| start == bucket_start(start, bits));
    let heat = Heat { bits, buckets: table(buckets.into_iter().map(Ok))?, latest: 0 };
    require(bits < u64::BITS && are_aligned && heat.buckets.len() <= MOST, heat, "its buckets do not fit")
}

/// That its parts agree with each other.
pub(super) fn consistent(profile: Profile) -> Checked<Profile> {
    let Profile { names, runs, ranks, kept_runs, kept_values, object_spreads, .. } = &profile;
    let kept =
        [KEPT_RUNS, KEPT_VALUES].map(|limit| if runs.count.0 <= limit { runs.count.0 as usize } else { 0 });
    require([kept_runs.len(), kept_values.len()] == kept, (), "it lists other runs than it states")?;
    let is_tree = names.stacks.keys().zip(0..).all(|(node, at)| node.parent.is_none_or(|it| it.0 < at));
    require(is_tree, (), "a stack has no such parent")?;
    let are_declared = names.metrics.iter().chain(&names.run_metrics).all(|(name, it)| *name == it.name)
        && profile.run_metrics.keys().all(|name| names.run_metrics.contains_key(name));
    require(are_declared, (), "a metric is not declared")?;
    require(names.metrics.values().all(has_plain_names), (), "a metric's name is not plain text")?;
    require(profile.open_jobs.values().all(is_open), (), "a job's ranks do not fit its size")?;
    require(profile.timeline.is_empty() || ranks.count.0 == 1, (), "several runs have one timeline")?;
    let is_in_order = profile.timeline.iter().all(|track| track.life.start_ns <= track.life.end_ns);
    require(is_in_order, (), "a thread ends before it begins")?;
    let HeapSizes { doublings, bytes } = &profile.heap_sizes;
    let mut powers = profile.breakdowns.values().flat_map(|breakdown| breakdown.sizes.keys());
    let sizes_fit =
        *doublings <= HeapSizes::MOST_DOUBLINGS && bytes.len() <= MOST_STEPS && powers.all(|it| it.1 <= 64);
    require(sizes_fit, (), "its sizes do not fit")?;
    let runs_of = |metric| runs.coverage.get(metric).map_or(0, |coverage| coverage.anywhere.0);
    let mut objects = object_spreads.objects.values().flatten();
    let fit = fits_its_count(runs, &profile)
        && fits_its_count(ranks, &profile)
        && profile.sites.iter().all(|(((metric, _), _), summary)| summary.count() <= runs_of(metric))
        && objects.all(|summary| summary.count() <= object_spreads.runs.0);
    require(fit, profile, "something was seen more often than it was measured")
}

fn has_plain_names(metric: &Metric) -> bool {
    let texts = [&metric.name, &metric.label, &metric.title, &metric.self_field, &metric.total_field];
    texts.iter().all(|text| !text.is_empty() && text.chars().all(Metric::is_plain))
}

fn is_open(OpenJob { size, arrived, .. }: &OpenJob) -> bool {
    arrived.last().is_some_and(|&last| size.is_none_or(|size| last < size && arrived.len() < size as usize))
}

fn fits_its_count(over: &Summaries, Profile { names, .. }: &Profile) -> bool {
    let coverage_fits = over.coverage.values().all(|coverage| {
        let of_modules = coverage.modules.keys().map(|&module| coverage.of_module(Some(module)));
        let of_functions = coverage.functions.keys().map(|&function| coverage.of(function, names));
        of_modules.chain(of_functions).chain([coverage.everywhere.0]).all(|count| count <= over.count.0)
    });
    let mut scopes = over.functions.iter().map(|(scope, rows)| (over.coverage.get(&scope.0), rows));
    coverage_fits
        && scopes.all(|(coverage, rows)| {
            rows.iter().all(|(&function, it)| it.count() <= coverage.map_or(0, |by| by.of(function, names)))
        })
}
