//! Buckets as the rows of a table, and the words that the views of memory share.

use tallyprof_profile::{Accesses, Direction};

use super::buckets::{Bucket, Source, last_byte};
use crate::fields::Fields;
use crate::options::Mode;
use crate::query::Query;
use crate::table::{Cell, Content, Page, Row, Table};
use crate::units::{Unit, counted, grouped};

pub(super) const WIDTH_NAMES: &[&str] = &["1", "2", "4", "8", "16", "other"];
const BAR_COLUMNS: f64 = 32.0;
/// A smaller one is not worth a row.
const SMALLEST_GAP: u64 = 64;

/// For people, a count that may be too low is still shown, as a lower bound.
pub(super) fn at_least<'a>(seen: u64, is_whole: bool) -> Cell<'a> {
    if is_whole { Cell::count(seen) } else { Cell::AtLeast(seen) }
}

pub(super) fn widths<'a>(accesses: &Accesses, is_measured: bool) -> Cell<'a> {
    if is_measured {
        Cell::Parts(WIDTH_NAMES, accesses.widths().map(Cell::count).into())
    } else {
        Cell::Unmeasured
    }
}

/// The fields that follow a bucket's address. Bars are full at `most`.
pub(super) fn add_figures<'a>(fields: &mut Fields<'a, 'a, Bucket<'a>>, mode: Mode, most: u64) {
    let directions = [("reads", Direction::Read), ("writes", Direction::Write)];
    let is_whole = |it: &Bucket<'a>, direction| [it.seen.all_reads, it.seen.all_writes][direction as usize];
    fields.show(1, "field", Content::Path, |it| it.field_label().map_or(Cell::Blank, Cell::text));
    fields.total("bucket_bytes", Unit::Bytes, |it| Some(1_u128 << it.bits));
    for (name, direction) in directions {
        let count = move |it: &Bucket<'a>| it.accesses.count(direction);
        let field = fields.total(name, Unit::Count, move |it| is_whole(it, direction).then(|| count(it)));
        if field.shown_if(mode == Mode::Detail, 2, name) {
            field.drawn(move |it| at_least(count(it), is_whole(it, direction)));
        }
    }
    let fetches = fields.total("fetches", Unit::Count, |it| it.seen.fetches.then(|| it.accesses.fetches()));
    fetches.shown_if(mode == Mode::Detail, 2, "fetches");
    fields.add("widths", Content::Parts(WIDTH_NAMES), |it| widths(&it.accesses, it.seen.widths));
    let headings = ["1 B", "2 B", "4 B", "8 B", "16 B", "other"];
    for (at, name) in headings.into_iter().enumerate().filter(|_| mode == Mode::Width) {
        fields.show(2, name, Content::Number, move |it| match it.seen.widths {
            true => at_least(it.accesses.widths()[at], it.seen.all()),
            false => Cell::Unmeasured,
        });
    }
    for (name, direction) in [("bytes_read", Direction::Read), ("bytes_written", Direction::Write)] {
        let is_known = move |it: &Bucket<'a>| it.seen.widths && is_whole(it, direction);
        fields.total(name, Unit::Bytes, move |it| is_known(it).then(|| it.accesses.bytes(direction)));
    }
    for (name, direction) in directions {
        fields.total(&format!("{name}_seen"), Unit::Count, move |it| Some(it.accesses.count(direction)));
    }
    let total = fields.add("total", Content::Number, |it| at_least(it.accesses.total(), it.seen.all()));
    total.column_if(false).shown_if([Mode::Access, Mode::Pretty].contains(&mode), 2, "accesses");
    if mode == Mode::Pretty {
        fields.show(3, "log scale", Content::Text, move |it| Cell::text(bar(it.accesses.total(), most)));
    }
}

/// Its length follows the logarithm of `count`, and is full at `most`.
fn bar(count: u64, most: u64) -> String {
    let length = |count: u64| (count as f64 + 1.0).ln();
    "#".repeat((BAR_COLUMNS * length(count) / length(most.max(1))).ceil() as usize)
}

pub(super) fn most(buckets: &[Bucket<'_>]) -> u64 {
    buckets.iter().map(|bucket| bucket.accesses.total()).fold(0, u64::max)
}

/// A row for each bucket and, in the order of addresses, one for each run of empty ones.
pub(super) fn draw<'a>(
    page: &mut Page<'a>,
    query: &Query<'_, '_>,
    buckets: &[Bucket<'a>],
    fields: &Fields<'a, 'a, Bucket<'a>>,
) -> Table<'a> {
    let layout = fields.layout(.., query.sort);
    let (mut rows, mut end) = (Vec::new(), None);
    for bucket in buckets {
        let gap = end.replace(last_byte(bucket.start, bucket.bits)).filter(|_| query.sort.is_none());
        if let Some(bytes @ SMALLEST_GAP..) = gap.map(|last| bucket.start - last - 1) {
            rows.push(Row::remark(0, format!("({} empty)", Unit::Bytes.total(bytes.into()))));
        }
        rows.push(layout.row(bucket));
    }
    if buckets.iter().any(|bucket| !bucket.seen.all()) {
        page.note(UNSEEN);
    }
    Table::new(layout.columns, rows)
}

pub(super) fn heading(query: &Query<'_, '_>, source: &Source<'_>, bits: u32) -> String {
    let plural = if source.total() == 1 { "" } else { "es" };
    let bound = if source.seen.all() { "" } else { "at least " };
    let (name, total, size) = (&source.name, grouped(source.total()), Unit::Bytes.total(1 << bits));
    in_all_runs(&format!("{name}: {bound}{total} access{plural}, in buckets of {size}"), query)
}

pub(super) const NOT_COUNTED: &str =
    "Accesses to memory were not counted; `tallyprof record --accesses` counts them.";
pub(super) const UNSEEN: &str = "Not all accesses to some data were seen: code that does not count them may have used it. Nor do instrumented builds see the reads of constants.";

/// A heading that says, if there are several runs, that the figures are for all of them.
pub(super) fn in_all_runs(heading: &str, query: &Query<'_, '_>) -> String {
    match query.figures.memory_runs() {
        0 | 1 => heading.to_owned(),
        runs => format!("{heading} (total of {})", counted(runs, "run")),
    }
}

pub(super) fn if_known(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}
