//! One row per instruction that was executed.

use std::collections::BTreeMap;

use tallyprof_profile::{Detail, Line};

use super::{annotated, notes};
use crate::fields::Fields;
use crate::query::{Maker, Query, per_run};
use crate::table::{Cell, Content, Page};
use crate::units::Unit;

const DEFAULT_ROWS: usize = 200;

pub(super) const MAKER: Maker = Maker {
    keys: |query| fields(query).keys(),
    dataset: |query| fields(query).table(query.top(&rows(query))).into(),
    page,
};

struct Instruction<'a> {
    address: u64,
    line: Line<'a>,
    /// Over all runs, for each of [`Query::metrics`].
    costs: Vec<u128>,
}

fn fields<'q, 'a>(query: &'q Query<'a, '_>) -> Fields<'q, 'a, Instruction<'a>> {
    let mut fields = Fields::<Instruction<'a>>::new();
    fields.total("address", Unit::Address, |it| Some(it.address)).shown(1, "address");
    let name = fields.text("function", |it| Some(it.line.host.name()));
    name.short("name").shown(3, "function").drawn(|it| query.symbol("", it.line.host));
    fields.text("module", |it| it.line.host.module());
    let file = fields.add("file", Content::Path, |it| Cell::known(it.line.file)).shown(2, "line");
    file.drawn(|it| annotated::location(query, it.line.file, it.line.line));
    fields.total("line", Unit::Ordinal, |it| it.line.line);
    for (at, &metric) in query.metrics.iter().enumerate().filter(|(_, it)| it.detail == Detail::Lines) {
        let unit = Unit::from(metric.unit);
        let mean = move |it: &Instruction<'a>| Cell::mean(per_run(metric, it.line.host, it.costs[at]), unit);
        let field = fields.total(&metric.self_field, unit, move |it| Some(it.costs[at]));
        field.short((metric.name == query.metric.name).then_some("self")).shown(0, &metric.label).drawn(mean);
    }
    fields
}

fn rows<'a>(query: &Query<'a, '_>) -> Vec<Instruction<'a>> {
    let mut rows = BTreeMap::new();
    for (at, metric) in query.metrics.iter().enumerate() {
        for (address, line) in metric.instructions().filter(|(_, line)| query.wants(line.host.name())) {
            let new = || Instruction { address, line, costs: vec![0; query.metrics.len()] };
            let row = rows.entry((line.host.id(), address, line.file, line.line)).or_insert_with(new);
            row.costs[at] = row.costs[at].saturating_add(line.self_cost);
        }
    }
    let is_of_many = query.chosen.is_none() && query.metric.detail == Detail::Lines;
    fields(query).sorted(rows.into_values().collect(), query.sort.or(is_of_many.then_some("self")))
}

fn page<'a>(page: &mut Page<'a>, query: &Query<'a, '_>) {
    let rows = rows(query);
    match (rows.is_empty(), query.metrics.iter().any(|metric| metric.detail == Detail::Lines)) {
        (true, true) => page.say("No instruction was counted here."),
        (true, false) => {
            page.say("Instructions were not counted; `tallyprof record` counts them with --instructions.")
        }
        (false, _) => {
            let limit = if query.chosen.is_some() { DEFAULT_ROWS } else { crate::query::DEFAULT_ROWS };
            let table = query.top_table(&rows, limit, |shown| {
                fields(query).layout(.., query.sort).table(shown, query.figures.runs())
            });
            page.section(notes::per_run("Instructions", query), table);
        }
    }
}
