//! The phases, with the distribution of their spans.

use serde::Serialize;

use super::values::Spread;
use super::{Blocks, ROWS, Text};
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
    total: Spread,
    span: Spread,
    /// Null where these would only repeat the span.
    covered: Spread,
    busy: Spread,
    workers: Spread,
    p50: Option<u64>,
    p99: Option<u64>,
    /// The lowest and highest span of each bucket, and how many fell in it.
    histogram: Vec<[u64; 3]>,
}

impl Phases {
    pub fn new(query: &Query<'_, '_>, tables: Blocks) -> Phases {
        let phase = |row: &phases::Phase<'_>| {
            let stats = row.stats;
            let shared =
                |summary| Spread(Some(summary).filter(|_| row.is_shared() || stats.span_ns.count() == 0));
            Phase {
                name: row.name.into(),
                total: Spread(row.span_ns_per_run),
                span: Spread(Some(stats.span_ns)),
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
