//! Accesses in buckets, of a region or of one object: choosing them, and drawing them.

use std::collections::BTreeMap;

use tallyprof_profile::{Accesses, Direction, Heat};
use tallyprof_stats::Merge;

use super::UNSEEN_READS;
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
const NAMED_AT_MOST: usize = 3;

/// Which figures of a source were measured.
#[derive(Clone, Copy, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Seen {
    pub all_reads: bool,
    pub fetches: bool,
    pub widths: bool,
}

/// A region or an object, with the buckets that `--range` leaves of it.
pub(crate) struct Source<'a> {
    pub name: String,
    pub seen: Seen,
    /// By offset.
    pub fields: Option<&'a BTreeMap<u64, String>>,
    pub kept_bits: u32,
    pub kept: BTreeMap<u64, Accesses>,
    /// Whether a bucket lies partly outside the range.
    is_ragged: bool,
}

pub(crate) struct Bucket<'a> {
    pub source: String,
    pub start: u64,
    pub bits: u32,
    /// The first that was touched in it, and whether there are more.
    pub field: Option<(&'a str, bool)>,
    seen: Seen,
    pub accesses: Accesses,
}

fn last_byte(start: u64, bits: u32) -> u64 {
    start | !u64::MAX.unbounded_shl(bits)
}

impl<'a> Source<'a> {
    pub fn new<const MOST: usize>(
        query: &Query<'_, '_>,
        name: String,
        heat: &Heat<MOST>,
        seen: Seen,
    ) -> Self {
        let (from, to) = query.options.range.clone().map_or((0, u64::MAX), |range| range.into_inner());
        let (kept_bits, mut kept) = (heat.bits(), heat.grouped(0));
        kept.retain(|&start, _| start <= to && last_byte(start, kept_bits) >= from);
        let is_ragged = kept.keys().any(|&start| start < from || last_byte(start, kept_bits) > to);
        Source { name, seen, fields: None, kept_bits, kept, is_ragged }
    }

    pub fn total(&self) -> u64 {
        self.kept.values().map(Accesses::total).fold(0, u64::saturating_add)
    }

    /// The size that `--group-bits` asks for, or else the smallest that gives at most `rows` buckets.
    pub fn bits_for(&self, query: &Query<'_, '_>, rows: usize) -> u32 {
        let fits = |&bits: &u32| {
            let neighbours = self.kept.keys().zip(self.kept.keys().skip(1));
            neighbours.filter(|&(&one, &next)| next > last_byte(one, bits)).count() < rows
        };
        let wanted = query.options.group_bits.or_else(|| (self.kept_bits..u64::BITS).find(fits));
        wanted.unwrap_or(u64::BITS - 1).clamp(self.kept_bits, u64::BITS - 1)
    }

    pub fn buckets(&self, bits: u32) -> Vec<Bucket<'a>> {
        let mut buckets: Vec<Bucket<'a>> = Vec::new();
        for (&first, accesses) in &self.kept {
            let start = first & (u64::MAX << bits);
            match buckets.last_mut().filter(|last| last.start == start) {
                Some(last) => last.accesses.merge(accesses),
                None => {
                    let mut names =
                        self.fields.into_iter().flat_map(|it| it.range(first..=last_byte(start, bits)));
                    let field = names.next().map(|(_, name)| {
                        (name.as_str(), self.kept_bits > 0 || names.any(|(_, other)| other != name))
                    });
                    let (source, seen) = (self.name.clone(), self.seen);
                    buckets.push(Bucket { source, start, bits, field, seen, accesses: *accesses });
                }
            }
        }
        buckets
    }
}

pub(super) fn doubts(query: &Query<'_, '_>, sources: &[Source<'_>]) -> Vec<String> {
    let sizes = |is_affected: &dyn Fn(&&Source<'_>) -> bool| {
        let size =
            |source: &Source<'_>| format!("{} in {}", Unit::Bytes.total(1 << source.kept_bits), source.name);
        let mut sizes: Vec<_> =
            sources.iter().filter(is_affected).take(NAMED_AT_MOST + 1).map(size).collect();
        sizes.iter_mut().skip(NAMED_AT_MOST).for_each(|size| "...".clone_into(size));
        (!sizes.is_empty()).then(|| sizes.join(", "))
    };
    let finer = query.options.group_bits.and_then(|bits| {
        let sizes = sizes(&|source| source.kept_bits > bits)?;
        Some(format!(
            "--group-bits {bits} asks for finer buckets than were kept ({sizes}), so those are shown; \
             a run that touches less memory keeps finer ones"
        ))
    });
    let ragged = sizes(&|source| source.is_ragged).map(|sizes| {
        format!("--range cuts through buckets ({sizes}), which are counted whole; give it their bounds")
    });
    finer.into_iter().chain(ragged).collect()
}

fn count<'a>(count: u64, is_measured: bool) -> Cell<'a> {
    Cell::total(is_measured.then_some(count), Unit::Count)
}

pub(super) fn widths<'a>(accesses: &Accesses, is_measured: bool) -> Cell<'a> {
    match is_measured {
        true => Cell::Parts(WIDTH_NAMES, accesses.widths().map(|it| count(it, true)).into()),
        false => Cell::Unmeasured,
    }
}

impl Bucket<'_> {
    pub fn field_label(&self) -> Option<String> {
        self.field.map(|(name, has_more)| format!("{name}{}", if has_more { " …" } else { "" }))
    }

    fn bytes<'c>(&self, direction: Direction, is_measured: bool) -> Cell<'c> {
        Cell::total((is_measured && self.seen.widths).then(|| self.accesses.bytes(direction)), Unit::Bytes)
    }

    /// For people, a count that may lack reads is still shown, as a lower bound.
    fn at_least<'c>(&self, seen: u64) -> Cell<'c> {
        if self.seen.all_reads { count(seen, true) } else { Cell::AtLeast(seen) }
    }

    pub fn figures<'c>(&self, mode: Mode, most: u64) -> Vec<Cell<'c>> {
        let Bucket { accesses, seen, .. } = self;
        match mode {
            Mode::Detail => vec![
                self.at_least(accesses.count(Direction::Read)),
                count(accesses.count(Direction::Write), true),
                count(accesses.fetches(), seen.fetches),
            ],
            Mode::Access => vec![self.at_least(accesses.total())],
            Mode::Pretty => vec![self.at_least(accesses.total()), Cell::text(bar(accesses.total(), most))],
            Mode::Width => accesses
                .widths()
                .map(|it| if seen.widths { self.at_least(it) } else { Cell::Unmeasured })
                .into(),
        }
    }
}

/// The fields that follow a bucket's place.
pub(super) fn figure_fields<'a>() -> [Field<'a, Bucket<'a>>; 9] {
    let number = |name, value| Field::<Bucket<'a>>::new(name, Content::Number, value);
    [
        number("bucket_bytes", |it| Cell::Total(1 << it.bits, Unit::Bytes)),
        number("reads", |it| count(it.accesses.count(Direction::Read), it.seen.all_reads)),
        number("writes", |it| count(it.accesses.count(Direction::Write), true)),
        number("fetches", |it| count(it.accesses.fetches(), it.seen.fetches)),
        Field::new("widths", Content::Parts(WIDTH_NAMES), |it| widths(&it.accesses, it.seen.widths)),
        number("bytes_read", |it| it.bytes(Direction::Read, it.seen.all_reads)),
        number("bytes_written", |it| it.bytes(Direction::Write, true)),
        number("reads_seen", |it| count(it.accesses.count(Direction::Read), true)),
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
pub(super) fn figure_columns(mode: Mode) -> Vec<Column> {
    let numbers =
        |names: &[&'static str]| names.iter().map(|name| Column::new(name, Content::Number)).collect();
    match mode {
        Mode::Detail => numbers(&["reads", "writes", "fetches"]),
        Mode::Access => numbers(&["accesses"]),
        Mode::Pretty => {
            vec![Column::new("accesses", Content::Number), Column::new("log scale", Content::Text)]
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
    let mut columns = vec![Column::new(place.0, Content::Number), Column::new("field", Content::Path)];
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
    if buckets.iter().any(|bucket| !bucket.seen.all_reads) {
        page.note(UNSEEN_READS);
    }
    Table::new(columns, rows)
}

/// What a heading says of a source.
pub(super) fn describe(source: &Source<'_>, bits: u32) -> String {
    let plural = if source.total() == 1 { "" } else { "es" };
    let bound = if source.seen.all_reads { "" } else { "at least " };
    format!(
        "{bound}{} access{plural}, in buckets of {}",
        grouped(source.total()),
        Unit::Bytes.total(1 << bits)
    )
}
