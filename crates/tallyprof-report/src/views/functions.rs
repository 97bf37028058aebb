//! One row per function.

use itertools::Itertools;
use tallyprof_profile::{Detail, Function, Kind, MetricFigures, Spread};

use super::notes;
use crate::fields::Fields;
use crate::query::{DEFAULT_ROWS, Maker, Query};
use crate::table::{Cell, Content, Page, Table};
use crate::units::Unit;

pub(super) const MAKER: Maker = Maker {
    keys: |query| fields(query).keys(),
    dataset: |query| fields(query).table(query.top(&sorted(query, query.sort))).into(),
    page: |page, query| add_section(page, query, DEFAULT_ROWS),
};

/// The columns from here on are left out of a brief table.
const PER_CALL: u8 = 5;

/// A function over runs.
pub(super) struct Cost<'a> {
    pub function: Function<'a>,
    /// Its self and its total cost, for each of [`Query::metrics`].
    pub by_metric: Vec<[Option<Spread>; 2]>,
}

fn fields<'q, 'a>(query: &'q Query<'a, '_>) -> Fields<'q, 'a, Cost<'a>> {
    let mut fields = Fields::<Cost<'a>>::new();
    let (chosen, whole) = (query.position(query.metric), query.metric.sum());
    let share = move |it: &Cost<'a>| Cell::share(it.by_metric[chosen][0].map(|it| it.sum()), whole);
    fields.show(0, "share", Content::Number, share).spare(4);
    let name = fields.text("function", |it| Some(it.function.name()));
    name.short("name").shown(8, "function").drawn(|it| query.symbol("", it.function));
    let module = fields.text("module", |it| it.function.module());
    module.shown(9, "module").drawn(|it| it.function.module().map_or(Cell::Blank, Cell::text)).spare(1);
    fields.text("file", |it| it.function.file());
    query.metrics.iter().for_each(|&metric| add_metric(&mut fields, query, metric));
    let counts_lines = query.metrics.iter().any(|metric| metric.detail == Detail::Lines);
    fields.text("why_uncounted", |it| it.function.why_uncounted()).column_if(counts_lines);
    fields.flag("inlined", |it| it.function.kind() == Kind::Inlined).column_if(query.has_inlines());
    fields
}

fn add_metric<'q, 'a>(
    fields: &mut Fields<'q, 'a, Cost<'a>>,
    query: &Query<'a, '_>,
    metric: MetricFigures<'a>,
) {
    let (at, calls, unit) =
        (query.position(metric), query.position(query.figures.calls()), Unit::from(metric.unit));
    let (is_chosen, is_extra) = (metric.name == query.metric.name, query.is_extra(metric));
    let parts = [(&metric.self_field, "self"), (&metric.total_field, "total")];
    let parts = || parts.into_iter().enumerate().take(1 + usize::from(metric.has_totals()));
    for (part, (name, short)) in parts() {
        let field = fields.spread(name, unit, move |it| it.by_metric[at][part]);
        field.last_if(is_extra).short(is_chosen.then_some(short));
        match (is_chosen, metric.detail, part) {
            (true, Detail::Stacks, 0) => field.shown(1, short),
            (true, Detail::Stacks, _) => field.shown(1, short).spare(3),
            (true, ..) => field.shown(1, name),
            (false, ..) if metric.is_on_request || query.adds_little(metric) => field,
            (false, Detail::Stacks, 0) => field.shown(2, &metric.label).spare(2),
            (false, Detail::Stacks, _) => field,
            (false, Detail::Pairs, _) => field.shown(3, name).spare(5),
            (false, ..) => field.shown(2, name).spare(3),
        };
    }
    let is_per_call =
        metric.has_lines() && !metric.is_peak && (!is_extra || query.figures.calls().is_measured());
    for (part, (name, _)) in parts().filter(|_| is_per_call) {
        let value =
            move |it: &Cost<'a>| Cell::real(per_call(it.by_metric[at][part], it.by_metric[calls][0]), unit);
        let field = fields.add(&format!("{name}_per_call"), Content::Number, value);
        let short = ["self/call", "total/call"][part];
        if field.last_if(is_extra).short(is_chosen.then_some(short)).shown_if(is_chosen, PER_CALL, short) {
            field.spare([2, 0][part]);
        }
    }
}

/// Unmeasured if some runs have only one of the two figures.
fn per_call(cost: Option<Spread>, calls: Option<Spread>) -> Option<f64> {
    let (cost, calls) =
        cost.zip(calls).filter(|(cost, calls)| cost.count() == calls.count() && calls.sum() > 0)?;
    Some(cost.sum() as f64 / calls.sum() as f64)
}

/// The wanted functions, in the order of the fields named `first` and then the usual one.
pub(super) fn sorted<'a, 'k>(
    query: &Query<'a, '_>,
    first: impl IntoIterator<Item = &'k str>,
) -> Vec<Cost<'a>> {
    let others = query.others().map(|it| it.declaration()).sorted_by_key(|it| it.detail);
    let others = others.dedup_by(|one, next| one.detail == next.detail);
    let mut keys = Vec::from_iter(first);
    keys.extend(["self"].into_iter().chain((query.metric.detail == Detail::Stacks).then_some("total")));
    let others = others.filter(|it| it.detail != query.metric.detail).map(|it| it.self_field.as_str());
    let keys = keys.into_iter().chain(others).chain(["function"]);
    fields(query).sorted(query.functions().map(|it| cost(query, it)).collect(), keys)
}

fn cost<'a>(query: &Query<'a, '_>, function: Function<'a>) -> Cost<'a> {
    let costs = query.metrics.iter().map(|metric| metric.over_runs(function));
    Cost { function, by_metric: costs.map(|costs| [query.self_cost(&costs), costs.total_cost]).collect() }
}

/// The rows of some functions, which are in the order of `sort`.
pub(crate) fn table_of<'a>(
    query: &Query<'a, '_>,
    functions: impl Iterator<Item = Function<'a>>,
    sort: &str,
) -> Table<'a> {
    let rows: Vec<_> = functions.map(|it| cost(query, it)).collect();
    fields(query).layout(.., Some(sort)).table(&rows, query.figures.runs())
}

pub(super) fn add_section<'a>(page: &mut Page<'a>, query: &Query<'a, '_>, default_rows: usize) {
    let rows = sorted(query, query.sort);
    if rows.is_empty() {
        return page.say(notes::no_functions(query));
    }
    let table = query.top_table(&rows, default_rows, |shown| {
        notes::functions(page, query, shown.iter().map(|cost| cost.function));
        fields(query).layout(.., query.sort).table(shown, query.figures.runs())
    });
    page.section(notes::per_run(&notes::by_metric("Functions", query, query.metric), query), table);
}

/// Without the figures per call.
pub(super) fn brief<'a>(query: &Query<'a, '_>, shown: &[Cost<'a>]) -> Table<'a> {
    let fields = fields(query);
    let mut table = fields.layout(.., None).table(shown, query.figures.runs());
    let per_call =
        fields.layout(..PER_CALL, None).columns.len()..fields.layout(..=PER_CALL, None).columns.len();
    table.rows.iter_mut().for_each(|row| row.cells[per_call.clone()].fill(Cell::Blank));
    table
}
