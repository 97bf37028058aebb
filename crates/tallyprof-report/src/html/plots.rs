//! The values behind a mean: each run's, and the spans of each phase.

use serde::Serialize;
use tallyprof_profile::Spread;
use tallyprof_stats::Summary;

use super::blocks::ROWS;
use super::values::{PackedSpread, unit_name};
use super::{Blocks, Text};
use crate::precision::relative_margin;
use crate::query::Query;
use crate::units::Unit;
use crate::views::{phases, runs};

#[derive(Serialize)]
pub(crate) struct Runs {
    pub plots: Vec<Plot>,
    pub tables: Blocks,
}

#[derive(Serialize)]
pub(crate) struct Plot {
    label: Text,
    unit: &'static str,
    series: Vec<Series>,
}

#[derive(Serialize)]
struct Series {
    name: &'static str,
    /// Earliest first.
    values: Vec<f64>,
    mean: f64,
    /// Half the width of the mean's 95% interval.
    margin: Option<f64>,
}

impl Plot {
    /// `None` unless some series has several values, and not all are 0.
    pub fn new(
        metric: &str,
        unit: Unit,
        series: impl IntoIterator<Item = (&'static str, Summary, Vec<f64>)>,
    ) -> Option<Plot> {
        let one = |(name, summary, values): (_, Summary, _)| {
            let mean = summary.mean().unwrap_or(0.0);
            Series { name, values, mean, margin: relative_margin(&summary).map(|margin| margin * mean) }
        };
        let series: Vec<_> = series.into_iter().map(one).collect();
        let unit = unit_name(unit);
        let is_telling = series.iter().any(|it| it.values.len() > 1) && series.iter().any(|it| it.mean > 0.0);
        is_telling.then(|| Plot { label: runs::label(metric).trim_end_matches("_ns").into(), unit, series })
    }
}

#[derive(Serialize)]
pub(super) struct Phases {
    phases: Vec<Phase>,
    tables: Blocks,
}

/// Spreads are over its occurrences, except for `total`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Phase {
    name: Text,
    total: PackedSpread,
    span: PackedSpread,
    /// Null where these would only repeat the span.
    covered: PackedSpread,
    busy: PackedSpread,
    workers: PackedSpread,
    p50: Option<u64>,
    p99: Option<u64>,
    efficiency: Option<f64>,
    imbalance: Option<f64>,
    /// The lowest and highest span of each bucket, and how many fell in it.
    histogram: Vec<[u64; 3]>,
}

impl Phases {
    pub fn new(query: &Query<'_, '_>, tables: Blocks) -> Phases {
        let phase = |row: &phases::Phase<'_>| {
            let stats = row.stats;
            let has_workers = row.is_shared() || stats.span_ns.count() == 0;
            let shared = |summary| PackedSpread(has_workers.then_some(Spread::Summary(summary)));
            Phase {
                name: row.name.into(),
                total: PackedSpread(row.span_ns_per_run.map(Spread::Summary)),
                span: PackedSpread(Some(stats.span_ns.into())),
                covered: shared(stats.covered_ns),
                busy: shared(stats.busy_ns),
                workers: shared(stats.workers),
                p50: stats.quantile_ns(0.5),
                p99: stats.quantile_ns(0.99),
                efficiency: stats.efficiency(),
                imbalance: stats.imbalance(),
                histogram: stats.spans().buckets().map(|it| [it.lowest, it.highest, it.count]).collect(),
            }
        };
        Phases { phases: phases::rows(query).iter().take(query.limit(ROWS)).map(phase).collect(), tables }
    }
}
