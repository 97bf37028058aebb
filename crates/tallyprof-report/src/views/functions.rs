//! One row per function.

use tallyprof_profile::{Function, Kind};
use tallyprof_stats::Summary;

use super::{DEFAULT_ROWS, Maker, notes, work};
use crate::fields::{Field, Fields};
use crate::page::Page;
use crate::query::Query;
use crate::table::{Cell, Column, Content, Row, Table};
use crate::units::Unit;

/// Fetches and cycles stand after the times.
const WORK_COLUMN: usize = 3;

pub(super) const MAKER: Maker = Maker {
    name: "functions",
    purpose: "time and calls of each function",
    has_functions: true,
    keys: || fields(false, false).keys(),
    dataset: |query| {
        fields(query.options.inlines, work::was_counted(query.figures)).table(query.top(&rows(query))).into()
    },
    page: |query| {
        let mut page = Page::default();
        add_section(&mut page, query, DEFAULT_ROWS);
        page
    },
};

/// A function over runs.
pub(super) struct Cost<'a> {
    pub function: Function<'a>,
    pub calls: Option<Summary>,
    pub self_ns: Option<Summary>,
    pub total_ns: Option<Summary>,
}

impl Cost<'_> {
    /// Unmeasured if some runs have only one of the two figures.
    fn per_call(&self, time: Option<Summary>) -> Cell<'static> {
        let both =
            time.zip(self.calls).filter(|(time, calls)| time.count() == calls.count() && calls.sum() > 0);
        Cell::real(both.map(|(time, calls)| time.sum() as f64 / calls.sum() as f64), Unit::Nanoseconds)
    }
}

fn fields<'a>(inlines: bool, has_work: bool) -> Fields<'a, Cost<'a>> {
    let field = Field::<Cost<'a>>::new;
    let mut fields = Fields(vec![
        field("function", Content::Text, |cost| Cell::text(cost.function.name())).short("name"),
        field("module", Content::Text, |cost| Cell::known(cost.function.module())),
        field("file", Content::Path, |cost| Cell::known(cost.function.file())),
        field("calls", Content::Spread, |cost| Cell::spread(cost.calls, Unit::Count)),
        field("self_ns", Content::Spread, |cost| Cell::spread(cost.self_ns, Unit::Nanoseconds)).short("self"),
        field("total_ns", Content::Spread, |cost| Cell::spread(cost.total_ns, Unit::Nanoseconds))
            .short("total"),
        field("self_ns_per_call", Content::Number, |cost| cost.per_call(cost.self_ns)).short("self/call"),
        field("total_ns_per_call", Content::Number, |cost| cost.per_call(cost.total_ns)).short("total/call"),
        field("inlined", Content::Text, |cost| Cell::Flag(cost.function.kind() == Kind::Inlined))
            .column_if(inlines),
    ]);
    fields.0.extend(work::fields(has_work));
    fields
}

/// The wanted functions, in the order of the fields named `first` and then the usual one.
pub(super) fn sorted<'a>(
    query: &Query<'a, '_>,
    first: impl IntoIterator<Item = &'static str>,
) -> Vec<Cost<'a>> {
    let cost = |function: Function<'a>| {
        let spreads = function.over_runs();
        Cost { function, calls: spreads.calls, self_ns: query.self_ns(&spreads), total_ns: spreads.total_ns }
    };
    let mut rows: Vec<_> = query.functions().map(cost).collect();
    let usual = ["self_ns", "total_ns"].into_iter().chain(work::order()).chain(["calls", "function"]);
    fields(false, false).sort(&mut rows, first.into_iter().chain(usual));
    rows
}

pub(super) fn rows<'a>(query: &Query<'a, '_>) -> Vec<Cost<'a>> {
    sorted(query, query.sort)
}

pub(super) fn add_section<'a>(page: &mut Page<'a>, query: &Query<'a, '_>, default_rows: usize) {
    let rows = rows(query);
    if rows.is_empty() {
        return page.say(notes::no_functions(query));
    }
    let table = query.top_table(&rows, default_rows, |shown| {
        notes::functions(page, query, shown.iter().map(|cost| cost.function));
        draw(query, shown, true)
    });
    page.section(notes::per_run("Functions", query), table);
}

pub(super) fn draw<'a>(query: &Query<'a, '_>, shown: &[Cost<'a>], per_call: bool) -> Table<'a> {
    let mut columns = vec![
        Column::number("share").spare(4),
        Column::new("self", Content::Spread),
        Column::new("total", Content::Spread).spare(3),
        Column::new("calls", Content::Spread).spare(5),
        Column::number("self/call").spare(2),
        Column::number("total/call").spare(0),
        Column::new("function", Content::Text),
        Column::new("module", Content::Text).spare(1),
    ];
    columns.splice(WORK_COLUMN..WORK_COLUMN, work::columns());
    let whole_work = work::whole(query);
    let row = |cost: &Cost<'a>| {
        let mut cells = vec![
            match whole_work {
                Some((work, whole)) => Cell::share(cost.function.work(work).map(|it| it.sum()), whole),
                None => Cell::share(cost.self_ns.map(|ns| ns.sum()), query.sampled_ns()),
            },
            Cell::spread(cost.self_ns, Unit::Nanoseconds),
            Cell::spread(cost.total_ns, Unit::Nanoseconds),
            Cell::spread(cost.calls, Unit::Count),
            cost.per_call(cost.self_ns.filter(|_| per_call)),
            cost.per_call(cost.total_ns.filter(|_| per_call)),
            query.symbol("", cost.function),
            cost.function.module().map_or(Cell::Blank, Cell::text),
        ];
        cells.splice(WORK_COLUMN..WORK_COLUMN, work::cells(cost.function));
        Row::new(cells).out_of(query.figures.runs())
    };
    Table::new(columns, shown.iter().map(row))
}
