//! One row per source line that has self time.

use std::collections::BTreeMap;

use tallyprof_profile::{Function, Kind};

use super::{DEFAULT_ROWS, Maker, annotated, notes, suggestions};
use crate::fields::{Field, Fields};
use crate::page::Page;
use crate::query::{Query, time_per_run};
use crate::table::{Cell, Column, Content, Row, Table};
use crate::units::Unit;

pub(super) const MAKER: Maker = Maker {
    name: "lines",
    purpose: "source lines; with --function, its annotated source",
    has_functions: true,
    keys: || fields(false).keys(),
    dataset: |query| fields(query.options.inlines).table(query.top(&rows(query))).into(),
    page,
};

pub(super) struct LineCost<'a> {
    pub function: Function<'a>,
    pub file: Option<&'a str>,
    line: Option<u32>,
    /// Over all runs.
    self_ns: u128,
}

fn fields<'a>(inlines: bool) -> Fields<'a, LineCost<'a>> {
    let field = Field::<LineCost<'a>>::new;
    Fields(vec![
        field("function", Content::Text, |cost| Cell::text(cost.function.name())).short("name"),
        field("file", Content::Path, |cost| Cell::known(cost.file)),
        field("line", Content::Number, |cost| Cell::total(cost.line, Unit::Ordinal)),
        field("self_ns", Content::Number, |cost| Cell::Total(cost.self_ns, Unit::Nanoseconds)).short("self"),
        field("module", Content::Text, |cost| Cell::known(cost.function.module())),
        field("inlined", Content::Text, |cost| Cell::Flag(cost.function.kind() == Kind::Inlined))
            .column_if(inlines),
    ])
}

pub(super) fn rows<'a>(query: &Query<'a, '_>) -> Vec<LineCost<'a>> {
    let mut by_place = BTreeMap::new();
    for sampled in query.figures.lines().filter(|sampled| sampled.self_ns > 0) {
        let function = if query.options.inlines { sampled.function } else { sampled.host };
        if query.wants(function.name()) {
            let (file, line) = (sampled.file, sampled.line);
            let cost = by_place.entry((function.id(), file, line)).or_insert(LineCost {
                function,
                file,
                line,
                self_ns: 0,
            });
            cost.self_ns = cost.self_ns.saturating_add(sampled.self_ns);
        }
    }
    let mut rows: Vec<_> = by_place.into_values().collect();
    let order: &[&str] = match query.sort {
        Some("file") => &["line", "function"],
        _ => &["self_ns", "function", "file", "line"],
    };
    fields(false).sort(&mut rows, query.sort.into_iter().chain(order.iter().copied()));
    rows
}

fn page<'a>(query: &Query<'a, '_>) -> Page<'a> {
    let mut page = Page::default();
    if query.figures.timed_runs() == 0 {
        page.say(notes::NOT_SAMPLED);
        return page;
    }
    if query.chosen.is_some() {
        return annotated::page(query);
    }
    let rows = rows(query);
    match (rows.is_empty(), query.is_narrowed()) {
        (true, true) => page.say("No function with self time matches --filter."),
        (true, false) => page.say(notes::no_functions(query)),
        (false, _) => add_section(&mut page, query, &rows, DEFAULT_ROWS),
    }
    page.next.extend(suggestions::source(query, &rows));
    page
}

pub(super) fn add_section<'a>(
    page: &mut Page<'a>,
    query: &Query<'a, '_>,
    rows: &[LineCost<'a>],
    default_rows: usize,
) {
    let sampled_ns = query.figures.lines().map(|line| line.self_ns).fold(0, u128::saturating_add);
    let columns = vec![
        Column::number("share").spare(0),
        Column::number("self"),
        Column::new("line", Content::Path),
        Column::new("function", Content::Text),
    ];
    let row = |cost: &LineCost<'a>| {
        let cells = vec![
            Cell::share(Some(cost.self_ns), sampled_ns),
            Cell::mean(time_per_run(cost.self_ns, cost.function), Unit::Nanoseconds),
            cost.file.map_or(Cell::Unmeasured, |file| Cell::text(query.naming().location(file, cost.line))),
            query.symbol("", cost.function),
        ];
        Row::new(cells).out_of(query.figures.runs())
    };
    let table = query.top_table(rows, default_rows, |shown| {
        if shown.iter().any(|cost| cost.file.is_none() && cost.function.kind() != Kind::Placeholder) {
            page.note(annotated::NO_LINE_TABLE);
        }
        notes::placeholders(page, shown.iter().map(|cost| cost.function));
        Table::new(columns, shown.iter().map(row))
    });
    page.section(notes::per_run("Lines", query), table);
}
