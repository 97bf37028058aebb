//! One row per global, allocation site, stack and mapping.

use tallyprof_profile::{Accesses, Direction, Object};
use tallyprof_stats::Summary;

use super::bucket_tables::{self, WIDTH_NAMES};
use super::{NOT_COUNTED, UNSEEN, heat, if_known, label};
use crate::fields::{Field, Fields};
use crate::mean::Mean;
use crate::options::View;
use crate::page::{Page, Suggestion};
use crate::query::Query;
use crate::table::{Cell, Column, Content, Row, Table};
use crate::units::Unit;
use crate::views::{DEFAULT_ROWS, Maker, notes, suggestions};

pub(in crate::views) const MAKER: Maker = Maker {
    name: "objects",
    purpose: "accesses by global, allocation site, stack and mapping",
    has_functions: false,
    keys: || fields().keys(),
    dataset: |query| match query.options.object {
        Some(_) => heat::dataset(query),
        None => fields().table(query.top(&rows(query))).into(),
    },
    page,
};

struct Cost<'a> {
    object: Object<'a>,
    /// Over all runs.
    accesses: Accesses,
}

fn fields<'a>() -> Fields<'a, Cost<'a>> {
    let field = Field::<Cost<'a>>::new;
    Fields(vec![
        field("object", Content::Text, |it| label(it.object.name)).short("name"),
        field("kind", Content::Text, |it| Cell::text(it.object.name.kind.name())),
        field("bytes", Content::Number, |it| Cell::total(it.object.used.bytes.get(), Unit::Bytes)),
        field("reads", Content::Spread, |it| Cell::spread(it.object.reads, Unit::Count)),
        field("writes", Content::Spread, |it| Cell::spread(it.object.writes, Unit::Count)),
        field("bytes_read", Content::Spread, |it| Cell::spread(it.object.bytes_read, Unit::Bytes)),
        field("bytes_written", Content::Spread, |it| Cell::spread(it.object.bytes_written, Unit::Bytes)),
        field("allocations", Content::Spread, |it| Cell::spread(it.object.allocations, Unit::Count)),
        field("allocated_bytes", Content::Number, |it| {
            Cell::total(it.object.allocations.map(|_| it.object.used.allocated_bytes), Unit::Bytes)
        }),
        field("widths", Content::Parts(WIDTH_NAMES), |it| {
            bucket_tables::widths(&it.accesses, !it.object.used.lacks_widths)
        }),
        field("reads_seen", Content::Number, |it| {
            Cell::Total(it.accesses.count(Direction::Read).into(), Unit::Count)
        }),
        field("writes_seen", Content::Number, |it| {
            Cell::Total(it.accesses.count(Direction::Write).into(), Unit::Count)
        }),
        field("module", Content::Text, |it| if_known(&it.object.name.module)),
        field("file", Content::Path, |it| if_known(&it.object.name.file)),
        field("line", Content::Number, |it| {
            Cell::total(Some(it.object.name.line).filter(|&line| line > 0), Unit::Ordinal)
        }),
        field("total", Content::Number, |it| Cell::Total(it.accesses.total().into(), Unit::Count))
            .column_if(false),
    ])
}

fn rows<'a>(query: &Query<'a, '_>) -> Vec<Cost<'a>> {
    let wanted = query.figures.objects().filter(|object| query.wants(&object.name.to_string()));
    let mut rows: Vec<_> = wanted.map(|object| Cost { object, accesses: object.used.heat.total() }).collect();
    fields().sort(&mut rows, query.sort.into_iter().chain(["total", "allocations", "object"]));
    rows
}

fn page<'a>(query: &Query<'a, '_>) -> Page<'a> {
    if query.options.object.is_some() {
        return heat::page(query);
    }
    let mut page = Page::default();
    if add_section(&mut page, query, DEFAULT_ROWS) {
        let name = rows(query).first().and_then(|cost| suggestions::quoted(&cost.object.name.to_string()));
        let view = suggestions::view(query, View::Objects, "").command;
        let command =
            format!("{view} --object {}", name.filter(|it| it.len() < 60).as_deref().unwrap_or("NAME"));
        page.next.push(Suggestion { command, purpose: "its accesses by offset" });
    } else {
        page.say(match query.figures.objects().next() {
            Some(_) => "No object matches --filter.",
            None if query.figures.regions().next().is_some() => {
                "No access could be given to an object; see --view memory."
            }
            None if query.figures.memory_runs() > 0 => "No access was seen.",
            None => NOT_COUNTED,
        });
    }
    page
}

/// The count, or else as a lower bound what was seen.
fn per_run<'a>(count: Option<Summary>, seen: u64, runs: u64) -> Cell<'a> {
    match (count, Mean::new(seen.into(), runs).map_or(0, |mean| mean.divided().0 as u64)) {
        (None, seen @ 1..) => Cell::AtLeast(seen),
        _ => Cell::spread(count, Unit::Count),
    }
}

/// Returns whether there are any objects.
pub(super) fn add_section<'a>(page: &mut Page<'a>, query: &Query<'a, '_>, default_rows: usize) -> bool {
    let rows = rows(query);
    let all: u128 = query.figures.objects().map(|object| u128::from(object.used.heat.total().total())).sum();
    let runs = query.figures.memory_runs();
    let columns = vec![
        Column::number("share").spare(1),
        Column::new("reads", Content::Spread),
        Column::new("writes", Content::Spread),
        Column::number("size").spare(3),
        Column::new("blocks", Content::Spread).spare(2),
        Column::new("kind", Content::Text),
        Column::new("object", Content::Path),
        Column::new("module", Content::Text).spare(0),
    ];
    let row = |Cost { object, accesses }: &Cost<'a>| {
        let cells = vec![
            Cell::share(Some(accesses.total().into()), all),
            per_run(object.reads, accesses.count(Direction::Read), runs),
            per_run(object.writes, accesses.count(Direction::Write), runs),
            Cell::total(object.used.bytes.get(), Unit::Bytes),
            object.allocations.map_or(Cell::Blank, |blocks| Cell::spread(Some(blocks), Unit::Count)),
            Cell::text(object.name.kind.name()),
            label(object.name),
            Cell::text(object.name.module.as_str()),
        ];
        Row::new(cells).out_of(query.figures.runs())
    };
    let table = query.top_table(&rows, default_rows, |shown| {
        if shown.iter().any(|cost| cost.object.used.was_seen() != [true; 2]) {
            page.note(UNSEEN);
        }
        Table::new(columns, shown.iter().map(row))
    });
    if !rows.is_empty() {
        page.section(notes::per_run("Objects", query), table);
    }
    !rows.is_empty()
}
