//! One row per contended cache line.

use tallyprof_profile::{ContendedLine, Contention, Part, PartUse, Sharing};

use super::{NOT_COUNTED, if_known, in_all_runs, label};
use crate::fields::{Field, Fields};
use crate::page::Page;
use crate::query::Query;
use crate::table::{Cell, Column, Content, Emphasis, Row, Table};
use crate::units::{Unit, counted};
use crate::views::Maker;

const ROWS: usize = 10;
const PARTS_PER_LINE: usize = 8;

pub(in crate::views) const MAKER: Maker = Maker {
    name: "sharing",
    purpose: "cache lines that threads take from each other",
    has_functions: false,
    keys: || fields().keys(),
    dataset: |query| fields().table(query.top(&rows(query))).into(),
    page,
};

type Line<'a> = (&'a ContendedLine, &'a Contention);

fn kind<'a>(line: &ContendedLine) -> Cell<'a> {
    Cell::text(if line.sharing == Sharing::True { "true" } else { "false" })
}

fn fields<'a>() -> Fields<'a, Line<'a>> {
    let field = Field::<Line<'a>>::new;
    Fields(vec![
        field("object", Content::Text, |(line, _)| label(&line.object)).short("name"),
        field("offset", Content::Number, |(line, _)| Cell::Total(line.offset.into(), Unit::Ordinal)),
        field("kind", Content::Text, |(line, _)| kind(line)),
        field("threads", Content::Number, |(_, it)| Cell::total(it.threads.get(), Unit::Count)),
        field("transfers", Content::Number, |(_, it)| Cell::Total(it.transfers.get(), Unit::Count)),
        field("reads", Content::Number, |(_, it)| Cell::Total(it.reads.get(), Unit::Count)),
        field("writes", Content::Number, |(_, it)| Cell::Total(it.writes.get(), Unit::Count)),
        field("parts", Content::Text, |(_, it)| {
            let parts: Vec<_> = it.parts.iter().collect();
            let text = parts.iter().map(|(part, _)| place(part)).collect::<Vec<_>>().join("; ");
            Cell::List(Box::new(part_fields().table(&parts)), text)
        }),
    ])
}

fn part_fields<'a>() -> Fields<'a, (&'a Part, &'a PartUse)> {
    let field = Field::<(&'a Part, &'a PartUse)>::new;
    Fields(vec![
        field("object", Content::Text, |(part, _)| label(&part.object)),
        field("offset", Content::Number, |(part, _)| Cell::Total(part.offset.into(), Unit::Ordinal)),
        field("bytes", Content::Number, |(part, _)| Cell::Total(part.bytes.into(), Unit::Bytes)),
        field("field", Content::Text, |(part, _)| if_known(&part.field)),
        field("line_offset", Content::Number, |(part, _)| {
            Cell::Total(part.line_offset.into(), Unit::Ordinal)
        }),
        field("threads", Content::Number, |(_, used)| Cell::total(used.threads.get(), Unit::Count)),
        field("writers", Content::Number, |(_, used)| Cell::total(used.writers.get(), Unit::Count)),
    ])
}

fn place(part: &Part) -> String {
    let field = if part.field.is_empty() { String::new() } else { format!(" ({})", part.field) };
    format!("{}+{}{field}", part.object, part.offset)
}

fn rows<'a>(query: &Query<'a, '_>) -> Vec<Line<'a>> {
    let is_wanted = |(line, contention): &Line<'_>| {
        let mut objects = contention.parts.keys().map(|part| &part.object).chain([&line.object]);
        objects.any(|object| query.wants(&object.to_string()))
    };
    let mut rows: Vec<_> = query.figures.contended_lines().filter(is_wanted).collect();
    fields().sort(&mut rows, query.sort.into_iter().chain(["transfers"]));
    rows
}

fn page<'a>(query: &Query<'a, '_>) -> Page<'a> {
    let mut page = Page::default();
    if !add_section(&mut page, query, ROWS) {
        page.say(match query.figures.contended_lines().next() {
            Some(_) => "No contended line holds an object that matches --filter.",
            None if query.figures.statistic(tallyprof_profile::Statistic::WatchedLines).is_some() => {
                "No cache line passed between threads again and again."
            }
            None => NOT_COUNTED,
        });
    }
    page
}

fn part_row<'a>((part, used): (&Part, &PartUse)) -> Row<'a> {
    let users = match (used.threads.get().unwrap_or(0), used.writers.get().unwrap_or(0)) {
        (threads, 0) => format!("read by {}", counted(threads, "thread")),
        (threads, writers) if threads == writers => format!("written by {}", counted(threads, "thread")),
        (threads, writers) => format!("written by {writers} of {}", counted(threads, "thread")),
    };
    let mut cells = vec![Cell::Blank; 5];
    cells.push(Cell::text(format!("  {}: {} B, {users}", place(part), part.bytes)));
    Row::new(cells).with(Emphasis::Faint)
}

fn line_rows<'a>((line, contention): &Line<'a>) -> Vec<Row<'a>> {
    let count = |total: u128| Cell::Total(total, Unit::Count);
    let mut rows = vec![Row::new(vec![
        count(contention.transfers.get()),
        kind(line),
        Cell::total(contention.threads.get(), Unit::Count),
        count(contention.reads.get()),
        count(contention.writes.get()),
        Cell::text(format!("{}+{}", line.object, line.offset)),
    ])];
    rows.extend(contention.parts.iter().take(PARTS_PER_LINE).map(part_row));
    if let Some(more @ 1..) = contention.parts.len().checked_sub(PARTS_PER_LINE) {
        let cells = std::iter::repeat_n(Cell::Blank, 5).chain([Cell::text(format!("  … and {more} more"))]);
        rows.push(Row::new(cells.collect()).with(Emphasis::Faint));
    }
    rows
}

/// Returns whether there are any lines.
pub(super) fn add_section<'a>(page: &mut Page<'a>, query: &Query<'a, '_>, default_rows: usize) -> bool {
    let rows = rows(query);
    let columns = vec![
        Column::number("transfers"),
        Column::new("kind", Content::Text),
        Column::number("threads"),
        Column::number("reads").spare(0),
        Column::number("writes").spare(0),
        Column::new("line, and its parts", Content::Prose),
    ];
    let table = query.top_table(&rows, default_rows, |shown| {
        if shown.iter().any(|(line, _)| line.sharing == Sharing::False) {
            page.note(
                "In false sharing the threads use different bytes of one line; move those 64 bytes apart.",
            );
        }
        Table::new(columns, shown.iter().flat_map(line_rows))
    });
    if !rows.is_empty() {
        page.section(in_all_runs("Contended cache lines", query), table);
    }
    !rows.is_empty()
}
