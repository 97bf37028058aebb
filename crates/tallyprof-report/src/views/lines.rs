//! One row per source line that has a self cost, or is known never to have run.

use std::collections::BTreeMap;

use tallyprof_profile::{Detail, Function, Kind, Line};

use super::{annotated, notes, suggestions};
use crate::fields::Fields;
use crate::query::{DEFAULT_ROWS, Maker, Query, per_run};
use crate::table::{Cell, Content, Page, Suggestion};
use crate::units::Unit;

pub(super) const MAKER: Maker = Maker {
    keys: |query| fields(query).keys(),
    dataset: |query| fields(query).table(query.top(&rows(query))).into(),
    page,
};

pub(super) struct LineCost<'a> {
    function: Function<'a>,
    pub file: Option<&'a str>,
    line: Option<u32>,
    /// Over all runs, for each of [`Query::metrics`].
    self_costs: Vec<u128>,
}

fn fields<'q, 'a>(query: &'q Query<'a, '_>) -> Fields<'q, 'a, LineCost<'a>> {
    let mut fields = Fields::<LineCost<'a>>::new();
    let name = fields.text("function", |it| Some(it.function.name()));
    name.short("name").shown(3, "function").drawn(|it| query.symbol("", it.function));
    let file = fields.add("file", Content::Path, |it| Cell::known(it.file)).shown(2, "line");
    file.drawn(|it| annotated::location(query, it.file, it.line));
    fields.total("line", Unit::Ordinal, |it| it.line);
    for (at, &metric) in query.metrics.iter().enumerate().filter(|(_, it)| it.has_lines()) {
        let unit = Unit::from(metric.unit);
        let is_known = move |it: &LineCost<'a>| match metric.detail {
            Detail::Stacks => metric.is_measured(),
            _ => metric.over_ranks(it.function).leaf_cost.is_some(),
        };
        let value = move |it: &LineCost<'a>| is_known(it).then_some(it.self_costs[at]);
        let field = fields.total(&metric.self_field, unit, value).last_if(query.is_extra(metric));
        if metric.name == query.line_metric.name {
            let whole = metric.lines().map(|line| line.self_cost).fold(0, u128::saturating_add);
            field.shown(0, "share").drawn(move |it| Cell::share(Some(it.self_costs[at]), whole)).spare(0);
            let mean =
                move |it: &LineCost<'a>| Cell::mean(per_run(metric, it.function, it.self_costs[at]), unit);
            field.short("self").shown(1, "self").drawn(mean);
        }
    }
    fields.text("module", |it| it.function.module());
    fields.flag("inlined", |it| it.function.kind() == Kind::Inlined).column_if(query.has_inlines());
    fields
}

fn rows<'a>(query: &Query<'a, '_>) -> Vec<LineCost<'a>> {
    let mut by_line = BTreeMap::new();
    for (at, metric) in query.metrics.iter().enumerate() {
        // Where every instruction is counted, it is news that a line never ran.
        let has_row =
            |line: &Line<'_>| line.self_cost > 0 || (metric.detail == Detail::Lines && line.total_cost == 0);
        for sampled in metric.lines().filter(has_row) {
            let function = if query.has_inlines() { sampled.function } else { sampled.host };
            if query.wants(function.name()) {
                let (file, line) = (sampled.file, sampled.line);
                let new = || LineCost { function, file, line, self_costs: vec![0; query.metrics.len()] };
                let cost = &mut by_line.entry((function.id(), file, line)).or_insert_with(new).self_costs[at];
                *cost = cost.saturating_add(sampled.self_cost);
            }
        }
    }
    let order: &[&str] = match query.sort {
        Some("file") => &["line", "function"],
        _ => &["self", "function", "file", "line"],
    };
    fields(query).sorted(by_line.into_values().collect(), query.sort.into_iter().chain(order.iter().copied()))
}

/// Those of the one metric that people see.
pub(super) fn shown_rows<'a>(query: &Query<'a, '_>) -> Vec<LineCost<'a>> {
    let chosen = query.position(query.line_metric);
    rows(query).into_iter().filter(|row| row.self_costs[chosen] > 0).collect()
}

fn page<'a>(page: &mut Page<'a>, query: &Query<'a, '_>) {
    let metric = query.line_metric;
    if !metric.has_lines() {
        page.say(format!("The metric {} is not known by line.", metric.label));
    } else if metric.runs() == 0 {
        page.say(notes::NOT_SAMPLED);
    } else if query.chosen.is_some() {
        annotated::page(page, query);
    } else {
        let rows = shown_rows(query);
        match (rows.is_empty(), query.is_narrowed()) {
            (true, true) => page.say("No function with a self cost matches --filter."),
            (true, false) => page.say(notes::no_functions(query)),
            (false, _) => add_section(page, query, &rows, DEFAULT_ROWS),
        }
        page.next.extend(source_suggestion(query, &rows));
    }
}

pub(super) fn source_suggestion(query: &Query<'_, '_>, rows: &[LineCost<'_>]) -> Option<Suggestion> {
    suggestions::source(query, rows.iter().filter_map(|row| Some((row.function, row.file?))), false)
}

pub(super) fn add_section<'a>(
    page: &mut Page<'a>,
    query: &Query<'a, '_>,
    rows: &[LineCost<'a>],
    default_rows: usize,
) {
    let table = query.top_table(rows, default_rows, |shown| {
        if shown.iter().any(|cost| cost.file.is_none() && cost.function.kind() != Kind::Placeholder) {
            page.note(annotated::NO_LINE_TABLE);
        }
        notes::placeholders(page, shown.iter().map(|cost| cost.function));
        fields(query).layout(.., query.sort).table(shown, query.figures.runs())
    });
    page.section(notes::per_run(&notes::by_metric("Lines", query, query.line_metric), query), table);
}
