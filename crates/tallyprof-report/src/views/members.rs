//! Each function over the threads, or the ranks, of all runs.

use tallyprof_profile::{Function, Kind, Spreads};
use tallyprof_stats::Summary;

use super::{DEFAULT_ROWS, Maker, loads, notes};
use crate::fields::{Field, Fields};
use crate::page::Page;
use crate::query::Query;
use crate::table::{Cell, Column, Content, Dataset, Row, Table};
use crate::units::{Unit, counted};

pub(super) const THREADS: Maker = Maker {
    name: "threads",
    purpose: "how evenly threads share each function",
    has_functions: true,
    keys: || fields(false).keys(),
    dataset: |query| Members::Threads.dataset(query),
    page: |query| Members::Threads.page(query),
};

pub(super) const RANKS: Maker = Maker {
    name: "ranks",
    purpose: "how evenly a job's ranks share each function",
    dataset: |query| Dataset { header: loads::extras(query.figures), ..Members::Ranks.dataset(query) },
    page: |query| Members::Ranks.page(query),
    ..THREADS
};

#[derive(Clone, Copy)]
pub(super) enum Members {
    Threads,
    Ranks,
}

struct Balance<'a> {
    function: Function<'a>,
    calls: Option<Summary>,
    self_ns: Option<Summary>,
    slowest: Option<&'a str>,
}

fn fields<'a>(inlines: bool) -> Fields<'a, Balance<'a>> {
    let field = Field::<Balance<'a>>::new;
    Fields(vec![
        field("function", Content::Text, |row| Cell::text(row.function.name())).short("name"),
        field("calls", Content::Spread, |row| Cell::spread(row.calls, Unit::Count)),
        field("self_ns", Content::Spread, |row| Cell::spread(row.self_ns, Unit::Nanoseconds)).short("self"),
        field("slowest", Content::Text, |row| Cell::known(row.slowest)),
        field("module", Content::Text, |row| Cell::known(row.function.module())),
        field("file", Content::Path, |row| Cell::known(row.function.file())),
        field("inlined", Content::Text, |row| Cell::Flag(row.function.kind() == Kind::Inlined))
            .column_if(inlines),
        field("imbalance", Content::Number, |row| Cell::real(loads::imbalance(row.self_ns), Unit::Share)),
    ])
}

/// The profile ranks members by a function's time with its inlined code. Where `self_ns` leaves
/// some of that out, another member may have the most.
pub(crate) fn slowest<'a>(
    function: Function<'a>,
    spreads: &Spreads<'a>,
    self_ns: Option<Summary>,
) -> Option<&'a str> {
    let self_ns = self_ns.filter(|ns| ns.sum() > 0)?;
    let is_ranked =
        function.kind() == Kind::Inlined || self_ns.count() == 1 || spreads.self_ns == Some(self_ns);
    spreads.slowest.filter(|_| is_ranked)
}

impl Members {
    fn rows<'a>(self, query: &Query<'a, '_>) -> Vec<Balance<'a>> {
        let balance = |function: Function<'a>| {
            let spreads = match self {
                Members::Threads => function.over_threads(),
                Members::Ranks => function.over_ranks(),
            };
            let self_ns = query.self_ns(&spreads);
            Balance { function, calls: spreads.calls, self_ns, slowest: slowest(function, &spreads, self_ns) }
        };
        let mut rows: Vec<_> = query.functions().map(balance).collect();
        fields(false).sort(&mut rows, query.sort.into_iter().chain(["self_ns", "calls", "function"]));
        rows
    }

    fn dataset<'a>(self, query: &Query<'a, '_>) -> Dataset<'a> {
        fields(query.options.inlines).table(query.top(&self.rows(query))).into()
    }

    fn page<'a>(self, query: &Query<'a, '_>) -> Page<'a> {
        let mut page = Page::default();
        self.add_section(&mut page, query, DEFAULT_ROWS);
        match self {
            Members::Threads => {
                page.note("A thread takes part in a function if it called it or was sampled in it.")
            }
            Members::Ranks if query.figures.ranks() == query.figures.runs() => {
                page.note(
                    "No run has several ranks; `tallyprof merge --one-run` joins the files of one job.",
                );
            }
            Members::Ranks => {
                page.note(
                    "imbalance is how far the most is above the mean; for a function, of its self time.",
                );
                page.note("A rank that never ran a function counts as 0 for it.");
            }
        }
        page
    }

    pub fn add_section<'a>(self, page: &mut Page<'a>, query: &Query<'a, '_>, default_rows: usize) {
        if matches!(self, Members::Ranks) {
            loads::add_section(page, query.figures);
        }
        let rows = self.rows(query);
        if rows.is_empty() {
            return page.say(notes::no_functions(query));
        }
        if matches!(self, Members::Threads) && query.figures.threads() == 0 {
            return page.say("The profile was made from files that do not tell threads apart.");
        }
        let (noun, plural, count) = match self {
            Members::Threads => ("thread", "threads", query.figures.threads()),
            Members::Ranks => ("rank", "ranks", query.figures.ranks()),
        };
        let table = query.top_table(&rows, default_rows, |shown| {
            notes::functions(page, query, shown.iter().map(|row| row.function));
            Table::new(columns(plural), shown.iter().map(|row| draw(query, row, self)))
        });
        let population = format!("{} in {}", counted(count, noun), counted(query.figures.runs(), "run"));
        page.section(format!("Per {noun} ({population})"), table);
    }
}

fn columns(members: &'static str) -> Vec<Column> {
    vec![
        Column::number(members),
        Column::number("min self").spare(3),
        Column::number("mean self"),
        Column::number("max self"),
        Column::number("imbalance"),
        Column::number("min calls").spare(0),
        Column::number("mean calls").spare(2),
        Column::number("max calls").spare(0),
        Column::new("slowest", Content::Path).spare(4),
        Column::new("function", Content::Text),
    ]
}

fn draw<'a>(query: &Query<'a, '_>, row: &Balance<'a>, of: Members) -> Row<'a> {
    let members = row.calls.iter().chain(&row.self_ns).map(Summary::count).max();
    let mut cells = vec![Cell::total(members, Unit::Count)];
    let range = |summary, unit| {
        let [_, _, mean, _, min, max] = Cell::spread(summary, unit).spread_parts();
        [min, mean, max]
    };
    cells.extend(range(row.self_ns, Unit::Nanoseconds));
    // Threads have different jobs, so theirs is seldom worth the width.
    let imbalance = loads::imbalance(row.self_ns).filter(|_| matches!(of, Members::Ranks));
    cells.push(Cell::real(imbalance, Unit::Share));
    cells.extend(range(row.calls, Unit::Count));
    cells.extend([row.slowest.map_or(Cell::Blank, Cell::text), query.symbol("", row.function)]);
    Row::new(cells).out_of(members.unwrap_or(0))
}
