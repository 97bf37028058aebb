//! Buckets as the rows of a table, for programs and for people.

use tallyprof_profile::{Accesses, Direction};

use super::buckets::{Bucket, Source, last_byte};
use super::words::{UNSEEN, in_all_runs};
use crate::fields::Fields;
use crate::options::Mode;
use crate::page::Page;
use crate::query::Query;
use crate::table::{Cell, Content, Emphasis, Row, Table};
use crate::units::{Unit, grouped};

pub(super) const WIDTH_NAMES: &[&str] = &["1", "2", "4", "8", "16", "other"];
const BAR_COLUMNS: f64 = 32.0;
/// A smaller one is not worth a row.
const SMALLEST_GAP: u64 = 64;

fn count<'a>(count: u64, is_measured: bool) -> Cell<'a> {
    Cell::total(is_measured.then_some(count), Unit::Count)
}

/// For people, a count that may be too low is still shown, as a lower bound.
pub(super) fn at_least<'a>(seen: u64, is_whole: bool) -> Cell<'a> {
    if is_whole { count(seen, true) } else { Cell::AtLeast(seen) }
}

pub(super) fn widths<'a>(accesses: &Accesses, is_measured: bool) -> Cell<'a> {
    match is_measured {
        true => Cell::Parts(WIDTH_NAMES, accesses.widths().map(|it| count(it, true)).into()),
        false => Cell::Unmeasured,
    }
}

impl Bucket<'_> {
    fn bytes<'c>(&self, direction: Direction, is_measured: bool) -> Cell<'c> {
        Cell::total((is_measured && self.seen.widths).then(|| self.accesses.bytes(direction)), Unit::Bytes)
    }
}

/// The fields that follow a bucket's address. Bars are full at `most`.
pub(super) fn add_figures<'a>(fields: &mut Fields<'a, 'a, Bucket<'a>>, mode: Mode, most: u64) {
    let directions = [("reads", Direction::Read), ("writes", Direction::Write)];
    let is_whole = |it: &Bucket<'a>, direction| [it.seen.all_reads, it.seen.all_writes][direction as usize];
    fields.show(1, "field", Content::Path, |it| it.field_label().map_or(Cell::Blank, Cell::text));
    fields.add("bucket_bytes", Content::Number, |it| Cell::Total(1 << it.bits, Unit::Bytes));
    for (name, direction) in directions {
        let field = fields.add(name, Content::Number, move |it| {
            count(it.accesses.count(direction), is_whole(it, direction))
        });
        if field.shown_if(mode == Mode::Detail, 2, name) {
            field.drawn(move |it| at_least(it.accesses.count(direction), is_whole(it, direction)));
        }
    }
    fields.add("fetches", Content::Number, |it| count(it.accesses.fetches(), it.seen.fetches)).shown_if(
        mode == Mode::Detail,
        2,
        "fetches",
    );
    fields.add("widths", Content::Parts(WIDTH_NAMES), |it| widths(&it.accesses, it.seen.widths));
    for (at, name) in
        ["1 B", "2 B", "4 B", "8 B", "16 B", "other"].into_iter().enumerate().filter(|_| mode == Mode::Width)
    {
        let seen = move |it: &Bucket<'a>| at_least(it.accesses.widths()[at], it.seen.all());
        fields.show(
            2,
            name,
            Content::Number,
            move |it| if it.seen.widths { seen(it) } else { Cell::Unmeasured },
        );
    }
    for (name, direction) in [("bytes_read", Direction::Read), ("bytes_written", Direction::Write)] {
        fields.add(name, Content::Number, move |it| it.bytes(direction, is_whole(it, direction)));
    }
    for (name, direction) in directions {
        fields.add(format!("{name}_seen"), Content::Number, move |it| {
            count(it.accesses.count(direction), true)
        });
    }
    let total = fields
        .add("total", Content::Number, |it| at_least(it.accesses.total(), it.seen.all()))
        .column_if(false);
    total.shown_if([Mode::Access, Mode::Pretty].contains(&mode), 2, "accesses");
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
            let folded = format!("({} empty)", Unit::Bytes.total(bytes.into()));
            rows.push(Row::new(vec![Cell::text(folded)]).with(Emphasis::Faint));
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
