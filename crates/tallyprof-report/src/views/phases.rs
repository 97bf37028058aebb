//! One row per phase.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use tallyprof_profile::{Measure, PhaseStats};
use tallyprof_stats::Summary;

use super::maker::Maker;
use super::notes;
use crate::fields::Fields;
use crate::page::Page;
use crate::query::Query;
use crate::table::{Cell, Content};
use crate::units::Unit::{self, Nanoseconds};

const DEFAULT_ROWS: usize = 40;

pub(super) const MAKER: Maker = Maker {
    keys: |_| fields().keys(),
    dataset: |query| fields().table(query.top(&rows(query))).into(),
    page: |query| {
        let mut page = Page::default();
        match (add_section(&mut page, query, DEFAULT_ROWS), query.figures.phases().next()) {
            (true, _) => {}
            (false, Some(_)) => page.say("No phase matches --filter."),
            (false, None) => {
                page.say("The profile has no phases; `tallyprof header` has the markers, and `tallyprof record` collects them from a dynamically linked program.")
            }
        }
        page
    },
};

pub(crate) struct Phase<'a> {
    pub name: &'a str,
    pub stats: &'a PhaseStats,
    occurrences_per_run: Option<Summary>,
    pub span_ns_per_run: Option<Summary>,
}

impl Phase<'_> {
    fn quantile(&self, fraction: f64) -> Cell<'static> {
        Cell::total(self.stats.quantile_ns(fraction), Nanoseconds)
    }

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
    let time = |summary: Summary| Cell::spread(Some(summary), Nanoseconds);
    fields
        .add("phase", Content::Text, |it| Cell::text(it.name))
        .short("name")
        .shown(7, "phase")
        .shown(16, "phase");
    let span = fields.add("span_ns", Content::Spread, move |it| time(it.stats.span_ns)).short("span");
    // Only means of runs are marked as partial.
    span.part(2, "mean", "mean").drawn(|it| Cell::real(it.stats.span_ns.mean(), Nanoseconds));
    span.part(3, "min", "min").spare(0).part(6, "max", "max").spare(3).part(WORKERS, "span", "mean");
    fields
        .add("covered_ns", Content::Spread, move |it| time(it.stats.covered_ns))
        .short("covered")
        .part(11, "covered", "mean")
        .spare(0);
    fields
        .add("busy_ns", Content::Spread, move |it| time(it.stats.busy_ns))
        .short("busy")
        .part(12, "busy", "mean");
    fields
        .add("workers", Content::Spread, |it| Cell::spread(Some(it.stats.workers), Unit::Count))
        .part(13, "workers", "mean");
    fields.add("p50_ns", Content::Number, |it| it.quantile(0.5)).short("p50").shown(4, "p50").spare(1);
    fields.add("p90_ns", Content::Number, |it| it.quantile(0.9)).short("p90");
    fields.add("p99_ns", Content::Number, |it| it.quantile(0.99)).short("p99").shown(5, "p99").spare(2);
    let share = |fraction| Cell::real(fraction, Unit::Share);
    fields
        .add("efficiency", Content::Number, move |it| share(it.stats.efficiency()))
        .shown(14, "efficiency")
        .spare(2);
    fields
        .add("imbalance", Content::Number, move |it| share(it.stats.imbalance()))
        .shown(15, "imbalance")
        .spare(1);
    fields.add("least_worker_ns", Content::Number, |it| {
        Cell::total(it.stats.least_worker_ns.get(), Nanoseconds)
    });
    fields
        .add("most_worker_ns", Content::Number, |it| Cell::total(it.stats.most_worker_ns.get(), Nanoseconds));
    let count =
        fields.add("occurrences", Content::Number, |it| Cell::Total(it.stats.occurrences(), Unit::Count));
    count
        .short("count")
        .part(1, "count", "mean")
        .drawn(|it| Cell::spread(it.occurrences_per_run, Unit::Count));
    let total =
        fields.add("span_ns_per_run", Content::Spread, |it| Cell::spread(it.span_ns_per_run, Nanoseconds));
    total.short("total").shown(0, "total");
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
    fields().sort(&mut rows, query.sort);
    rows
}

/// Returns false if there are no rows.
pub(super) fn add_section<'a>(page: &mut Page<'a>, query: &Query<'a, '_>, default_rows: usize) -> bool {
    let rows = rows(query);
    if rows.is_empty() {
        return false;
    }
    let fields = fields();
    let (times, workers) = (fields.layout(..WORKERS, query.sort), fields.layout(WORKERS.., query.sort));
    let timed: Vec<_> = rows.iter().filter(|phase| phase.stats.span_ns.count() > 0).collect();
    if !timed.is_empty() {
        let table = query.top_table(&timed, default_rows, |shown| {
            times.table(shown.iter().copied(), query.figures.runs())
        });
        page.section(notes::per_run("Phases", query), table);
    }
    let shared: Vec<_> =
        rows.iter().filter(|phase| phase.is_shared() || phase.stats.span_ns.count() == 0).collect();
    if !shared.is_empty() {
        let table = query.top_table(&shared, default_rows, |shown| workers.table(shown.iter().copied(), 0));
        page.section("Workers, in the mean occurrence", table);
        page.note(
            "efficiency is busy time over span × workers; imbalance is how far the busiest worker is above the mean.",
        );
    }
    true
}
