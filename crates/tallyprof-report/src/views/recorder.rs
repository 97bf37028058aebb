//! The profiler's account of itself.

use tallyprof_profile::{Figures, Rule, Statistic};

use super::Maker;
use crate::fields::{Field, Fields};
use crate::page::Page;
use crate::query::Query;
use crate::table::{Cell, Column, Content, Emphasis, Row, Table};
use crate::units::{Unit, counted};

pub(super) const MAKER: Maker = Maker {
    name: "recorder",
    purpose: "the profiler's account of itself",
    has_functions: false,
    keys: || fields().keys(),
    dataset: |query| fields().table(query.top(&rows(query))).into(),
    page,
};

struct Entry {
    name: &'static str,
    rule: Rule,
    value: Cell<'static>,
    meaning: &'static str,
}

impl Entry {
    fn rule(&self) -> Cell<'static> {
        Cell::text(match self.rule {
            Rule::Sum => "sum",
            Rule::Max => "max",
            Rule::Min => "min",
        })
    }
}

fn fields<'a>() -> Fields<'a, Entry> {
    let field = Field::<Entry>::new;
    Fields(vec![
        field("name", Content::Text, |entry| Cell::text(entry.name)),
        field("merge", Content::Text, |entry| entry.rule()),
        field("value", Content::Number, |entry| entry.value.clone()),
    ])
}

/// A ratio of sums, so a merge weighs each run by its calls.
fn mean_probe(figures: &Figures) -> Entry {
    let amount = |statistic| figures.statistic(statistic).map(|amount| amount as f64);
    let mean = || {
        let hits = amount(Statistic::FirstProbeHits)?;
        let (probes, calls) =
            (hits + amount(Statistic::SearchProbes)?, hits + amount(Statistic::TableSearches)?);
        (calls > 0.0).then(|| probes / calls)
    };
    let value = Cell::real(mean(), Unit::Count);
    Entry { name: "mean_probe", rule: Rule::Sum, value, meaning: "Slots tried per call, on average" }
}

fn rows(query: &Query<'_, '_>) -> Vec<Entry> {
    let mut rows = Vec::new();
    for &statistic in Statistic::ALL {
        let value = Cell::total(query.figures.statistic(statistic), Unit::of(statistic.name()));
        rows.push(Entry {
            name: statistic.name(),
            rule: statistic.rule(),
            value,
            meaning: statistic.meaning(),
        });
        if statistic == Statistic::SearchProbes {
            rows.push(mean_probe(query.figures));
        }
    }
    rows.retain(|entry| query.wants(entry.name));
    fields().sort(&mut rows, query.sort);
    rows
}

fn page<'a>(query: &Query<'a, '_>) -> Page<'a> {
    let mut page = Page::default();
    let rows = rows(query);
    if rows.is_empty() {
        page.say("No statistic matches --filter.");
        return page;
    }
    let is_measured = |entry: &Entry| !matches!(entry.value, Cell::Unmeasured);
    if !rows.iter().any(is_measured) {
        page.note("None of these was measured. `tallyprof record` notes them; those about calls need --calls or -pg.");
    }
    let columns = vec![
        Column::new("name", Content::Text),
        Column::number("value"),
        Column::new("merge", Content::Text).spare(0),
        Column::new("meaning", Content::Prose),
    ];
    let row = |entry: &Entry| {
        let cells =
            vec![Cell::text(entry.name), entry.value.clone(), entry.rule(), Cell::text(entry.meaning)];
        Row::new(cells).with(if is_measured(entry) { Emphasis::Plain } else { Emphasis::Faint })
    };
    let table = query.top_table(&rows, usize::MAX, |shown| Table::new(columns, shown.iter().map(row)));
    page.section(format!("The profiler's account of {}", counted(query.figures.runs(), "run")), table);
    page
}
