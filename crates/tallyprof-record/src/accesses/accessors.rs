//! The instructions that touch each object most.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use tallyprof_profile::{Direction, ObjectUse};

use super::keys::ObjectKey;
use crate::access_layout::Code;

/// For one object in one run.
const KEPT_INSTRUCTIONS: usize = 48;

/// Reads and writes.
type Counts = FxHashMap<Code, [u64; 2]>;

#[derive(Clone, Default)]
pub struct Accessors(pub FxHashMap<ObjectKey, Counts>);

impl Accessors {
    pub fn add(&mut self, object: ObjectKey, code: Code, counts: [u64; 2]) {
        let totals = self.0.entry(object).or_default().entry(code).or_default();
        totals.iter_mut().zip(counts).for_each(|(total, more)| *total = total.saturating_add(more));
    }
}

/// Makes the samples add up to the accesses that they are samples of.
pub fn scale(samples: &mut Counts, used: Option<&ObjectUse>) {
    let all = used.map(|it| it.heat.total()).unwrap_or_default();
    for direction in [Direction::Read, Direction::Write] {
        let (way, exact) = (direction as usize, u128::from(all.count(direction)));
        let sampled = samples.values().map(|counts| u128::from(counts[way])).sum::<u128>().max(1);
        samples
            .values_mut()
            .for_each(|it| it[way] = ((u128::from(it[way]) * exact + sampled / 2) / sampled) as u64);
    }
}

pub fn busiest(counts: Counts) -> impl Iterator<Item = (Code, [u64; 2])> {
    let mut all = Vec::from_iter(
        counts.into_iter().filter(|&(code, counts)| code != Code::UNKNOWN && counts != [0; 2]),
    );
    all.sort_unstable_by_key(|&(code, [reads, writes])| (Reverse(reads.saturating_add(writes)), code));
    all.into_iter().take(KEPT_INSTRUCTIONS)
}
