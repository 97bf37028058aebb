//! A function's source with its cost in the margin, and then the code that was inlined into it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use tallyprof_profile::{Function, Kind, Line, Method, Spread};

use super::{functions, notes, suggestions};
use crate::listing::{self, LineCosts, Listing};
use crate::options::View;
use crate::query::{Query, more, per_run};
use crate::source::{self, Source};
use crate::table::{Block, Cell, Column, Content, Emphasis, Page, Row, Table};
use crate::units::{Unit, counted};

pub(super) const NO_LINE_TABLE: &str = "Lines are known only in code built with -g.";
const DEFAULT_INLINED: usize = 10;
/// A line is hot if it has one part in this many of its listing's self cost.
const HOT_PART: u128 = 10;

pub(super) fn page<'a>(page: &mut Page<'a>, query: &Query<'a, '_>) {
    let chosen = functions::sorted(query, None);
    if chosen.is_empty() {
        page.say(notes::no_functions(query));
    }
    let mut annotator =
        Annotator { query, page, sources: BTreeMap::new(), missing: BTreeSet::new(), unlisted: Vec::new() };
    chosen.iter().for_each(|cost| annotator.add_function(cost.function));
    let missing = annotator.missing;
    if !missing.is_empty() {
        let is_rusts = missing.iter().any(|file| source::is_rusts(file));
        let remedy = if is_rusts {
            "`rustup component add rust-src` fetches Rust's"
        } else {
            "--source-dir gives their folder"
        };
        page.note(format!(
            "Sources of libraries are missing ({}); {remedy}, and --own folds them away.",
            counted(missing.len() as u64, "file")
        ));
    }
    let with_code = chosen.iter().find(|cost| cost.function.has_code());
    page.next.extend(
        with_code
            .and_then(|it| suggestions::about(query, (View::Asm, "its instructions"), it.function, false)),
    );
    notes::placeholders(page, chosen.iter().map(|cost| cost.function));
}

struct Annotator<'q, 'a> {
    query: &'q Query<'a, 'q>,
    page: &'q mut Page<'a>,
    sources: BTreeMap<&'a str, io::Result<Source>>,
    /// Those of libraries that could not be read.
    missing: BTreeSet<&'a str>,
    /// Rows of the lines that have no source to stand beside.
    unlisted: Vec<Row<'a>>,
}

impl<'a> Annotator<'_, 'a> {
    fn add_function(&mut self, function: Function<'a>) {
        let is_in_it = |line: &Line<'_>| [line.host.id(), line.function.id()].contains(&function.id());
        let lines: Vec<_> = self.query.line_metric.lines().filter(is_in_it).collect();
        let (own, inlined) = listing::of(self.query.line_metric, function, &lines);
        self.page.blocks.push(Block::Title(self.query.naming().symbol("", function)));
        if own.is_empty() {
            return self.page.say(match (self.query.line_metric.has_totals(), function.why_uncounted()) {
                (true, _) => "No sample fell in it, so its lines have no cost.".to_owned(),
                (false, Some(reason)) => format!("Its instructions were not counted: {reason}."),
                (false, None) => "None of its instructions was counted.".to_owned(),
            });
        }
        self.page.say(totals(self.query, function));
        own.iter().for_each(|listing| self.add_listing(listing, false));
        self.add_unlisted();
        let limit = self.query.limit(DEFAULT_INLINED);
        inlined.iter().take(limit).for_each(|listing| self.add_listing(listing, true));
        if !self.unlisted.is_empty() {
            self.page.blocks.push(Block::Heading("Inlined code without source".to_owned()));
            self.add_unlisted();
        }
        if inlined.len() > limit {
            self.page.blocks.push(Block::Heading("Other inlined code".to_owned()));
            self.page.say(more(inlined.len() - limit));
        }
    }

    fn add_listing(&mut self, listing: &Listing<'a>, is_inlined: bool) {
        let (query, page) = (self.query, &mut *self.page);
        let source = listing.file.and_then(|file| {
            let read =
                self.sources.entry(file).or_insert_with(|| Source::read(file, &query.options.source_dirs));
            let remedy = "If it has moved, give its folder with --source-dir.";
            let tell = |why: &&io::Error| match listing.function.is_own() {
                true => page.note(format!("Cannot show {file}: {why}. {remedy}")),
                false => drop(self.missing.insert(file)),
            };
            read.as_ref().inspect_err(tell).ok()
        });
        let last = source.map_or(0, Source::line_count);
        for (&line, &costs) in listing.lines.iter().filter(|(line, _)| line.is_none_or(|line| line > last)) {
            let mut cells = margin(query, listing, Some(costs));
            cells.extend([location(query, listing.file, line), query.symbol("", listing.function)]);
            self.unlisted.push(Row::new(cells).out_of(query.figures.runs()));
        }
        let has_total = query.line_metric.over_ranks(listing.function).total_cost.is_some();
        if has_total && listing.lines.values().any(|costs| costs.total_cost.is_none()) {
            page.note("A line has no total where several inlined copies of it may share a stack.");
        }
        if listing.file.is_none() && listing.function.kind() != Kind::Placeholder {
            page.note(NO_LINE_TABLE);
        }
        let Some(source) = source else { return };
        let table = source_table(query, listing, source, is_inlined);
        if is_inlined && !table.rows.is_empty() {
            page.blocks.push(Block::Title(query.naming().symbol("", listing.function)));
        }
        match (listing.warning(source, query.options), table.rows.is_empty()) {
            (Some(warning), true) => page.note(warning),
            (None, true) => {}
            (warning, false) => {
                page.say(warning.unwrap_or_else(|| source.path.display().to_string()));
                page.blocks.push(Block::Table(table));
            }
        }
    }

    fn add_unlisted(&mut self) {
        let names = [Column::new("line", Content::Path), Column::new("function", Content::Text)];
        let columns = [margin_titles(self.query).map(Column::number), names].concat();
        if !self.unlisted.is_empty() {
            self.page.blocks.push(Block::Table(Table::new(columns, self.unlisted.drain(..))));
        }
    }
}

pub(super) fn totals(query: &Query<'_, '_>, function: Function<'_>) -> String {
    let metric = query.line_metric;
    let costs = metric.over_runs(function);
    let self_cost = if function.kind() == Kind::Inlined { costs.leaf_cost } else { costs.self_cost };
    let describe = |name: &str, cost: Option<Spread>| {
        let Some(cost) = cost else { return format!("{name} -") };
        let share = Unit::Share.real(cost.sum() as f64 / metric.sum().max(1) as f64);
        format!("{name} {} ({share})", Unit::from(metric.unit).real(cost.mean()))
    };
    let mut totals = describe("self", self_cost);
    if metric.has_totals() {
        totals += &format!(", {}", describe("total", costs.total_cost));
    }
    let totals = notes::by_metric(&totals, query, metric);
    match query.figures.runs() {
        1 => totals,
        _ => format!("{totals}, mean of {}", counted(metric.runs(), "measured run")),
    }
}

pub(super) fn location<'a>(query: &Query<'a, '_>, file: Option<&'a str>, line: Option<u32>) -> Cell<'a> {
    file.map_or(Cell::Unmeasured, |file| Cell::text(query.naming().location(file, line)))
}

/// Without stacks, a line's total has only the code that was inlined at it.
fn margin_titles(query: &Query<'_, '_>) -> [&'static str; 2] {
    ["self", if query.line_metric.has_totals() { "total" } else { "with inlined" }]
}

fn margin<'a>(query: &Query<'_, '_>, listing: &Listing<'a>, costs: Option<LineCosts>) -> Vec<Cell<'a>> {
    let metric = query.line_metric;
    let is_never_run = metric.method == Method::Exact && costs.is_some_and(|it| it.total_cost == Some(0));
    let cell = |cost: Option<u128>| match cost {
        Some(0) if !is_never_run => Cell::Blank,
        cost => Cell::mean(cost.and_then(|cost| per_run(metric, listing.function, cost)), metric.unit.into()),
    };
    costs.map_or(vec![Cell::Blank; 2], |costs| vec![cell(Some(costs.self_cost)), cell(costs.total_cost)])
}

fn source_table<'a>(
    query: &Query<'a, '_>,
    listing: &Listing<'a>,
    source: &Source,
    is_inlined: bool,
) -> Table<'a> {
    let hot = (listing.self_cost() / HOT_PART).max(1);
    let row = |line: u32| {
        let costs = listing.lines.get(&Some(line)).copied();
        let mut cells = margin(query, listing, costs);
        cells.extend([Cell::Total(line.into(), Unit::Ordinal), Cell::text(source.line(line))]);
        Row::new(cells).out_of(query.figures.runs()).with(match costs {
            None => Emphasis::Faint,
            Some(costs) if costs.self_cost >= hot => Emphasis::Strong,
            Some(_) => Emphasis::Plain,
        })
    };
    let mut rows = Vec::new();
    let mut previous = None;
    for line in listing.shown_lines(source, is_inlined) {
        if let Some(cold @ 1..) = previous.replace(line).map(|previous| line - previous - 1) {
            let fold = Cell::text(format!("({})", counted(cold, "line")));
            rows.push(Row::new(vec![Cell::Blank, Cell::Blank, Cell::text("⋮"), fold]).with(Emphasis::Faint));
        }
        rows.push(row(line));
    }
    let numbers = margin_titles(query).into_iter().chain(["line"]).map(Column::number);
    Table::new(numbers.chain([Column::new("source", Content::Text)]).collect(), rows)
}
