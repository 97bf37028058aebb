//! Buckets as the rows of a table, for programs and for people.

use tallyprof_profile::{Accesses, Direction};

use super::buckets::{Bucket, Source, last_byte};
use super::{UNSEEN, in_all_runs};
use crate::fields::Field;
use crate::options::Mode;
use crate::page::Page;
use crate::query::Query;
use crate::table::{Cell, Column, Content, Emphasis, Row, Table};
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

    fn figures<'c>(&self, mode: Mode, most: u64) -> Vec<Cell<'c>> {
        let Bucket { accesses, seen, .. } = self;
        match mode {
            Mode::Detail => vec![
                at_least(accesses.count(Direction::Read), seen.all_reads),
                at_least(accesses.count(Direction::Write), seen.all_writes),
                count(accesses.fetches(), seen.fetches),
            ],
            Mode::Access => vec![at_least(accesses.total(), seen.all())],
            Mode::Pretty => {
                vec![at_least(accesses.total(), seen.all()), Cell::text(bar(accesses.total(), most))]
            }
            Mode::Width => accesses
                .widths()
                .map(|it| if seen.widths { at_least(it, seen.all()) } else { Cell::Unmeasured })
                .into(),
        }
    }
}

/// The fields that follow a bucket's place.
pub(super) fn figure_fields<'a>() -> [Field<'a, Bucket<'a>>; 10] {
    let number = |name, value| Field::<Bucket<'a>>::new(name, Content::Number, value);
    [
        number("bucket_bytes", |it| Cell::Total(1 << it.bits, Unit::Bytes)),
        number("reads", |it| count(it.accesses.count(Direction::Read), it.seen.all_reads)),
        number("writes", |it| count(it.accesses.count(Direction::Write), it.seen.all_writes)),
        number("fetches", |it| count(it.accesses.fetches(), it.seen.fetches)),
        Field::new("widths", Content::Parts(WIDTH_NAMES), |it| widths(&it.accesses, it.seen.widths)),
        number("bytes_read", |it| it.bytes(Direction::Read, it.seen.all_reads)),
        number("bytes_written", |it| it.bytes(Direction::Write, it.seen.all_writes)),
        number("reads_seen", |it| count(it.accesses.count(Direction::Read), true)),
        number("writes_seen", |it| count(it.accesses.count(Direction::Write), true)),
        number("total", |it| count(it.accesses.total(), true)).column_if(false),
    ]
}

/// Its length follows the logarithm of `count`, and is full at `most`.
fn bar(count: u64, most: u64) -> String {
    let length = |count: u64| (count as f64 + 1.0).ln();
    "#".repeat((BAR_COLUMNS * length(count) / length(most.max(1))).ceil() as usize)
}

pub(super) fn most(buckets: &[Bucket<'_>]) -> u64 {
    buckets.iter().map(|bucket| bucket.accesses.total()).fold(0, u64::max)
}

/// The columns of [`Bucket::figures`].
fn figure_columns(mode: Mode) -> Vec<Column> {
    let numbers = |names: &[&'static str]| names.iter().map(|name| Column::number(name)).collect();
    match mode {
        Mode::Detail => numbers(&["reads", "writes", "fetches"]),
        Mode::Access => numbers(&["accesses"]),
        Mode::Pretty => {
            vec![Column::number("accesses"), Column::new("log scale", Content::Text)]
        }
        Mode::Width => numbers(&["1 B", "2 B", "4 B", "8 B", "16 B", "other"]),
    }
}

/// A row for each bucket and, in the order of addresses, one for each stretch of empty ones.
pub(super) fn draw<'a>(
    page: &mut Page<'a>,
    query: &Query<'_, '_>,
    buckets: &[Bucket<'a>],
    place: (&'static str, Unit),
    most: u64,
) -> Table<'a> {
    let mut columns = vec![Column::number(place.0), Column::new("field", Content::Path)];
    columns.extend(figure_columns(query.options.mode));
    let (mut rows, mut end) = (Vec::new(), None);
    for bucket in buckets {
        let gap = end.replace(last_byte(bucket.start, bucket.bits)).filter(|_| query.sort.is_none());
        if let Some(bytes @ SMALLEST_GAP..) = gap.map(|last| bucket.start - last - 1) {
            let folded = format!("({} empty)", Unit::Bytes.total(bytes.into()));
            rows.push(Row::new(vec![Cell::text(folded)]).with(Emphasis::Faint));
        }
        let field = bucket.field_label();
        let mut cells =
            vec![Cell::Total(bucket.start.into(), place.1), field.map_or(Cell::Blank, Cell::text)];
        cells.extend(bucket.figures(query.options.mode, most));
        rows.push(Row::new(cells));
    }
    if buckets.iter().any(|bucket| !bucket.seen.all()) {
        page.note(UNSEEN);
    }
    Table::new(columns, rows)
}

pub(super) fn heading(query: &Query<'_, '_>, source: &Source<'_>, bits: u32) -> String {
    let plural = if source.total() == 1 { "" } else { "es" };
    let bound = if source.seen.all() { "" } else { "at least " };
    let (name, total, size) = (&source.name, grouped(source.total()), Unit::Bytes.total(1 << bits));
    in_all_runs(&format!("{name}: {bound}{total} access{plural}, in buckets of {size}"), query)
}
