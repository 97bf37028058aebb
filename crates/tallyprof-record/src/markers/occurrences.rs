//! When each phase and cycle took place, for the timeline.

use std::cmp::Reverse;
use std::ops::Range;

use crate::ids::Tid;

/// Past this many, only the longer half are kept.
const MOST: usize = 50_000;

#[derive(Clone, Debug, Default)]
pub struct Occurrences {
    /// Each with the number of its row.
    pub all: Vec<(Tid, u32, Range<u64>)>,
    least_ns: u64,
}

impl Occurrences {
    pub fn add(&mut self, tid: Tid, row: u32, times: Range<u64>) {
        let length = |times: &Range<u64>| times.end.saturating_sub(times.start);
        if length(&times) < self.least_ns {
            return;
        }
        self.all.push((tid, row, times));
        if self.all.len() == MOST {
            self.least_ns =
                length(&self.all.select_nth_unstable_by_key(MOST / 2, |it| Reverse(length(&it.2))).1.2);
            self.all.truncate(MOST / 2);
        }
    }
}
