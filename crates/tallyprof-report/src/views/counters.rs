//! One row per counter, peak, observation or tag value.

use tallyprof_profile::{CounterKind, CounterStats, Figures, Measure};
use tallyprof_stats::Summary;

use super::{Maker, notes};
use crate::fields::{Field, Fields};
use crate::mean::Mean;
use crate::page::Page;
use crate::query::Query;
use crate::table::{Cell, Column, Content, Row, Table};
use crate::units::Unit;

const DEFAULT_ROWS: usize = 40;

pub(super) const MAKER: Maker = Maker {
    name: "counters",
    purpose: "the program's own counters, peaks, observations and tags, or a GC log's",
    has_functions: false,
    keys: || fields().keys(),
    dataset: |query| fields().table(query.top(&rows(query))).into(),
    page: |query| {
        let mut page = Page::default();
        match (add_section(&mut page, query, DEFAULT_ROWS), query.figures.counters().next()) {
            (true, _) => {}
            (false, Some(_)) => page.say("No counter matches --filter."),
            (false, None) => {
                page.say("The profile has no counters; `tallyprof header` has the markers, and `tallyprof record` collects them from a dynamically linked program.")
            }
        }
        page
    },
};

struct Counter<'a> {
    name: &'a str,
    kind: CounterKind,
    stats: &'a CounterStats,
    /// Over the observations of an observation, and else over runs.
    value: Option<Summary>,
    per_cycle: Summary,
    unit: Unit,
}

impl<'a> Counter<'a> {
    fn new(figures: &Figures, (name, kind, stats): (&'a str, CounterKind, &'a CounterStats)) -> Self {
        let over_runs = |measure| figures.per_run(name, measure).map(|it| it.summary);
        let value = match kind {
            CounterKind::Counter => over_runs(Measure::Total),
            CounterKind::Peak => over_runs(Measure::Peak),
            CounterKind::Tag => over_runs(Measure::Tagged),
            CounterKind::Observation => Some(stats.values),
        };
        let unit = match Unit::of(name) {
            unit @ (Unit::Nanoseconds | Unit::Bytes) if kind != CounterKind::Tag => unit,
            _ => Unit::Count,
        };
        Counter { name, kind, stats, value, per_cycle: figures.per_cycle(kind, stats), unit }
    }

    fn quantile(&self, fraction: f64) -> Cell<'static> {
        Cell::total(self.stats.quantile(fraction), self.unit)
    }
}

fn fields<'a>() -> Fields<'a, Counter<'a>> {
    let field = Field::<Counter<'a>>::new;
    Fields(vec![
        field("name", Content::Text, |it| Cell::text(it.name)),
        field("kind", Content::Text, |it| Cell::text(it.kind.name())),
        field("value", Content::Spread, |it| Cell::spread(it.value, it.unit)),
        field("per_cycle", Content::Spread, |it| Cell::spread(Some(it.per_cycle), it.unit)),
        field("cycle_ns", Content::Spread, |it| Cell::spread(Some(it.stats.cycle_ns), Unit::Nanoseconds)),
        field("p50", Content::Number, |it| it.quantile(0.5)),
        field("p90", Content::Number, |it| it.quantile(0.9)),
        field("p99", Content::Number, |it| it.quantile(0.99)),
    ])
}

fn rows<'a>(query: &Query<'a, '_>) -> Vec<Counter<'a>> {
    let wanted = query.figures.counters().filter(|(name, ..)| query.wants(name));
    let mut rows: Vec<_> = wanted.map(|counter| Counter::new(query.figures, counter)).collect();
    fields().sort(&mut rows, query.sort);
    rows
}

/// Returns false if there are no rows.
pub(super) fn add_section<'a>(page: &mut Page<'a>, query: &Query<'a, '_>, default_rows: usize) -> bool {
    type Draw<'a> = fn(&[&Counter<'a>], u64) -> Table<'a>;
    let rows = rows(query);
    let tables: [(String, &[CounterKind], Draw<'a>); 3] = [
        (notes::per_run("Counters", query), &[CounterKind::Counter, CounterKind::Peak], draw_totals),
        ("Observations".to_owned(), &[CounterKind::Observation], draw_observations),
        (notes::per_run("Tags", query), &[CounterKind::Tag], draw_tags),
    ];
    for (heading, kinds, draw) in tables {
        let of_kind: Vec<_> = rows.iter().filter(|row| kinds.contains(&row.kind)).collect();
        if !of_kind.is_empty() {
            page.section(
                heading,
                query.top_table(&of_kind, default_rows, |shown| draw(shown, query.figures.runs())),
            );
        }
    }
    !rows.is_empty()
}

fn draw_totals<'a>(shown: &[&Counter<'a>], runs: u64) -> Table<'a> {
    let columns = vec![
        Column::new("value", Content::Spread),
        Column::number("per cycle").spare(1),
        Column::number("most in one").spare(0),
        Column::new("kind", Content::Text),
        Column::new("name", Content::Text),
    ];
    let row = |it: &&Counter<'a>| {
        let cells = vec![
            Cell::spread(it.value, it.unit),
            it.per_cycle.mean().map_or(Cell::Blank, |mean| rounded(mean, it.unit)),
            it.per_cycle.max().map_or(Cell::Blank, |most| Cell::Total(most.into(), it.unit)),
            Cell::text(it.kind.name()),
            Cell::text(it.name),
        ];
        Row::new(cells).out_of(runs)
    };
    Table::new(columns, shown.iter().map(row))
}

/// The fraction of a large mean is clutter.
fn rounded(mean: f64, unit: Unit) -> Cell<'static> {
    if mean >= 100.0 { Cell::Total(mean.round() as u128, unit) } else { Cell::Real(mean, unit) }
}

fn draw_observations<'a>(shown: &[&Counter<'a>], _: u64) -> Table<'a> {
    let columns = vec![
        Column::number("count"),
        Column::number("mean"),
        Column::number("stddev").spare(0),
        Column::number("min").spare(1),
        Column::number("p50").spare(2),
        Column::number("p99").spare(3),
        Column::number("max"),
        Column::new("name", Content::Text),
    ];
    let row = |it: &&Counter<'a>| {
        let [count, _, _, stddev, min, max] = Cell::spread(it.value, it.unit).spread_parts();
        let mean = Cell::mean(Mean::of(&it.stats.values), it.unit);
        Row::new(vec![
            count,
            mean,
            stddev,
            min,
            it.quantile(0.5),
            it.quantile(0.99),
            max,
            Cell::text(it.name),
        ])
    };
    Table::new(columns, shown.iter().map(row))
}

fn draw_tags<'a>(shown: &[&Counter<'a>], runs: u64) -> Table<'a> {
    let columns = vec![
        Column::new("count", Content::Spread),
        Column::number("mean span").spare(1),
        Column::number("longest").spare(0),
        Column::new("tag", Content::Text),
    ];
    let row = |it: &&Counter<'a>| {
        let spans = &it.stats.cycle_ns;
        let time = |ns: Option<f64>| ns.map_or(Cell::Blank, |ns| Cell::Real(ns, Unit::Nanoseconds));
        let longest = time(spans.max().map(|ns| ns as f64));
        Row::new(vec![Cell::spread(it.value, it.unit), time(spans.mean()), longest, Cell::text(it.name)])
            .out_of(runs)
    };
    Table::new(columns, shown.iter().map(row))
}
