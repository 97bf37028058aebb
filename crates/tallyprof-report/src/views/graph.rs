//! Callers and callees: a row per pair for programs, a block per function for people.

use rustc_hash::FxHashMap;
use tallyprof_profile::{Arc, Detail, Function, FunctionId, Kind, MetricFigures};

use super::functions::{self, Cost};
use super::notes;
use crate::fields::{Fields, Layout};
use crate::query::{Maker, Query, per_run};
use crate::table::{Cell, Content, Emphasis, Page, Row, Table};
use crate::units::{Mean, grouped};

const DEFAULT_BLOCKS: usize = 12;
/// Callers, and callees, in each block of many.
const NEIGHBOURS: usize = 6;
/// The same, around a chosen function.
const NEIGHBOURS_OF_CHOSEN: usize = 25;
const CALLER: &str = "  ← ";
const CALLEE: &str = "  → ";

pub(super) const MAKER: Maker = Maker {
    keys: |query| fields(query).keys(),
    dataset: |query| fields(query).table(query.top(&pairs(query))).into(),
    page,
};

pub(crate) struct Pair<'a> {
    pub arc: Arc<'a>,
    /// Over all runs, for each of [`Query::metrics`].
    totals: Vec<Option<u128>>,
}

impl Pair<'_> {
    pub fn per_run(&self, query: &Query<'_, '_>, metric: MetricFigures<'_>) -> Option<Mean> {
        per_run(metric, self.arc.callee, self.totals[query.position(metric)]?)
    }
}

fn fields<'q, 'a>(query: &'q Query<'a, '_>) -> Fields<'q, 'a, Pair<'a>> {
    let (mut fields, chosen) = (Fields::<Pair<'a>>::new(), query.stack_metric);
    fields.text("caller", |it| Some(it.arc.caller.name())).short("name");
    fields.text("callee", |it| Some(it.arc.callee.name()));
    let metrics = query.metrics.iter().enumerate();
    for (at, &metric) in metrics.filter(|(_, it)| [Detail::Stacks, Detail::Pairs].contains(&it.detail)) {
        let name = if metric.has_totals() { &metric.total_field } else { &metric.self_field };
        let field = fields.total(name, metric.unit.into(), move |it| it.totals[at]);
        field.last_if(query.is_extra(metric)).short((metric.name == chosen.name).then_some("total"));
    }
    let of_callee = move |it: &Pair<'a>| Some(query.self_cost(&chosen.over_runs(it.arc.callee))?.sum());
    fields.total(&chosen.self_field, chosen.unit.into(), of_callee).short("self").column_if(false);
    let ends = [("caller", 0), ("callee", 1)]
        .map(|(name, at)| (name, move |it: &Pair<'a>| [it.arc.caller, it.arc.callee][at]));
    for (name, end) in ends {
        fields.text(&format!("{name}_module"), move |it| end(it).module());
        fields.text(&format!("{name}_file"), move |it| end(it).file());
    }
    for (name, end) in ends {
        let inlined = fields.flag(&format!("{name}_inlined"), move |it| end(it).kind() == Kind::Inlined);
        inlined.column_if(query.has_inlines());
    }
    fields
}

pub(crate) fn pairs<'a>(query: &Query<'a, '_>) -> Vec<Pair<'a>> {
    let arcs =
        query.figures.arcs().into_iter().filter(|arc| query.has_row(arc.caller) && query.has_row(arc.callee));
    let wanted = arcs.filter(|arc| query.wants(arc.caller.name()) || query.wants(arc.callee.name()));
    let pair = |arc| Pair {
        arc,
        totals: query.metrics.iter().map(|it| it.of_arc(arc, query.has_inlines())).collect(),
    };
    let pairs = wanted.map(pair).filter(|pair| pair.totals.iter().any(|&it| it > Some(0))).collect();
    fields(query).sorted(pairs, query.sort.into_iter().chain(["total", "calls", "caller", "callee"]))
}

fn page<'a>(page: &mut Page<'a>, query: &Query<'a, '_>) {
    let centres = functions::sorted(query, query.sort.map(function_field).into_iter().chain(["total"]));
    if centres.is_empty() {
        return page.say(notes::no_functions(query));
    }
    page.note("← is a caller and → a callee, each with the figures of that pair alone.");
    if query.has_inlines() {
        page.note("Calls made from inlined code are counted under the function that it was inlined into.");
    }
    let (mut pairs, shown_metrics) =
        (pairs(query), [query.metric, query.figures.calls()].map(|it| query.position(it)));
    pairs.retain(|pair| shown_metrics.iter().any(|&at| pair.totals[at] > Some(0)));
    let table = query.top_table(&centres, DEFAULT_BLOCKS, |shown| {
        let blocks = blocks(query, shown, &pairs);
        notes::functions(page, query, blocks.iter().flat_map(Block::functions));
        draw(query, &blocks)
    });
    page.section(notes::per_run(&notes::by_metric("Callers and callees", query, query.metric), query), table);
}

/// The field of a function that orders the blocks as `pair_field` orders the pairs.
fn function_field(pair_field: &str) -> &str {
    match pair_field {
        "caller" | "callee" => "function",
        _ => pair_field.trim_start_matches("caller_").trim_start_matches("callee_"),
    }
}

struct Block<'p, 'a> {
    centre: &'p Cost<'a>,
    callers: Side<'p, 'a>,
    callees: Side<'p, 'a>,
}

#[derive(Default)]
struct Side<'p, 'a> {
    shown: Vec<(Function<'a>, &'p Pair<'a>)>,
    left_out: usize,
}

impl<'a> Block<'_, 'a> {
    fn functions(&self) -> impl Iterator<Item = Function<'a>> + Clone {
        let neighbours = self.callers.shown.iter().chain(&self.callees.shown);
        neighbours.map(|&(function, _)| function).chain([self.centre.function])
    }
}

impl<'p, 'a> Side<'p, 'a> {
    fn offer(&mut self, neighbour: Function<'a>, pair: &'p Pair<'a>, limit: usize) {
        if self.shown.len() < limit {
            self.shown.push((neighbour, pair));
        } else {
            self.left_out += 1;
        }
    }

    fn rows(&self, layout: &Layout<'_, '_, 'a, Entry<'p, 'a>>, lead: &'static str) -> Vec<Row<'a>> {
        let mut rows: Vec<_> =
            self.shown.iter().map(|&(it, pair)| layout.row(&Entry::Neighbour(lead, it, pair))).collect();
        if self.left_out > 0 {
            let more = format!("{lead}… {} more (--top 0)", grouped(self.left_out as u64));
            rows.push(Row::remark(layout.columns.len() - 1, more));
        }
        rows
    }
}

/// Deals the pairs out in one pass, so that the time does not grow with blocks times pairs.
fn blocks<'p, 'a>(
    query: &Query<'a, '_>,
    centres: &'p [Cost<'a>],
    pairs: &'p [Pair<'a>],
) -> Vec<Block<'p, 'a>> {
    let limit = match (query.chosen, query.options.top) {
        (None, None | Some(1..)) => NEIGHBOURS,
        _ => query.limit(NEIGHBOURS_OF_CHOSEN),
    };
    let empty = |centre| Block { centre, callers: Side::default(), callees: Side::default() };
    let mut blocks: Vec<_> = centres.iter().map(empty).collect();
    let positions: FxHashMap<FunctionId, usize> =
        centres.iter().map(|cost| cost.function.id()).zip(0..).collect();
    for pair in pairs {
        if let Some(&position) = positions.get(&pair.arc.callee.id()) {
            blocks[position].callers.offer(pair.arc.caller, pair, limit);
        }
        if let Some(&position) = positions.get(&pair.arc.caller.id()) {
            blocks[position].callees.offer(pair.arc.callee, pair, limit);
        }
    }
    blocks
}

/// A row of a block.
enum Entry<'p, 'a> {
    Centre(&'p Cost<'a>),
    Neighbour(&'static str, Function<'a>, &'p Pair<'a>),
}

fn block_fields<'q, 'p, 'a>(query: &'q Query<'a, '_>) -> Fields<'q, 'a, Entry<'p, 'a>> {
    let (mut fields, metric, calls) = (Fields::<Entry<'p, 'a>>::new(), query.metric, query.figures.calls());
    let (chosen, whole) = (query.position(metric), metric.sum());
    let cost = move |metric: MetricFigures<'a>, part: usize, has_pairs: bool| {
        let (at, unit) = (query.position(metric), metric.unit.into());
        move |entry: &Entry<'p, 'a>| match entry {
            Entry::Centre(cost) => Cell::spread(cost.by_metric[at][part], unit),
            Entry::Neighbour(.., pair) if has_pairs => Cell::mean(pair.per_run(query, metric), unit),
            Entry::Neighbour(..) => Cell::Blank,
        }
    };
    let share = move |entry: &Entry<'p, 'a>| match entry {
        Entry::Centre(cost) => Cell::share(cost.by_metric[chosen][1].map(|it| it.sum()), whole),
        Entry::Neighbour(..) => Cell::Blank,
    };
    if metric.name != calls.name {
        fields.show(0, "share", Content::Number, share).spare(0);
        fields.show(1, "total", Content::Spread, cost(metric, 1, metric.detail == Detail::Stacks));
        fields.show(2, "self", Content::Spread, cost(metric, 0, false)).spare(1);
    }
    fields.show(3, "calls", Content::Spread, cost(calls, 0, true)).spare(2);
    fields.show(4, "function", Content::Text, |entry| match *entry {
        Entry::Centre(cost) => query.symbol("", cost.function),
        Entry::Neighbour(lead, function, _) => query.symbol(lead, function),
    });
    fields
}

fn draw<'a>(query: &Query<'a, '_>, blocks: &[Block<'_, 'a>]) -> Table<'a> {
    let (fields, mut rows) = (block_fields(query), Vec::new());
    let layout = fields.layout(.., None);
    for Block { centre, callers, callees } in blocks {
        rows.extend((!rows.is_empty()).then(Row::default));
        rows.extend(callers.rows(&layout, CALLER));
        rows.push(layout.row(&Entry::Centre(centre)).with(Emphasis::Strong));
        rows.extend(callees.rows(&layout, CALLEE));
    }
    Table::new(layout.columns, rows.into_iter().map(|row| row.out_of(query.figures.runs())))
}
