//! Turns the accesses of a whole recording so far into those of its latest period.

use std::collections::BTreeMap;

use tallyprof_stats::{Counter, Merge};

use super::run::RunBuilder;
use crate::memory::{
    Accesses, Accessor, Heat, ObjectHeat, ObjectName, ObjectUse, Region, RegionHeat, RunObjects, bucket_start,
};

/// The accesses and allocations that the earlier periods of a recording hold between them.
#[derive(Debug, Default)]
pub struct EarlierAccesses {
    regions: BTreeMap<Region, RegionHeat>,
    objects: BTreeMap<ObjectName, EarlierUse>,
}

#[derive(Debug, Default)]
struct EarlierUse {
    heat: ObjectHeat,
    allocations: u64,
    allocated_bytes: u64,
    accessors: BTreeMap<Accessor, [u64; 2]>,
    /// Those that were made, and those that were used.
    blocks: [u64; 2],
}

fn keep_new_count(total: &mut Counter, earlier: &mut u64) {
    let mut new = total.get().try_into().unwrap_or(u64::MAX);
    keep_new(&mut new, earlier);
    *total = Counter::new(new.into());
}

/// A total that was read too low for once is made up later, so nothing is given out twice.
fn keep_new(total: &mut u64, earlier: &mut u64) {
    *total = total.saturating_sub(*earlier);
    *earlier += *total;
}

fn keep_new_heat<const MOST: usize>(heat: &mut Heat<MOST>, earlier: &mut Heat<MOST>) {
    earlier.coarsen_to(heat.bits);
    heat.coarsen_to(earlier.bits);
    heat.buckets.retain(|start, accesses| {
        let mut before = earlier.buckets.get(start).copied().unwrap_or_default();
        accesses.counts_mut().zip(before.counts_mut()).for_each(|(total, before)| keep_new(total, before));
        accesses
            .unseen
            .iter_mut()
            .zip(&mut before.unseen)
            .for_each(|(total, before)| keep_new(total, before));
        *accesses != Accesses::default()
    });
    earlier.merge(heat);
    if heat.buckets.is_empty() {
        *heat = Heat::default();
    }
}

/// Returns whether the object still has anything to say.
fn keep_new_use(used: &mut ObjectUse, earlier: &mut EarlierUse) -> bool {
    keep_new_heat(&mut used.heat, &mut earlier.heat);
    keep_new(&mut used.allocations, &mut earlier.allocations);
    keep_new(&mut used.allocated_bytes, &mut earlier.allocated_bytes);
    [&mut used.waste.blocks, &mut used.waste.blocks_used]
        .into_iter()
        .zip(&mut earlier.blocks)
        .for_each(|(it, before)| keep_new_count(it, before));
    used.accessors.retain(|accessor, counts| {
        let before = earlier.accessors.entry(accessor.clone()).or_default();
        counts.iter_mut().zip(before).for_each(|(count, before)| keep_new_count(count, before));
        counts.iter().any(|count| count.get() > 0)
    });
    used.fields.retain(|&offset, _| used.heat.buckets.contains_key(&bucket_start(offset, used.heat.bits)));
    used.lacks_reads || !used.heat.buckets.is_empty() || used.allocations > 0 || used.allocated_bytes > 0
}

impl RunBuilder {
    /// The regions and objects that this run was given are totals since its recording began. This
    /// leaves only what `earlier` lacks, and adds that to `earlier`.
    pub fn keep_new_accesses(&mut self, earlier: &mut EarlierAccesses) {
        let memory = &mut self.profile.memory;
        memory.regions.retain(|region, heat| {
            keep_new_heat(heat, earlier.regions.entry(region.clone()).or_default());
            !heat.buckets.is_empty()
        });
        memory
            .objects
            .retain(|name, used| keep_new_use(used, earlier.objects.entry(name.clone()).or_default()));
        let totals = self.totals.objects.insert(RunObjects::default());
        memory.objects.iter().for_each(|(name, used)| totals.add(name, used));
    }
}
