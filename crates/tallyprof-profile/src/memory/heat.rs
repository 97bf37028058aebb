//! Accesses by address, in buckets that coarsen so as to stay few.

use std::collections::BTreeMap;

use tallyprof_stats::Merge;

use super::accesses::Accesses;
use crate::ids::Map;

/// The buckets of a region.
pub type RegionHeat = Heat<65_536>;
/// The buckets of one object, by offset.
pub type ObjectHeat = Heat<4096>;

/// Buckets of the smallest power-of-two size that leaves at most `MOST` occupied.
///
/// More accesses never occupy fewer buckets, so the size does not depend on the order in which they
/// are added or merged.
#[derive(Clone, Debug, Default)]
pub struct Heat<const MOST: usize> {
    pub(crate) bits: u32,
    /// By first address.
    pub(crate) buckets: Map<u64, Accesses>,
    /// The index of the bucket that was asked for last.
    pub(crate) latest: usize,
}

/// The first address of the bucket of 2^`bits` bytes that holds `address`.
pub(crate) fn bucket_start(address: u64, bits: u32) -> u64 {
    address & u64::MAX.unbounded_shl(bits)
}

impl<const MOST: usize> Heat<MOST> {
    /// The counts of the bucket that holds `address`, to be added to. It is occupied from now on.
    #[inline]
    pub fn at(&mut self, address: u64) -> &mut Accesses {
        let start = bucket_start(address, self.bits);
        // Addresses mostly come in order, and in the order in which they came before.
        let is_at = |&index: &usize| self.buckets.get_index(index).is_some_and(|(&found, _)| found == start);
        let known = [self.latest, self.latest + 1]
            .into_iter()
            .find(is_at)
            .or_else(|| self.buckets.get_index_of(&start));
        self.latest = known.unwrap_or_else(|| self.occupy(address));
        &mut self.buckets[self.latest]
    }

    fn occupy(&mut self, address: u64) -> usize {
        while self.buckets.len() >= MOST && !self.buckets.contains_key(&bucket_start(address, self.bits)) {
            self.coarsen_to(self.bits + 1);
        }
        let entry = self.buckets.entry(bucket_start(address, self.bits));
        let index = entry.index();
        entry.or_default();
        index
    }

    /// Makes each bucket have at least 2^`bits` bytes.
    pub fn coarsen_to(&mut self, bits: u32) {
        if bits > self.bits {
            self.bits = bits;
            // The table keeps its room, which it is about to need again.
            let finer: Vec<_> = self.buckets.drain(..).collect();
            finer.iter().for_each(|(start, accesses)| self.at(*start).merge(accesses));
        }
    }

    /// Each bucket has 2^`bits` bytes.
    pub fn bits(&self) -> u32 {
        self.bits
    }

    /// The occupied buckets by first address, made to have 2^`bits` bytes if they have fewer.
    pub fn grouped(&self, bits: u32) -> BTreeMap<u64, Accesses> {
        let mut grouped = BTreeMap::<u64, Accesses>::new();
        for (&start, accesses) in &self.buckets {
            grouped.entry(bucket_start(start, bits)).or_default().merge(accesses);
        }
        grouped
    }

    /// All its accesses.
    pub fn total(&self) -> Accesses {
        let mut total = Accesses::default();
        self.buckets.values().for_each(|accesses| total.merge(accesses));
        total
    }
}

impl<const MOST: usize> Merge for Heat<MOST> {
    fn merge(&mut self, other: &Self) {
        self.coarsen_to(other.bits);
        other.buckets.iter().for_each(|(&start, accesses)| self.at(start).merge(accesses));
    }
}
