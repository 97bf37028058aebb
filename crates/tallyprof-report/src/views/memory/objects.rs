//! One row per global, allocation site, stack and mapping.

use tallyprof_profile::{Accesses, Direction, Object};
use tallyprof_stats::Summary;

use super::bucket_tables::{self, WIDTH_NAMES};
use super::heat;
use super::words::{NOT_COUNTED, UNSEEN, if_known, label};
use crate::fields::Fields;
use crate::mean::Mean;
use crate::options::View;
use crate::page::{Page, Suggestion};
use crate::query::Query;
use crate::table::{Cell, Content};
use crate::units::Unit;
use crate::views::maker::{DEFAULT_ROWS, Maker};
use crate::views::{notes, suggestions};

pub(in crate::views) const MAKER: Maker = Maker {
    keys: |query| fields(query).keys(),
    dataset: |query| match query.options.object {
        Some(_) => heat::dataset(query),
        None => fields(query).table(query.top(&rows(query))).into(),
    },
    page,
};

struct Cost<'a> {
    object: Object<'a>,
    /// Over all runs.
    accesses: Accesses,
}

fn fields<'a>(query: &Query<'_, '_>) -> Fields<'a, 'a, Cost<'a>> {
    let (mut fields, runs) = (Fields::<Cost<'a>>::new(), query.figures.memory_runs());
    let all: u128 = query.figures.objects().map(|object| u128::from(object.used.heat.total().total())).sum();
    fields
        .show(0, "share", Content::Number, move |it| Cell::share(Some(it.accesses.total().into()), all))
        .spare(1);
    fields.add("object", Content::Path, |it| label(it.object.name)).short("name").shown(6, "object");
    fields.add("kind", Content::Text, |it| Cell::text(it.object.name.kind.name())).shown(5, "kind");
    fields
        .add("bytes", Content::Number, |it| Cell::total(it.object.used.bytes.get(), Unit::Bytes))
        .shown(3, "size")
        .spare(3);
    let directions = [("reads", Direction::Read), ("writes", Direction::Write)];
    for (name, direction) in directions {
        let count = move |it: &Cost<'a>| [it.object.reads, it.object.writes][direction as usize];
        let field = fields.add(name, Content::Spread, move |it| Cell::spread(count(it), Unit::Count));
        field.shown(1, name).drawn(move |it| per_run(count(it), it.accesses.count(direction), runs));
    }
    fields.add("bytes_read", Content::Spread, |it| Cell::spread(it.object.bytes_read, Unit::Bytes));
    fields.add("bytes_written", Content::Spread, |it| Cell::spread(it.object.bytes_written, Unit::Bytes));
    let blocks = |it: &Cost<'a>| Cell::spread(it.object.allocations, Unit::Count);
    let drawn = move |it: &Cost<'a>| it.object.allocations.map_or(Cell::Blank, |_| blocks(it));
    fields.add("allocations", Content::Spread, blocks).shown(4, "blocks").drawn(drawn).spare(2);
    let allocated = |it: &Cost<'a>| {
        Cell::total(it.object.allocations.map(|_| it.object.used.allocated_bytes), Unit::Bytes)
    };
    fields.add("allocated_bytes", Content::Number, allocated);
    fields.add("widths", Content::Parts(WIDTH_NAMES), |it| {
        bucket_tables::widths(&it.accesses, !it.object.used.lacks_widths)
    });
    for (name, direction) in directions {
        fields.add(format!("{name}_seen"), Content::Number, move |it| {
            Cell::Total(it.accesses.count(direction).into(), Unit::Count)
        });
    }
    let module = fields.add("module", Content::Text, |it| if_known(&it.object.name.module));
    module.shown(7, "module").drawn(|it| Cell::text(it.object.name.module.as_str())).spare(0);
    fields.add("file", Content::Path, |it| if_known(&it.object.name.file));
    fields.add("line", Content::Number, |it| {
        Cell::total(Some(it.object.name.line).filter(|&line| line > 0), Unit::Ordinal)
    });
    fields
        .add("total", Content::Number, |it| Cell::Total(it.accesses.total().into(), Unit::Count))
        .column_if(false);
    fields
}

fn rows<'a>(query: &Query<'a, '_>) -> Vec<Cost<'a>> {
    let wanted = query.figures.objects().filter(|object| query.wants(&object.name.to_string()));
    let mut rows: Vec<_> = wanted.map(|object| Cost { object, accesses: object.used.heat.total() }).collect();
    fields(query).sort(&mut rows, query.sort.into_iter().chain(["total", "allocations", "object"]));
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
    let table = query.top_table(&rows, default_rows, |shown| {
        if shown.iter().any(|cost| cost.object.used.was_seen() != [true; 2]) {
            page.note(UNSEEN);
        }
        fields(query).layout(.., query.sort).table(shown, query.figures.runs())
    });
    if !rows.is_empty() {
        page.section(notes::per_run("Objects", query), table);
    }
    !rows.is_empty()
}
