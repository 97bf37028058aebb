//! One row per instruction: all of a chosen function's, or else those that cost anything.

mod listing;
mod remarks;
mod rows;

use tallyprof_profile::FunctionId;

pub(crate) use self::listing::costliest;
use self::remarks::{absence, explain};
use self::rows::{Costed, Instruction};
use super::{notes, suggestions};
use crate::fields::Fields;
use crate::options::View;
use crate::query::{DEFAULT_ROWS, Maker, Query, per_run};
use crate::table::{Cell, Content, Page};
use crate::units::Unit;

pub(super) const MAKER: Maker = Maker {
    keys: |query| fields(query).keys(),
    dataset: |query| fields(query).table(query.top(&rows(query))).into(),
    page,
};

fn fields<'q, 'a>(query: &'q Query<'a, '_>) -> Fields<'q, 'a, Instruction<'a>> {
    let mut fields = Fields::<Instruction<'a>>::new();
    let owned = |text: Option<&String>| text.cloned().map_or(Cell::Unmeasured, Cell::text);
    fields.total("address", Unit::Address, |it| Some(it.address)).shown(2, "address");
    fields.add("text", Content::Text, move |it| owned(it.text.as_ref())).shown(3, "instruction");
    let name = fields.text("function", |it| Some(it.function.name()));
    name.short("name").shown(5, "function").drawn(|it| query.symbol("", it.function));
    fields.text("module", |it| it.function.module());
    let file = fields
        .add("file", Content::Path, move |it| owned(it.line.as_ref().map(|(file, _)| file)))
        .shown(4, "line")
        .spare(0);
    file.drawn(move |it| {
        owned(it.line.as_ref().map(|(file, line)| query.naming().location(file, Some(*line))).as_ref())
    });
    fields.total("line", Unit::Ordinal, |it| it.line.as_ref().map(|&(_, line)| line));
    for (at, &metric) in query.metrics.iter().enumerate().filter(|(_, it)| it.has_lines()) {
        let (unit, whole) = (Unit::from(metric.unit), metric.sum());
        let field = fields.total(&metric.self_field, unit, move |it| it.costs[at]);
        if metric.name == query.line_metric.name {
            field.shown(0, "share").drawn(move |it| Cell::share(it.costs[at], whole));
            let mean = move |it: &Instruction<'a>| {
                Cell::mean(it.costs[at].and_then(|cost| per_run(metric, it.function, cost)), unit)
            };
            field.short("self").shown(1, "self").drawn(mean);
        }
    }
    fields
}

fn rows<'a>(query: &Query<'a, '_>) -> Vec<Instruction<'a>> {
    let (all, at) = (Costed::all(query), query.position(query.line_metric));
    let with_code = |costed: &Costed<'a>| costed.instructions(query, costed.code(query).as_deref());
    if query.chosen.is_some() {
        return fields(query).sorted(all.iter().flat_map(with_code).collect(), query.sort);
    }
    let has_cost = |row: &Instruction<'_>| row.costs[at] > Some(0);
    let sorted = |rows: Vec<_>| fields(query).sorted(rows, query.sort.into_iter().chain(["self"]));
    let bare =
        sorted(all.iter().flat_map(|costed| costed.instructions(query, None)).filter(has_cost).collect());
    // Reading and decoding is for the functions that will be shown.
    let limit = query.limit(if query.options.format.is_for_programs() { usize::MAX } else { DEFAULT_ROWS });
    let shown: rustc_hash::FxHashSet<FunctionId> =
        bare.iter().take(limit).map(|row| row.function.id()).collect();
    let decoded =
        all.iter().filter(|it| shown.contains(&it.function.id())).flat_map(with_code).filter(has_cost);
    sorted(decoded.chain(bare.into_iter().filter(|row| !shown.contains(&row.function.id()))).collect())
}

fn page<'a>(page: &mut Page<'a>, query: &Query<'a, '_>) {
    if query.chosen.is_some() && query.sort.is_none() {
        return listing::add_all(page, query);
    }
    let rows = rows(query);
    let Some(first) = rows.first() else { return page.say(absence(query)) };
    let table = query.top_table(&rows, DEFAULT_ROWS, |shown| {
        fields(query).layout(.., query.sort).table(shown, query.figures.runs())
    });
    page.section(
        notes::per_run(&notes::by_metric("Hottest instructions", query, query.line_metric), query),
        table,
    );
    let whole = suggestions::about(query, (View::Asm, "all of its instructions"), first.function, false);
    page.next.extend(whole.filter(|_| query.chosen.is_none()));
    explain(page, query);
}
