//! How much memory one kind of table has taken, given that blocks are reused.

use std::ops::AddAssign;

use rustc_hash::FxHashMap;
use tallyprof_profile::Statistic;

#[derive(Clone, Copy, Default)]
pub struct MemoryUse {
    pub allocated: u64,
    pub used: u64,
}

impl MemoryUse {
    pub fn as_account(self, allocated: Statistic, unused: Statistic) -> [(Statistic, u64); 2] {
        [(allocated, self.allocated), (unused, self.allocated.saturating_sub(self.used))]
    }
}

impl AddAssign for MemoryUse {
    fn add_assign(&mut self, other: MemoryUse) {
        self.allocated = self.allocated.saturating_add(other.allocated);
        self.used = self.used.saturating_add(other.used);
    }
}

/// Each block that was ever used, by its offset, at its fullest.
#[derive(Default)]
pub struct BlockUsage(FxHashMap<u64, MemoryUse>);

impl BlockUsage {
    pub fn note(&mut self, offset: u64, allocated: u64, used: u64) {
        let block = self.0.entry(offset).or_default();
        *block = MemoryUse { allocated, used: used.max(block.used) };
    }

    pub fn usage(&self) -> MemoryUse {
        let mut total = MemoryUse::default();
        self.0.values().for_each(|&block| total += block);
        total
    }
}
