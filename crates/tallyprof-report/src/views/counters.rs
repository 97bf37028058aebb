//! One row per counter, peak, observation or tag value.

use std::ops::Range;

use tallyprof_profile::{CounterKind, CounterStats, Figures, Measure};
use tallyprof_stats::Summary;

use super::notes;
use crate::fields::Fields;
use crate::query::{Maker, Query};
use crate::table::{Cell, Content, Page};
use crate::units::Unit;

const DEFAULT_ROWS: usize = 40;

pub(super) const MAKER: Maker = Maker {
    keys: |_| fields().keys(),
    dataset: |query| fields().table(query.top(&rows(query))).into(),
    page: |page, query| {
        if !add_section(page, query, DEFAULT_ROWS) {
            page.say(notes::no_marks("counter", query.figures.counters().next().is_some()));
        }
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

/// The positions of the columns of each table.
const TOTALS: Range<u8> = 0..10;
const OBSERVATIONS: Range<u8> = 10..20;
const TAGS: Range<u8> = 20..30;

fn fields<'a>() -> Fields<'a, 'a, Counter<'a>> {
    let mut fields = Fields::<Counter<'a>>::new();
    fields.text("name", |it| Some(it.name)).shown(4, "name").shown(17, "name").shown(23, "tag");
    fields.text("kind", |it| Some(it.kind.name())).shown(3, "kind");
    let value = fields.add("value", Content::Spread, |it| Cell::spread(it.value, it.unit));
    value.shown(0, "value").shown(20, "count").part(10, "count", "n").part(11, "mean", "mean");
    value.part(12, "stddev", "stddev").spare(0).part(13, "min", "min").spare(1).part(16, "max", "max");
    let per_cycle = fields.add("per_cycle", Content::Spread, |it| Cell::spread(Some(it.per_cycle), it.unit));
    per_cycle.shown(1, "per cycle").drawn(|it| rounded(it.per_cycle.mean(), it.unit)).spare(1);
    let most =
        |it: &Counter<'a>| it.per_cycle.max().map_or(Cell::Blank, |most| Cell::Total(most.into(), it.unit));
    per_cycle.shown(2, "most in one").drawn(most).spare(0);
    let spans = fields.spread("cycle_ns", Unit::Nanoseconds, |it| Some(it.stats.cycle_ns));
    let time = |ns: Option<f64>| ns.map_or(Cell::Blank, |ns| Cell::Real(ns, Unit::Nanoseconds));
    spans.shown(21, "mean span").drawn(move |it| time(it.stats.cycle_ns.mean())).spare(1);
    spans.shown(22, "longest").drawn(move |it| time(it.stats.cycle_ns.max().map(|ns| ns as f64))).spare(0);
    fields.add("p50", Content::Number, |it| it.quantile(0.5)).shown(14, "p50").spare(2);
    fields.add("p90", Content::Number, |it| it.quantile(0.9));
    fields.add("p99", Content::Number, |it| it.quantile(0.99)).shown(15, "p99").spare(3);
    fields
}

fn rows<'a>(query: &Query<'a, '_>) -> Vec<Counter<'a>> {
    let wanted = query.figures.counters().filter(|(name, ..)| query.wants(name));
    fields().sorted(wanted.map(|counter| Counter::new(query.figures, counter)).collect(), query.sort)
}

/// Returns false if there are no rows.
pub(super) fn add_section<'a>(page: &mut Page<'a>, query: &Query<'a, '_>, default_rows: usize) -> bool {
    let (rows, fields, runs) = (rows(query), fields(), query.figures.runs());
    let tables: [(String, &[CounterKind], _, _); 3] = [
        (notes::per_run("Counters", query), &[CounterKind::Counter, CounterKind::Peak], TOTALS, runs),
        ("Observations".to_owned(), &[CounterKind::Observation], OBSERVATIONS, 0),
        (notes::per_run("Tags", query), &[CounterKind::Tag], TAGS, runs),
    ];
    for (heading, kinds, positions, out_of) in tables {
        let of_kind: Vec<_> = rows.iter().filter(|row| kinds.contains(&row.kind)).collect();
        let layout = fields.layout(positions, query.sort);
        if !of_kind.is_empty() {
            page.section(heading, query.top_table(&of_kind, default_rows, |it| layout.table(it, out_of)));
        }
    }
    !rows.is_empty()
}

/// The fraction of a large mean is clutter.
fn rounded(mean: Option<f64>, unit: Unit) -> Cell<'static> {
    mean.map_or(Cell::Blank, |mean| {
        if mean >= 100.0 { Cell::Total(mean.round() as u128, unit) } else { Cell::Real(mean, unit) }
    })
}
