//! One row per contended cache line.

use tallyprof_profile::{ContendedLine, Contention, Part, PartUse, Sharing};

use super::words::{NOT_COUNTED, if_known, in_all_runs, label};
use crate::fields::Fields;
use crate::page::Page;
use crate::query::Query;
use crate::table::{Cell, Content, Emphasis, Row, Table};
use crate::units::{Unit, counted};
use crate::views::maker::Maker;

const ROWS: usize = 10;
const PARTS_PER_LINE: usize = 8;

pub(in crate::views) const MAKER: Maker = Maker {
    keys: |_| fields().keys(),
    dataset: |query| fields().table(query.top(&rows(query))).into(),
    page,
};

type Line<'a> = (&'a ContendedLine, &'a Contention);

fn fields<'a>() -> Fields<'a, 'a, Line<'a>> {
    let (mut fields, count) = (Fields::<Line<'a>>::new(), |total| Cell::Total(total, Unit::Count));
    let object = fields.add("object", Content::Prose, |(line, _)| label(&line.object)).short("name");
    object
        .shown(4, "line, and its parts")
        .drawn(|(line, _)| Cell::text(format!("{}+{}", line.object, line.offset)));
    fields.add("offset", Content::Number, |(line, _)| Cell::Total(line.offset.into(), Unit::Ordinal));
    fields
        .add("kind", Content::Text, |(line, _)| Cell::text((line.sharing == Sharing::True).to_string()))
        .shown(1, "kind");
    fields
        .add("threads", Content::Number, |(_, it)| Cell::total(it.threads.get(), Unit::Count))
        .shown(2, "threads");
    fields.add("transfers", Content::Number, move |(_, it)| count(it.transfers.get())).shown(0, "transfers");
    fields.add("reads", Content::Number, move |(_, it)| count(it.reads.get())).shown(3, "reads").spare(0);
    fields.add("writes", Content::Number, move |(_, it)| count(it.writes.get())).shown(3, "writes").spare(0);
    fields.add("parts", Content::Text, |(_, it)| {
        let parts: Vec<_> = it.parts.iter().collect();
        let text = parts.iter().map(|(part, _)| part_label(part)).collect::<Vec<_>>().join("; ");
        Cell::List(Box::new(part_fields().table(&parts)), text)
    });
    fields
}

fn part_fields<'a>() -> Fields<'a, 'a, (&'a Part, &'a PartUse)> {
    let mut fields = Fields::<(&'a Part, &'a PartUse)>::new();
    fields.add("object", Content::Text, |(part, _)| label(&part.object));
    fields.add("offset", Content::Number, |(part, _)| Cell::Total(part.offset.into(), Unit::Ordinal));
    fields.add("bytes", Content::Number, |(part, _)| Cell::Total(part.bytes.into(), Unit::Bytes));
    fields.add("field", Content::Text, |(part, _)| if_known(&part.field));
    fields
        .add("line_offset", Content::Number, |(part, _)| Cell::Total(part.line_offset.into(), Unit::Ordinal));
    fields.add("threads", Content::Number, |(_, used)| Cell::total(used.threads.get(), Unit::Count));
    fields.add("writers", Content::Number, |(_, used)| Cell::total(used.writers.get(), Unit::Count));
    fields
}

fn part_label(part: &Part) -> String {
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
    cells.push(Cell::text(format!("  {}: {} B, {users}", part_label(part), part.bytes)));
    Row::new(cells).with(Emphasis::Faint)
}

fn part_rows<'a>(contention: &Contention) -> Vec<Row<'a>> {
    let mut rows: Vec<_> = contention.parts.iter().take(PARTS_PER_LINE).map(part_row).collect();
    if let Some(more @ 1..) = contention.parts.len().checked_sub(PARTS_PER_LINE) {
        let cells = std::iter::repeat_n(Cell::Blank, 5).chain([Cell::text(format!("  … and {more} more"))]);
        rows.push(Row::new(cells.collect()).with(Emphasis::Faint));
    }
    rows
}

/// Returns whether there are any lines.
pub(super) fn add_section<'a>(page: &mut Page<'a>, query: &Query<'a, '_>, default_rows: usize) -> bool {
    let rows = rows(query);
    let fields = fields();
    let layout = fields.layout(.., query.sort);
    let line_rows = |line: &Line<'a>| [layout.row(line)].into_iter().chain(part_rows(line.1));
    let table = query.top_table(&rows, default_rows, |shown| {
        if shown.iter().any(|(line, _)| line.sharing == Sharing::False) {
            page.note(
                "In false sharing the threads use different bytes of one line; move those 64 bytes apart.",
            );
        }
        Table::new(layout.columns.clone(), shown.iter().flat_map(line_rows))
    });
    if !rows.is_empty() {
        page.section(in_all_runs("Contended cache lines", query), table);
    }
    !rows.is_empty()
}
