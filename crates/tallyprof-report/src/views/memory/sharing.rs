//! One row per contended cache line.

use std::cmp::Reverse;

use itertools::Itertools;
use tallyprof_profile::{Accessor, ContendedLine, Contention, Part, PartUse, Sharing};

use super::accessors;
use super::bucket_tables::{NOT_COUNTED, if_known, in_all_runs};
use crate::fields::Fields;
use crate::query::{Maker, Query};
use crate::table::{Cell, Content, Page, Row, Table};
use crate::units::{Unit, counted};

const ROWS: usize = 10;
const PARTS_PER_LINE: usize = 8;
const WRITERS_PER_PART: usize = 3;

pub(in crate::views) const MAKER: Maker = Maker {
    keys: |_| fields().keys(),
    dataset: |query| fields().table(query.top(&rows(query))).into(),
    page,
};

type Line<'a> = (&'a ContendedLine, &'a Contention);

fn fields<'a>() -> Fields<'a, 'a, Line<'a>> {
    let mut fields = Fields::<Line<'a>>::new();
    let object = fields.add("object", Content::Prose, |(line, _)| Cell::text(line.object.to_string()));
    let start = |(line, _): &Line<'a>| Cell::text(format!("{}+{}", line.object, line.offset));
    object.short("name").shown(4, "line, and its parts").drawn(start);
    fields.total("offset", Unit::Ordinal, |(line, _)| Some(line.offset));
    let kind = |(line, _): &Line<'a>| Some(if line.sharing == Sharing::True { "true" } else { "false" });
    fields.text("kind", kind).shown(1, "kind");
    fields.total("threads", Unit::Count, |(_, it)| it.threads.get()).shown(2, "threads");
    fields.total("transfers", Unit::Count, |(_, it)| Some(it.transfers.get())).shown(0, "transfers");
    fields.total("reads", Unit::Count, |(_, it)| Some(it.reads.get())).shown(3, "reads").spare(0);
    fields.total("writes", Unit::Count, |(_, it)| Some(it.writes.get())).shown(3, "writes").spare(0);
    fields.add("parts", Content::Text, |(_, it)| {
        let table = part_fields().table(&it.parts.iter().collect_vec());
        Cell::List(Box::new(table), it.parts.keys().map(part_label).join("; "))
    });
    fields
}

fn part_fields<'a>() -> Fields<'a, 'a, (&'a Part, &'a PartUse)> {
    let mut fields = Fields::<(&'a Part, &'a PartUse)>::new();
    fields.add("object", Content::Text, |(part, _)| Cell::text(part.object.to_string()));
    fields.total("offset", Unit::Ordinal, |(part, _)| Some(part.offset));
    fields.total("bytes", Unit::Bytes, |(part, _)| Some(part.bytes));
    fields.text("field", |(part, _)| if_known(&part.field));
    fields.total("line_offset", Unit::Ordinal, |(part, _)| Some(part.line_offset));
    fields.total("threads", Unit::Count, |(_, used)| used.threads.get());
    fields.total("writers", Unit::Count, |(_, used)| used.writers.get());
    fields.add("written_by", Content::Text, |(_, used)| {
        let mut fields = Fields::<(&'a Accessor, u128)>::new();
        accessors::add_names(&mut fields);
        fields.total("writes", Unit::Count, |(_, writes)| Some(*writes));
        Cell::list(fields.table(&writing_code(used)))
    });
    fields
}

/// The busiest first.
fn writing_code(used: &PartUse) -> Vec<(&Accessor, u128)> {
    used.written_by
        .iter()
        .map(|(code, writes)| (code, writes.get()))
        .sorted_by_key(|it| Reverse(it.1))
        .collect()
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
    let rows = query.figures.contended_lines().filter(is_wanted).collect();
    fields().sorted(rows, query.sort.into_iter().chain(["transfers"]))
}

fn page<'a>(page: &mut Page<'a>, query: &Query<'a, '_>) {
    if !add_section(page, query, ROWS) {
        page.say(match query.figures.contended_lines().next() {
            Some(_) => "No contended line holds an object that matches --filter.",
            None if query.figures.statistic(tallyprof_profile::Statistic::WatchedLines).is_some() => {
                "No cache line passed between threads again and again."
            }
            None => NOT_COUNTED,
        });
    }
}

fn part_row<'a>((part, used): (&Part, &PartUse)) -> Row<'a> {
    let users = match (used.threads.get().unwrap_or(0), used.writers.get().unwrap_or(0)) {
        (threads, 0) => format!("read by {}", counted(threads, "thread")),
        (threads, writers) if threads == writers => format!("written by {}", counted(threads, "thread")),
        (threads, writers) => format!("written by {writers} of {}", counted(threads, "thread")),
    };
    let code = writing_code(used).iter().take(WRITERS_PER_PART).map(|it| it.0).join(", ");
    let place = if code.is_empty() { "" } else { " in " };
    Row::remark(5, format!("  {}: {} B, {users}{place}{code}", part_label(part), part.bytes))
}

fn part_rows<'a>(contention: &Contention) -> Vec<Row<'a>> {
    let mut rows: Vec<_> = contention.parts.iter().take(PARTS_PER_LINE).map(part_row).collect();
    if let Some(more @ 1..) = contention.parts.len().checked_sub(PARTS_PER_LINE) {
        rows.push(Row::remark(5, format!("  … and {more} more")));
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
