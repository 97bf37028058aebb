//! The pages that were touched, and what happens to their counts when memory changes its owner.
//!
//! Hooks count by address. The counts stay where they are for as long as the owner does, even across
//! `free` and a new block of the same site at the same place. Else they are flushed: moved to pages
//! that stand for offsets in the old owner.

use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};

use super::moving::MoveGuard;
use super::shards::{ProcessCounts, Shard};
use super::state::warn;
use super::{flush, owners};
use crate::access_layout::{
    FOR_OBJECT, FOR_REGION, GRANULE_BYTES, GRANULES, GranuleOwners, LINE_BYTES, LINES, Owner, PAGE_BYTES,
    TrackedPage,
};
use crate::kernel;
use crate::layout::WARNING_NO_MEMORY;

/// A page's `used_by` is one of these, or the number of the only shard that has touched it.
pub const NOBODY: u64 = 0;
pub const SEVERAL: u64 = u64::MAX - 2;
/// Its owners may have changed. Whoever comes next brings it up to date.
const STALE: u64 = u64::MAX - 1;
const BEING_UPDATED: u64 = u64::MAX;

/// The holder of a cache line that nobody has.
pub const UNTOUCHED: u32 = 0;

/// The page with this number, with the owners that it has now.
#[inline]
pub fn get(shard: &'static Shard, number: u64) -> Option<&'static TrackedPage> {
    let page = shard.counts().pages.get(number).or_else(|| create(shard.counts(), number))?;
    used_by(shard, page);
    Some(page)
}

/// Never [`STALE`] or [`BEING_UPDATED`].
#[inline]
pub fn used_by(shard: &'static Shard, page: &'static TrackedPage) -> u64 {
    loop {
        match page.used_by.load(Acquire) {
            STALE => freshen(shard, page),
            BEING_UPDATED => kernel::yield_cpu(),
            used_by => return used_by,
        }
    }
}

#[cold]
fn create(counts: &ProcessCounts, number: u64) -> Option<&'static TrackedPage> {
    while_freshening(counts, number, || {
        counts.pages.get_or_init(number, || {
            let (region, block, granules) = owners::of_page(number);
            let page = counts.new_page(number * PAGE_BYTES, FOR_REGION | FOR_OBJECT, region)?;
            page.block.store(block.0, Relaxed);
            if let Some(granules) = granules {
                let copy = shared_granules(counts, page)?;
                copy.iter().zip(granules).for_each(|(copy, owner)| copy.store(owner.load(Relaxed), Relaxed));
            }
            Some(page)
        })
    })
}

/// The page is listed again afterwards, since another thread may have taken it off the list too early.
#[inline(always)]
fn while_freshening<T>(counts: &ProcessCounts, number: u64, work: impl FnOnce() -> T) -> T {
    let list = || counts.fresh.insert(number).unwrap_or_else(|| warn(WARNING_NO_MEMORY));
    list();
    let result = work();
    list();
    result
}

fn shared_granules(counts: &ProcessCounts, page: &TrackedPage) -> Option<&'static GranuleOwners> {
    page.owners.get_or_init(|| counts.allocate())
}

/// The block that holds a granule, as far as the page's counts go.
pub fn block_at(page: &TrackedPage, granule: usize) -> Owner {
    let own = page.owners.get().map_or(0, |owners| owners[granule % GRANULES].load(Relaxed));
    Owner(own).or(Owner(page.block.load(Relaxed)))
}

/// Takes the page out of every thread's cache.
pub fn uncache(page: &TrackedPage) {
    let caches = page.sets.iter().filter_map(|set| set.cache.get());
    caches.for_each(|cache| cache.remove(page.address.load(Relaxed)));
}

/// These bytes are new data, so what happened to their lines before is no part of its history.
#[inline]
fn forget_lines(page: &TrackedPage, offsets: Range<u64>) {
    let Some(lines) = page.lines.get() else { return };
    for line in (offsets.start / LINE_BYTES..offsets.end.div_ceil(LINE_BYTES)).map(|it| it as usize % LINES) {
        lines.histories[line].store(0, Relaxed);
        lines.holders[line].store(UNTOUCHED, Relaxed);
    }
}

/// These whole pages have new owners, or none.
pub fn mark_stale(counts: &ProcessCounts, numbers: Range<u64>) {
    counts.fresh.drain(numbers, |number| {
        let page = counts.pages.get(number);
        page.into_iter().filter(|page| page.used_by.swap(STALE, SeqCst) != STALE).for_each(uncache);
    });
}

#[cold]
fn freshen(shard: &'static Shard, page: &'static TrackedPage) {
    while_freshening(shard.counts(), page.address.load(Relaxed) / PAGE_BYTES, || update(shard, page));
}

fn update(shard: &'static Shard, page: &'static TrackedPage) {
    let (region, block, granules) = owners::of_page(page.address.load(Relaxed) / PAGE_BYTES);
    let own = |granule: usize| granules.map_or(0, |owners| owners[granule].load(Relaxed));
    let is_moved = region.0 != page.region.load(Relaxed);
    let has_changed = |granule: usize| is_moved || block_at(page, granule) != Owner(own(granule)).or(block);
    let checked = if granules.is_none() && page.owners.get().is_none() { 1 } else { GRANULES };
    if block.0 == page.block.load(Relaxed) && !(0..checked).any(has_changed) {
        forget_lines(page, 0..PAGE_BYTES);
        let _ = page.used_by.compare_exchange(STALE, NOBODY, SeqCst, Relaxed);
        return;
    }
    // A handler that touched the page would wait for ever.
    let signal_mask = kernel::set_signal_mask(!0);
    let moving = MoveGuard::begin(shard.counts().table());
    if page.used_by.compare_exchange(STALE, BEING_UPDATED, SeqCst, Relaxed).is_ok() {
        flush_changed(shard, page, 0..GRANULES, has_changed);
        let copy = granules.and_then(|_| shared_granules(shard.counts(), page)).or(page.owners.get());
        copy.into_iter().flatten().zip(0..).for_each(|(copy, granule)| copy.store(own(granule), Relaxed));
        page.region.store(region.0, Relaxed);
        page.block.store(block.0, Relaxed);
        forget_lines(page, 0..PAGE_BYTES);
        page.used_by.store(NOBODY, SeqCst);
    }
    drop(moving);
    kernel::set_signal_mask(signal_mask);
}

/// Gives some granules of an up-to-date page to a new block.
#[inline]
pub fn hand_over(
    shard: &'static Shard,
    page: &'static TrackedPage,
    granules: Range<usize>,
    owner: Owner,
) -> Option<()> {
    let owners = shared_granules(shard.counts(), page)?.get(granules.clone())?;
    if owners.iter().any(|old| old.load(Relaxed) != owner.0) {
        let _move = MoveGuard::begin(shard.counts().table());
        flush_changed(shard, page, granules.clone(), |granule| block_at(page, granule) != owner);
        owners.iter().for_each(|old| old.store(owner.0, Relaxed));
    }
    forget_lines(page, granules.start as u64 * GRANULE_BYTES..granules.end as u64 * GRANULE_BYTES);
    Some(())
}

fn flush_changed(
    shard: &'static Shard,
    page: &TrackedPage,
    mut granules: Range<usize>,
    has_changed: impl Fn(usize) -> bool,
) {
    while let Some(first) = granules.find(|&granule| has_changed(granule)) {
        let block = block_at(page, first);
        granules.start +=
            granules.clone().take_while(|&it| block_at(page, it) == block && has_changed(it)).count();
        flush::flush(shard, page, block, first as u64 * GRANULE_BYTES..granules.start as u64 * GRANULE_BYTES);
    }
}
