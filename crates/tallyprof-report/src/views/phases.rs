//! One row per phase.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use tallyprof_profile::{Measure, PhaseStats};
use tallyprof_stats::Summary;

use super::{Maker, notes};
use crate::fields::{Field, Fields};
use crate::mean::Mean;
use crate::page::Page;
use crate::query::Query;
use crate::table::{Cell, Column, Content, Row, Table};
use crate::units::Unit::{self, Nanoseconds};

const DEFAULT_ROWS: usize = 40;

pub(super) const MAKER: Maker = Maker {
    name: "phases",
    purpose: "duration, work and balance of each marked phase, or of a GC log's",
    has_functions: false,
    keys: || fields().keys(),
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

fn fields<'a>() -> Fields<'a, Phase<'a>> {
    let field = Field::<Phase<'a>>::new;
    fn time(summary: Summary) -> Cell<'static> {
        Cell::spread(Some(summary), Nanoseconds)
    }
    Fields(vec![
        field("phase", Content::Text, |it| Cell::text(it.name)).short("name"),
        field("span_ns", Content::Spread, |it| time(it.stats.span_ns)).short("span"),
        field("covered_ns", Content::Spread, |it| time(it.stats.covered_ns)).short("covered"),
        field("busy_ns", Content::Spread, |it| time(it.stats.busy_ns)).short("busy"),
        field("workers", Content::Spread, |it| Cell::spread(Some(it.stats.workers), Unit::Count)),
        field("p50_ns", Content::Number, |it| it.quantile(0.5)).short("p50"),
        field("p90_ns", Content::Number, |it| it.quantile(0.9)).short("p90"),
        field("p99_ns", Content::Number, |it| it.quantile(0.99)).short("p99"),
        field("efficiency", Content::Number, |it| Cell::real(it.stats.efficiency(), Unit::Share)),
        field("imbalance", Content::Number, |it| Cell::real(it.stats.imbalance(), Unit::Share)),
        field("least_worker_ns", Content::Number, |it| {
            Cell::total(it.stats.least_worker_ns.get(), Nanoseconds)
        }),
        field("most_worker_ns", Content::Number, |it| {
            Cell::total(it.stats.most_worker_ns.get(), Nanoseconds)
        }),
        field("occurrences", Content::Number, |it| Cell::Total(it.stats.occurrences(), Unit::Count))
            .short("count"),
        field("span_ns_per_run", Content::Spread, |it| Cell::spread(it.span_ns_per_run, Nanoseconds))
            .short("total"),
    ])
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
    let runs = query.figures.runs();
    let timed: Vec<_> = rows.iter().filter(|phase| phase.stats.span_ns.count() > 0).collect();
    if !timed.is_empty() {
        let table = query.top_table(&timed, default_rows, |shown| draw_times(shown, runs));
        page.section(notes::per_run("Phases", query), table);
    }
    let shared: Vec<_> =
        rows.iter().filter(|phase| phase.is_shared() || phase.stats.span_ns.count() == 0).collect();
    if !shared.is_empty() {
        page.section("Workers, in the mean occurrence", query.top_table(&shared, default_rows, draw_workers));
        page.note(
            "efficiency is busy time over span × workers; imbalance is how far the busiest worker is above the mean.",
        );
    }
    true
}

fn mean(summary: &Summary, unit: Unit) -> Cell<'static> {
    Cell::mean(Mean::of(summary), unit)
}

fn draw_times<'a>(shown: &[&Phase<'a>], runs: u64) -> Table<'a> {
    let columns = vec![
        Column::new("total", Content::Spread),
        Column::number("count"),
        Column::number("mean"),
        Column::number("min").spare(0),
        Column::number("p50").spare(1),
        Column::number("p99").spare(2),
        Column::number("max").spare(3),
        Column::new("phase", Content::Text),
    ];
    let row = |phase: &&Phase<'a>| {
        let spans = &phase.stats.span_ns;
        // Only means of runs are marked as partial.
        let cells = vec![
            Cell::spread(phase.span_ns_per_run, Nanoseconds),
            Cell::mean(phase.occurrences_per_run.as_ref().and_then(Mean::of), Unit::Count),
            Cell::real(spans.mean(), Nanoseconds),
            Cell::total(spans.min(), Nanoseconds),
            phase.quantile(0.5),
            phase.quantile(0.99),
            Cell::total(spans.max(), Nanoseconds),
            Cell::text(phase.name),
        ];
        Row::new(cells).out_of(runs)
    };
    Table::new(columns, shown.iter().map(row))
}

fn draw_workers<'a>(shown: &[&Phase<'a>]) -> Table<'a> {
    let columns = vec![
        Column::number("span"),
        Column::number("covered").spare(0),
        Column::number("busy"),
        Column::number("workers"),
        Column::number("efficiency").spare(2),
        Column::number("imbalance").spare(1),
        Column::new("phase", Content::Text),
    ];
    let row = |&&Phase { name, stats, .. }: &&Phase<'a>| {
        Row::new(vec![
            mean(&stats.span_ns, Nanoseconds),
            mean(&stats.covered_ns, Nanoseconds),
            mean(&stats.busy_ns, Nanoseconds),
            mean(&stats.workers, Unit::Count),
            Cell::real(stats.efficiency(), Unit::Share),
            Cell::real(stats.imbalance(), Unit::Share),
            Cell::text(name),
        ])
    };
    Table::new(columns, shown.iter().map(row))
}
