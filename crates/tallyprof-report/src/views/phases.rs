//! One row per phase.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use tallyprof_profile::{Measure, PhaseStats};
use tallyprof_stats::Summary;

use super::notes;
use crate::fields::Fields;
use crate::query::{Maker, Query};
use crate::table::{Cell, Page};
use crate::units::Unit::{self, Nanoseconds};

const DEFAULT_ROWS: usize = 40;

pub(super) const MAKER: Maker = Maker {
    keys: |_| fields().keys(),
    dataset: |query| fields().table(query.top(&rows(query))).into(),
    page: |page, query| {
        if !add_section(page, query, DEFAULT_ROWS) {
            page.say(notes::no_marks("phase", query.figures.phases().next().is_some()));
        }
    },
};

pub(crate) struct Phase<'a> {
    pub name: &'a str,
    pub stats: &'a PhaseStats,
    occurrences_per_run: Option<Summary>,
    pub span_ns_per_run: Option<Summary>,
}

impl Phase<'_> {
    /// Whether the figures of its workers say more than its span does.
    pub fn is_shared(&self) -> bool {
        let PhaseStats { workers, busy_ns, span_ns, .. } = self.stats;
        workers.max() > Some(1) || (busy_ns.sum() > 0 && busy_ns != span_ns)
    }
}

/// Where the columns of the table of times end, and those of the workers' begin.
const WORKERS: u8 = 10;

fn fields<'a>() -> Fields<'a, 'a, Phase<'a>> {
    let mut fields = Fields::<Phase<'a>>::new();
    fields.text("phase", |it| Some(it.name)).short("name").shown(7, "phase").shown(16, "phase");
    let span = fields.spread("span_ns", Nanoseconds, |it| Some(it.stats.span_ns)).short("span");
    // Only means of runs are marked as partial.
    span.part(2, "mean", "mean").drawn(|it| Cell::real(it.stats.span_ns.mean(), Nanoseconds));
    span.part(3, "min", "min").spare(0).part(6, "max", "max").spare(3).part(WORKERS, "span", "mean");
    let covered = fields.spread("covered_ns", Nanoseconds, |it| Some(it.stats.covered_ns));
    covered.short("covered").part(11, "covered", "mean").spare(0);
    fields.spread("busy_ns", Nanoseconds, |it| Some(it.stats.busy_ns)).short("busy").part(12, "busy", "mean");
    fields.spread("workers", Unit::Count, |it| Some(it.stats.workers)).part(13, "workers", "mean");
    fields.total("p50_ns", Nanoseconds, |it| it.stats.quantile_ns(0.5)).short("p50").shown(4, "p50").spare(1);
    fields.total("p90_ns", Nanoseconds, |it| it.stats.quantile_ns(0.9)).short("p90");
    let p99 = fields.total("p99_ns", Nanoseconds, |it| it.stats.quantile_ns(0.99));
    p99.short("p99").shown(5, "p99").spare(2);
    fields.share("efficiency", |it| it.stats.efficiency()).shown(14, "efficiency").spare(2);
    fields.share("imbalance", |it| it.stats.imbalance()).shown(15, "imbalance").spare(1);
    fields.total("least_worker_ns", Nanoseconds, |it| it.stats.least_worker_ns.get());
    fields.total("most_worker_ns", Nanoseconds, |it| it.stats.most_worker_ns.get());
    let count = fields.total("occurrences", Unit::Count, |it| Some(it.stats.occurrences())).short("count");
    count.part(1, "count", "mean").drawn(|it| Cell::spread(it.occurrences_per_run, Unit::Count));
    fields.spread("span_ns_per_run", Nanoseconds, |it| it.span_ns_per_run).short("total").shown(0, "total");
    fields
}

/// Each cycle is followed by its phases, and the longest comes first.
pub(crate) fn rows<'a>(query: &Query<'a, '_>) -> Vec<Phase<'a>> {
    let figures = query.figures;
    let weight = |stats: &PhaseStats| (stats.span_ns.sum(), stats.busy_ns.sum());
    let weights: FxHashMap<_, _> = figures.phases().map(|(name, stats)| (name, weight(stats))).collect();
    let phase = |(name, stats)| {
        let per_run = |measure| figures.per_run(name, measure).map(|it| it.summary);
        let (occurrences_per_run, span_ns_per_run) =
            (per_run(Measure::Occurrences), per_run(Measure::SpanNs));
        Phase { name, stats, occurrences_per_run, span_ns_per_run }
    };
    let mut rows: Vec<_> = figures.phases().filter(|(name, _)| query.wants(name)).map(phase).collect();
    rows.sort_by_cached_key(|&Phase { name, .. }| {
        let path = name.match_indices('/').map(|(slash, _)| &name[..slash]).chain([name]);
        Vec::from_iter(path.filter_map(|part| Some((Reverse(*weights.get(part)?), part))))
    });
    fields().sorted(rows, query.sort)
}

/// Returns false if there are no rows.
pub(super) fn add_section<'a>(page: &mut Page<'a>, query: &Query<'a, '_>, default_rows: usize) -> bool {
    let (rows, fields) = (rows(query), fields());
    let (times, workers) = (fields.layout(..WORKERS, query.sort), fields.layout(WORKERS.., query.sort));
    let timed: Vec<_> = rows.iter().filter(|phase| phase.stats.span_ns.count() > 0).collect();
    if !timed.is_empty() {
        let table = query.top_table(&timed, default_rows, |shown| times.table(shown, query.figures.runs()));
        page.section(notes::per_run("Phases", query), table);
    }
    let shared: Vec<_> =
        rows.iter().filter(|phase| phase.is_shared() || phase.stats.span_ns.count() == 0).collect();
    if !shared.is_empty() {
        let table = query.top_table(&shared, default_rows, |shown| workers.table(shown, 0));
        page.section("Workers, in the mean occurrence", table);
        page.note(
            "efficiency is busy time over span × workers; imbalance is how far the busiest worker is above the mean.",
        );
    }
    !rows.is_empty()
}
