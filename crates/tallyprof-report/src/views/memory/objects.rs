//! One row per global, allocation site, stack and mapping.

use itertools::Itertools;
use tallyprof_profile::{Accesses, Direction, Object};
use tallyprof_stats::Summary;

use super::bucket_tables::{self, NOT_COUNTED, UNSEEN, WIDTH_NAMES, if_known};
use super::{accessors, heat};
use crate::fields::Fields;
use crate::options::View;
use crate::query::{DEFAULT_ROWS, Maker, Query};
use crate::table::{Cell, Content, Page};
use crate::units::{Mean, Unit};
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
    let share = move |it: &Cost<'a>| Cell::share(Some(it.accesses.total().into()), all);
    fields.show(0, "share", Content::Number, share).spare(1);
    let object = fields.add("object", Content::Path, |it| Cell::text(it.object.name.to_string()));
    let labels = heat::Labels::new(query);
    object.short("name").shown(6, "object").drawn(move |it| Cell::text(labels.of(&it.object)));
    fields.text("kind", |it| Some(it.object.name.kind.name())).shown(5, "kind");
    fields.total("bytes", Unit::Bytes, |it| it.object.used.bytes.get()).shown(3, "size").spare(3);
    let directions = [("reads", Direction::Read), ("writes", Direction::Write)];
    for (name, direction) in directions {
        let count = move |it: &Cost<'a>| [it.object.reads, it.object.writes][direction as usize];
        let field = fields.spread(name, Unit::Count, count);
        field.shown(1, name).drawn(move |it| per_run(count(it), it.accesses.count(direction), runs));
    }
    fields.spread("bytes_read", Unit::Bytes, |it| it.object.bytes_read);
    fields.spread("bytes_written", Unit::Bytes, |it| it.object.bytes_written);
    let blocks = |it: &Cost<'a>| Cell::spread(it.object.allocations, Unit::Count);
    let drawn = move |it: &Cost<'a>| it.object.allocations.map_or(Cell::Blank, |_| blocks(it));
    fields.add("allocations", Content::Spread, blocks).shown(4, "blocks").drawn(drawn).spare(2);
    let allocated = |it: &Cost<'a>| it.object.allocations.map(|_| it.object.used.allocated_bytes);
    fields.total("allocated_bytes", Unit::Bytes, allocated);
    let never_read = fields.share("never_read", |it| it.object.never_read());
    never_read
        .shown(4, "unread")
        .drawn(|it| it.object.never_read().map_or(Cell::Blank, |it| Cell::real(Some(it), Unit::Share)))
        .spare(4);
    let unused = move |it: &Cost<'a>| {
        it.object.unused_blocks().map_or(Cell::Blank, |it| Cell::mean(Mean::new(it, runs), Unit::Count))
    };
    fields
        .total("unused_blocks", Unit::Count, |it| it.object.unused_blocks())
        .shown(4, "unused")
        .drawn(unused)
        .spare(2);
    let accessors = |it: &Cost<'a>| match accessors::busiest(&it.object) {
        all if all.is_empty() => Cell::Unmeasured,
        all => Cell::List(
            Box::new(accessors::fields(&it.object).table(&all)),
            all.iter().map(|it| it.0).join("; "),
        ),
    };
    let busiest = |it: &Cost<'a>| {
        accessors::busiest(&it.object).first().map_or(Cell::Blank, |it| Cell::text(it.0.to_string()))
    };
    fields.add("accessors", Content::Path, accessors).shown(7, "touched most by").drawn(busiest).spare(1);
    let widths = |it: &Cost<'a>| bucket_tables::widths(&it.accesses, !it.object.used.lacks_widths);
    fields.add("widths", Content::Parts(WIDTH_NAMES), widths);
    for (name, direction) in directions {
        fields.total(&format!("{name}_seen"), Unit::Count, move |it| Some(it.accesses.count(direction)));
    }
    let module = fields.text("module", |it| if_known(&it.object.name.module));
    module.shown(8, "module").drawn(|it| Cell::text(it.object.name.module.as_str())).spare(0);
    fields.text("file", |it| if_known(&it.object.name.file));
    fields.total("line", Unit::Ordinal, |it| Some(it.object.name.line).filter(|&line| line > 0));
    fields.total("total", Unit::Count, |it| Some(it.accesses.total())).column_if(false);
    fields
}

fn rows<'a>(query: &Query<'a, '_>) -> Vec<Cost<'a>> {
    let wanted = query.figures.objects().filter(|object| query.wants(&object.name.to_string()));
    let rows = wanted.map(|object| Cost { object, accesses: object.used.heat.total() }).collect();
    fields(query).sorted(rows, query.sort.into_iter().chain(["total", "allocations", "object"]))
}

fn page<'a>(page: &mut Page<'a>, query: &Query<'a, '_>) {
    if query.options.object.is_some() {
        heat::page(page, query);
    } else if add_section(page, query, DEFAULT_ROWS) {
        let view = suggestions::view(query, View::Objects, "its accesses by offset, and who makes them");
        page.next.extend(
            view.zip(rows(query).first())
                .and_then(|(view, cost)| view.with("object", &cost.object.name.to_string())),
        );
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
