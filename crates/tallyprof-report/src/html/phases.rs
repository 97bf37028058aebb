//! The phases, with the distribution of their spans.

use serde::Serialize;
use tallyprof_profile::Spread;

use super::blocks::ROWS;
use super::values::PackedSpread;
use super::{Blocks, Text};
use crate::query::Query;
use crate::views::phases;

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
    /// The lowest and highest span of each bucket, and how many fell in it.
    histogram: Vec<[u64; 3]>,
}

impl Phases {
    pub fn new(query: &Query<'_, '_>, tables: Blocks) -> Phases {
        let phase = |row: &phases::Phase<'_>| {
            let stats = row.stats;
            let shared = |summary| {
                PackedSpread(
                    Some(Spread::Summary(summary)).filter(|_| row.is_shared() || stats.span_ns.count() == 0),
                )
            };
            Phase {
                name: row.name.into(),
                total: PackedSpread(row.span_ns_per_run.map(Spread::Summary)),
                span: PackedSpread(Some(stats.span_ns.into())),
                covered: shared(stats.covered_ns),
                busy: shared(stats.busy_ns),
                workers: shared(stats.workers),
                p50: stats.quantile_ns(0.5),
                p99: stats.quantile_ns(0.99),
                histogram: stats.spans().buckets().map(|it| [it.lowest, it.highest, it.count]).collect(),
            }
        };
        Phases { phases: phases::rows(query).iter().take(query.limit(ROWS)).map(phase).collect(), tables }
    }
}
