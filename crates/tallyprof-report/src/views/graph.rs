//! Callers and callees: a row per pair for programs, a block per function for people.

use rustc_hash::FxHashMap;
use tallyprof_profile::{Function, FunctionId, Kind};
use tallyprof_stats::Summary;

use super::functions::{self, Cost};
use super::{Maker, notes};
use crate::fields::{Field, Fields};
use crate::mean::Mean;
use crate::page::Page;
use crate::query::{Query, per_run, time_per_run};
use crate::table::{Cell, Column, Content, Dataset, Emphasis, Row, Table};
use crate::units::{Unit, grouped};

const DEFAULT_BLOCKS: usize = 12;
/// Callers, and callees, in each block of many.
const NEIGHBOURS: usize = 6;
/// The same, around a chosen function.
const NEIGHBOURS_OF_CHOSEN: usize = 25;
const CALLER: &str = "  ← ";
const CALLEE: &str = "  → ";

pub(super) const MAKER: Maker = Maker {
    name: "graph",
    purpose: "callers and callees",
    has_functions: true,
    keys: || fields(false).keys(),
    dataset,
    page,
};

/// Totals over all runs.
pub(crate) struct Pair<'a> {
    pub caller: Function<'a>,
    pub callee: Function<'a>,
    calls: Option<u128>,
    total_ns: Option<u128>,
    callee_self_ns: Option<u128>,
}

impl Pair<'_> {
    pub fn ns_per_run(&self) -> Option<Mean> {
        time_per_run(self.total_ns?, self.callee)
    }

    pub fn calls_per_run(&self) -> Option<Mean> {
        per_run(self.calls?, self.callee, |spreads| spreads.calls)
    }
}

fn fields<'a>(inlines: bool) -> Fields<'a, Pair<'a>> {
    let field = Field::<Pair<'a>>::new;
    Fields(vec![
        field("caller", Content::Text, |pair| Cell::text(pair.caller.name())).short("name"),
        field("callee", Content::Text, |pair| Cell::text(pair.callee.name())),
        field("calls", Content::Number, |pair| Cell::total(pair.calls, Unit::Count)),
        field("total_ns", Content::Number, |pair| Cell::total(pair.total_ns, Unit::Nanoseconds))
            .short("total"),
        field("self_ns", Content::Number, |pair| Cell::total(pair.callee_self_ns, Unit::Nanoseconds))
            .short("self")
            .column_if(false),
        field("caller_module", Content::Text, |pair| Cell::known(pair.caller.module())),
        field("caller_file", Content::Path, |pair| Cell::known(pair.caller.file())),
        field("callee_module", Content::Text, |pair| Cell::known(pair.callee.module())),
        field("callee_file", Content::Path, |pair| Cell::known(pair.callee.file())),
        field("caller_inlined", Content::Text, |pair| Cell::Flag(pair.caller.kind() == Kind::Inlined))
            .column_if(inlines),
        field("callee_inlined", Content::Text, |pair| Cell::Flag(pair.callee.kind() == Kind::Inlined))
            .column_if(inlines),
    ])
}

pub(crate) fn pairs<'a>(query: &Query<'a, '_>) -> Vec<Pair<'a>> {
    let arcs = query.figures.arcs().filter(|arc| query.has_row(arc.caller) && query.has_row(arc.callee));
    let wanted = arcs.filter(|arc| query.wants(arc.caller.name()) || query.wants(arc.callee.name()));
    let pairs = wanted.map(|arc| Pair {
        caller: arc.caller,
        callee: arc.callee,
        calls: arc.calls,
        total_ns: if query.options.inlines { arc.direct_ns } else { arc.total_ns },
        callee_self_ns: query.self_ns(&arc.callee.over_runs()).as_ref().map(Summary::sum),
    });
    let mut pairs: Vec<_> = pairs.filter(|pair| pair.calls > Some(0) || pair.total_ns > Some(0)).collect();
    fields(false).sort(&mut pairs, query.sort.into_iter().chain(["total_ns", "calls", "caller", "callee"]));
    pairs
}

fn dataset<'a>(query: &Query<'a, '_>) -> Dataset<'a> {
    fields(query.options.inlines).table(query.top(&pairs(query))).into()
}

fn page<'a>(query: &Query<'a, '_>) -> Page<'a> {
    let mut page = Page::default();
    let centres = functions::sorted(query, query.sort.map(function_field).into_iter().chain(["total_ns"]));
    if centres.is_empty() {
        page.say(notes::no_functions(query));
        return page;
    }
    page.note("← is a caller and → a callee, each with the figures of that pair alone.");
    if query.options.inlines {
        page.note("Calls made from inlined code are counted under the function that it was inlined into.");
    }
    let pairs = pairs(query);
    let table = query.top_table(&centres, DEFAULT_BLOCKS, |shown| {
        let blocks = blocks(query, shown, &pairs);
        notes::functions(&mut page, query, blocks.iter().flat_map(Block::functions));
        draw(query, &blocks)
    });
    page.section(notes::per_run("Callers and callees", query), table);
    page
}

/// The field of a function that orders the blocks as `pair_field` orders the pairs.
fn function_field(pair_field: &'static str) -> &'static str {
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

    fn rows(&self, query: &Query<'a, '_>, lead: &'static str) -> Vec<Row<'a>> {
        let row = |&(neighbour, pair): &(Function<'a>, &Pair<'a>)| {
            let total_ns = Cell::mean(pair.ns_per_run(), Unit::Nanoseconds);
            let calls = Cell::mean(pair.calls_per_run(), Unit::Count);
            let cells = vec![Cell::Blank, total_ns, Cell::Blank, calls, query.symbol(lead, neighbour)];
            Row::new(cells).out_of(query.figures.runs())
        };
        let mut rows: Vec<_> = self.shown.iter().map(row).collect();
        if self.left_out > 0 {
            let mut cells = vec![Cell::Blank; 4];
            cells.push(Cell::text(format!("{lead}… {} more (--top 0)", grouped(self.left_out as u64))));
            rows.push(Row::new(cells).with(Emphasis::Faint));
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
        if let Some(&position) = positions.get(&pair.callee.id()) {
            blocks[position].callers.offer(pair.caller, pair, limit);
        }
        if let Some(&position) = positions.get(&pair.caller.id()) {
            blocks[position].callees.offer(pair.callee, pair, limit);
        }
    }
    blocks
}

fn draw<'a>(query: &Query<'a, '_>, blocks: &[Block<'_, 'a>]) -> Table<'a> {
    let columns = vec![
        Column::number("share").spare(0),
        Column::new("total", Content::Spread),
        Column::new("self", Content::Spread).spare(1),
        Column::new("calls", Content::Spread).spare(2),
        Column::new("function", Content::Text),
    ];
    let mut rows = Vec::new();
    for Block { centre, callers, callees } in blocks {
        if !rows.is_empty() {
            rows.push(Row::default());
        }
        let cells = vec![
            Cell::share(centre.total_ns.map(|ns| ns.sum()), query.sampled_ns()),
            Cell::spread(centre.total_ns, Unit::Nanoseconds),
            Cell::spread(centre.self_ns, Unit::Nanoseconds),
            Cell::spread(centre.calls, Unit::Count),
            query.symbol("", centre.function),
        ];
        rows.extend(callers.rows(query, CALLER));
        rows.push(Row::new(cells).out_of(query.figures.runs()).with(Emphasis::Strong));
        rows.extend(callees.rows(query, CALLEE));
    }
    Table::new(columns, rows)
}
