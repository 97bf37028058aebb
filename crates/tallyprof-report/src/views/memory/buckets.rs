//! Accesses in buckets, of a region or of one object.

use std::collections::BTreeMap;

use tallyprof_profile::{Accesses, Direction, Heat};
use tallyprof_stats::Merge;

use crate::query::Query;
use crate::units::Unit;

const NAMED_AT_MOST: usize = 3;

/// Which figures of a source were measured.
#[derive(Clone, Copy, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Seen {
    pub all_reads: bool,
    pub all_writes: bool,
    pub fetches: bool,
    pub widths: bool,
}

impl Seen {
    /// Less what these accesses lack.
    fn within(self, accesses: &Accesses) -> Seen {
        let all_reads = self.all_reads && !accesses.lacks(Direction::Read);
        Seen { all_reads, all_writes: self.all_writes && !accesses.lacks(Direction::Write), ..self }
    }

    pub fn all(self) -> bool {
        self.all_reads && self.all_writes
    }
}

/// A region or an object, with the buckets that `--range` leaves of it.
pub(crate) struct Source<'a> {
    pub name: String,
    /// In all its buckets.
    pub seen: Seen,
    /// In a bucket that lacks nothing of its own.
    seen_at_best: Seen,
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
    pub seen: Seen,
    pub accesses: Accesses,
}

pub(super) fn last_byte(start: u64, bits: u32) -> u64 {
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
        let (seen, seen_at_best) = (kept.values().fold(seen, Seen::within), seen);
        Source { name, seen, seen_at_best, fields: None, kept_bits, kept, is_ragged }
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
                    let (source, seen) = (self.name.clone(), self.seen_at_best);
                    buckets.push(Bucket { source, start, bits, field, seen, accesses: *accesses });
                }
            }
        }
        buckets.iter_mut().for_each(|bucket| bucket.seen = bucket.seen.within(&bucket.accesses));
        buckets
    }
}

pub(super) fn warnings(query: &Query<'_, '_>, sources: &[Source<'_>]) -> Vec<String> {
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

impl Bucket<'_> {
    pub fn field_label(&self) -> Option<String> {
        self.field.map(|(name, has_more)| format!("{name}{}", if has_more { " …" } else { "" }))
    }
}
