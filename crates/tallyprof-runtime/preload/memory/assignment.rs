//! Gives memory its owners as it is allocated, mapped, resized and freed.

use core::ops::Range;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::owners::{BLOCKS, GRANULE_OWNERS, REGIONS, pages_around, region_at};
use super::pages;
use super::shards::ProcessCounts;
use super::state::counts_allocations;
use crate::access_layout::{GRANULE_BYTES, Owner, PAGE_BYTES, UNUSED};
use crate::tables;

/// A block is large if it holds so many whole pages.
const LARGE_PAGES: u64 = 4;

fn mark_stale(numbers: Range<u64>) {
    if let Some(counts) = ProcessCounts::current() {
        pages::mark_stale(counts, numbers);
    }
}

/// What a page's owner is to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OwnerKind {
    /// The page was mapped anew, or unmapped, and so loses its blocks.
    Region,
    Block,
}

/// Gives whole pages to an owner, or to none. `before` is what it has been resized from.
pub fn assign(kind: OwnerKind, numbers: Range<u64>, owner: Owner, before: Option<&Released>) -> Option<()> {
    let map = if kind == OwnerKind::Region { &REGIONS } else { &BLOCKS };
    let reference = before.and_then(|_| map.begin_extent(numbers.clone(), owner));
    let gained = gained(kind, numbers.clone(), before.filter(|_| reference.is_some()));
    GRANULE_OWNERS.within(gained.clone()).flatten().for_each(|owner| owner.store(0, Relaxed));
    let emptied = if kind == OwnerKind::Region { BLOCKS.words.fill(gained.clone(), 0) } else { Some(()) };
    let filled = map.words.fill(gained, reference.unwrap_or(owner.0));
    mark_stale(numbers);
    filled.and(emptied)
}

/// Those of the pages that do not refer to the extent which was released where they start.
fn gained(kind: OwnerKind, numbers: Range<u64>, before: Option<&Released>) -> Range<u64> {
    let kept = before.filter(|it| it.was_extent && it.kind == kind && it.numbers.start == numbers.start);
    kept.map_or(numbers.start, |it| it.numbers.end.min(numbers.end))..numbers.end
}

pub fn set_region(numbers: Range<u64>, region: Owner) -> Option<()> {
    assign(OwnerKind::Region, numbers, region, None)
}

/// Gives the pages around a block this region. Those that have it keep their blocks.
#[inline]
pub fn ensure_region(block: &Range<u64>, region: Owner, before: Option<&Released>) -> Option<()> {
    let mut numbers = pages_around(block);
    if let Some(before) = before.filter(|it| it.kind == OwnerKind::Block && it.owner.start() == block.start) {
        numbers.start = before.numbers.end;
    }
    let mut others = REGIONS.words.spans(numbers).filter(|&(found, _)| found != region.0);
    others.try_for_each(|(found, numbers)| match REGIONS.owner(found, numbers.start) {
        // Nothing is known of these, but another thread may be placing a block in them too.
        Owner::NOBODY => REGIONS.words.fill(numbers.clone(), region.0).map(|()| mark_stale(numbers)),
        _ => set_region(numbers, region),
    })
}

/// Unmaps the module that holds `address`.
pub fn remove_module(address: u64) {
    let region = region_at(address);
    if region != Owner::NOBODY {
        set_region(REGIONS.words.run(region.start() / PAGE_BYTES, region.0), Owner::NOBODY);
    }
}

#[inline]
pub fn add_block(bytes: Range<u64>, block: Owner, before: Option<&Released>) -> Option<()> {
    let whole = bytes.start.div_ceil(PAGE_BYTES)..bytes.end / PAGE_BYTES;
    if whole.end < whole.start + LARGE_PAGES {
        return set_granules(bytes.start..bytes.end.max(bytes.start + 1), block);
    }
    assign(OwnerKind::Block, whole.clone(), block, before)?;
    set_granules(whole.end * PAGE_BYTES..bytes.end, block)?;
    set_granules(bytes.start..(whole.start * PAGE_BYTES).max(bytes.start + 1), block)
}

/// Marks the block as unused, if they include its first.
#[inline]
pub fn set_granules(bytes: Range<u64>, block: Owner) -> Option<()> {
    let counts = ProcessCounts::current();
    pages_around(&bytes).filter(|_| !bytes.is_empty()).try_for_each(|number| {
        let within = |address: u64| address.saturating_sub(number * PAGE_BYTES).min(PAGE_BYTES);
        let granules = (within(bytes.start) / GRANULE_BYTES) as usize
            ..within(bytes.end).div_ceil(GRANULE_BYTES) as usize;
        let owners = GRANULE_OWNERS.get_or_init(number, tables::allocate)?.get(granules.clone())?;
        let mut had_other_owner = false;
        for owner in owners {
            had_other_owner |= ![0, block.0].contains(&(owner.load(Relaxed) & !UNUSED));
            owner.store(block.0, Relaxed);
        }
        let is_first = bytes.start.max(number * PAGE_BYTES) == block.start() && counts_allocations();
        // A thread that connects records looks at their owners again afterwards, so this is a fence.
        owners.first()?.swap(block.0 | if is_first { UNUSED } else { 0 }, SeqCst);
        counts.and_then(|it| it.pages.get(number)).inspect(|page| page.renew(granules, had_other_owner));
        Some(())
    })
}

/// What a block or a mapping owned, in case it is resized, or freeing it fails.
pub struct Released {
    numbers: Range<u64>,
    owner: Owner,
    kind: OwnerKind,
    was_extent: bool,
}

impl Released {
    fn new(kind: OwnerKind, numbers: Range<u64>, owner: Owner, was_extent: bool) -> Released {
        if was_extent {
            mark_stale(numbers.clone());
        } else {
            assign(kind, numbers.clone(), Owner::NOBODY, None);
        }
        Released { numbers, owner, kind, was_extent }
    }

    pub fn restore(&self) {
        assign(self.kind, self.numbers.clone(), self.owner, Some(self).filter(|it| it.was_extent));
    }
}

/// A small block keeps its granules until another takes them, so freeing it costs nothing.
#[inline]
pub fn release_block(start: u64) -> Option<Released> {
    let first = start.div_ceil(PAGE_BYTES);
    let owner = Some(BLOCKS.get(first)).filter(|&it| it != Owner::NOBODY && it.start() == start)?;
    let extent = BLOCKS.cut_extent(first..u64::MAX);
    let numbers = extent.clone().unwrap_or_else(|| BLOCKS.words.run(first, owner.0));
    Some(Released::new(OwnerKind::Block, numbers, owner, extent.is_some()))
}

pub fn release_mapping(bytes: Range<u64>) -> Released {
    let (numbers, owner) = (pages_around(&bytes), region_at(bytes.start));
    let was_extent = REGIONS.cut_extent(numbers.clone()).is_some_and(|whole| whole == numbers);
    Released::new(OwnerKind::Region, numbers, owner, was_extent)
}
