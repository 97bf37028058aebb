//! The pages that were touched, and what becomes of their records when memory changes its owner.
//!
//! No count has to move: the records are cut off from their tiles, and the next access finds the new ones.

use core::ops::Range;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::access::{BOTH, Directions};
use super::shards::ProcessCounts;
use crate::access_layout::{GRANULE_BYTES, GRANULES, LINE_BYTES, LINES, TrackedPage};

/// A page's `used_by` is one of these, or the number of the only shard that has touched it.
pub const NOBODY: u64 = 0;
pub const SEVERAL: u64 = u64::MAX;

/// The holder of a cache line that nobody has.
pub const UNTOUCHED: u32 = 0;
const GRANULES_PER_LINE: usize = (LINE_BYTES / GRANULE_BYTES) as usize;

pub fn get(counts: &ProcessCounts, number: u64) -> Option<&'static TrackedPage> {
    counts.fresh.insert(number)?;
    counts.pages.get_or_init(number, || counts.allocate().inspect(|&page| counts.table().pages.push(page)))
}

pub fn granules_of(lines: Range<usize>) -> Range<usize> {
    lines.start * GRANULES_PER_LINE..lines.end * GRANULES_PER_LINE
}

impl TrackedPage {
    /// Has each thread look at its owners and its users again.
    pub fn outdate(&self) {
        self.sets.iter().for_each(|set| _ = set.version.fetch_add(1, SeqCst));
    }

    /// In every thread.
    #[inline]
    pub fn cut_off(&self, granules: Range<usize>, directions: Directions) {
        self.sets.iter().for_each(|set| set.cut_off(granules.clone(), directions));
    }

    /// These granules are new data, so what happened to their lines before is no part of its history.
    #[inline]
    pub fn renew(&self, mut granules: Range<usize>, had_other_owner: bool) {
        let numbers = granules.start / GRANULES_PER_LINE..granules.end.div_ceil(GRANULES_PER_LINE);
        let bits = !u64::MAX.unbounded_shl(numbers.len() as u32) << (numbers.start % LINES);
        if had_other_owner && self.reused.load(Relaxed) & bits != bits {
            self.reused.fetch_or(bits, Relaxed);
        }
        if let Some(lines) = self.lines.get() {
            for line in numbers.clone().map(|it| it % LINES) {
                lines.histories[line].store(0, Relaxed);
                lines.holders[line].store(UNTOUCHED, Relaxed);
            }
            granules = granules_of(numbers);
        }
        self.cut_off(granules, BOTH);
    }
}

/// These whole pages have new owners, or none.
pub fn mark_stale(counts: &ProcessCounts, numbers: Range<u64>) {
    counts.fresh.drain(numbers, |number| {
        if let Some(page) = counts.pages.get(number) {
            page.used_by.store(NOBODY, Relaxed);
            page.outdate();
            page.renew(0..GRANULES, true);
        }
    });
}
