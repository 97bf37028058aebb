//! Who owns each address now. This is the process's own memory, so a forked child inherits it.
//!
//! A page has a region, which is its region. A large block of the heap owns its whole pages, and every
//! other block owns granules.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use super::extents::OwnerMap;
use super::maps::PageMap;
use super::shards::{ProcessCounts, Shard};
use super::{arena, pages};
use crate::access_layout::{ADDRESS_BITS, GRANULE_BYTES, GRANULES, Owner, PAGE_BYTES, Site};
use crate::{kernel, libc};

/// A block is large if it holds so many whole pages.
const LARGE_PAGES: u64 = 4;

pub type Granules = [AtomicU64; GRANULES];

static REGIONS: OwnerMap = OwnerMap::new();
static BLOCKS: OwnerMap = OwnerMap::new();
static GRANULE_OWNERS: PageMap = PageMap::new();
static HEAP_START: AtomicU64 = AtomicU64::new(0);
static MAPPINGS_TOP: AtomicU64 = AtomicU64::new(0);

/// Before anything has moved the end of the program's data.
pub fn note_layout() {
    const AT_BASE: u64 = 7;
    /// The kernel places mappings downwards from a little above the loader.
    const ABOVE_LOADER: u64 = 16 << 20;
    MAPPINGS_TOP.store(libc::getauxval(AT_BASE) + ABOVE_LOADER, Relaxed);
    HEAP_START.store(kernel::program_break(), Relaxed);
}

pub fn heap() -> Owner {
    Owner::new(Site::HEAP, HEAP_START.load(Relaxed))
}

pub fn pages_around(bytes: &Range<u64>) -> Range<u64> {
    bytes.start / PAGE_BYTES..bytes.end.div_ceil(PAGE_BYTES)
}

pub fn region_at(address: u64) -> Owner {
    REGIONS.get(address / PAGE_BYTES)
}

pub fn is_owned(address: u64) -> bool {
    address < 1 << ADDRESS_BITS && region_at(address) != Owner::NOBODY
}

/// A page's region, its large block and the owners of its granules.
pub fn of_page(number: u64) -> (Owner, Owner, Option<&'static Granules>) {
    let region = match REGIONS.get(number) {
        Owner::NOBODY
            if pages_around(&(HEAP_START.load(Relaxed)..kernel::program_break())).contains(&number) =>
        {
            heap()
        }
        Owner::NOBODY => Owner::new(Site::OTHER, MAPPINGS_TOP.load(Relaxed)),
        known => known,
    };
    (region, BLOCKS.get(number), arena::at(GRANULE_OWNERS.get(number)))
}

fn mark_stale(numbers: Range<u64>) {
    if let Some(counts) = ProcessCounts::current() {
        pages::mark_stale(counts, numbers);
    }
}

/// What a page's owner is to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    /// The page was mapped anew, or unmapped, and so loses its blocks.
    Region,
    Block,
}

/// Gives whole pages to an owner, or to none. `before` is what it has been resized from.
pub fn assign(level: Level, numbers: Range<u64>, owner: Owner, before: Option<&Released>) -> Option<()> {
    let map = if level == Level::Region { &REGIONS } else { &BLOCKS };
    let reference = before.and_then(|_| map.begin_extent(numbers.clone(), owner));
    let gained = gained(level, numbers.clone(), before.filter(|_| reference.is_some()));
    let granules = GRANULE_OWNERS.spans(gained.clone()).filter_map(|(link, _)| arena::at::<Granules>(link));
    granules.flatten().for_each(|owner| owner.store(0, Relaxed));
    let emptied = if level == Level::Region { BLOCKS.words.fill(gained.clone(), 0) } else { Some(()) };
    let filled = map.words.fill(gained, reference.unwrap_or(owner.0));
    mark_stale(numbers);
    filled.and(emptied)
}

/// Those of the pages that do not refer to the extent which was released where they start.
fn gained(level: Level, numbers: Range<u64>, before: Option<&Released>) -> Range<u64> {
    let kept = before.filter(|it| it.was_extent && it.level == level && it.numbers.start == numbers.start);
    kept.map_or(numbers.start, |it| it.numbers.end.min(numbers.end))..numbers.end
}

pub fn set_region(numbers: Range<u64>, region: Owner) -> Option<()> {
    assign(Level::Region, numbers, region, None)
}

/// Gives the pages around a block this region. Those that have it keep their blocks.
#[inline]
pub fn ensure_region(block: &Range<u64>, region: Owner, before: Option<&Released>) -> Option<()> {
    let mut numbers = pages_around(block);
    if let Some(before) = before.filter(|it| it.level == Level::Block && it.owner.start() == block.start) {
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
pub fn add_block(
    shard: Option<&'static Shard>,
    bytes: Range<u64>,
    block: Owner,
    before: Option<&Released>,
) -> Option<()> {
    let whole = bytes.start.div_ceil(PAGE_BYTES)..bytes.end / PAGE_BYTES;
    if whole.end < whole.start + LARGE_PAGES {
        return set_granules(shard, bytes, block);
    }
    set_granules(shard, bytes.start..whole.start * PAGE_BYTES, block)?;
    set_granules(shard, whole.end * PAGE_BYTES..bytes.end, block)?;
    assign(Level::Block, whole, block, before)
}

#[inline]
fn set_granules(shard: Option<&'static Shard>, bytes: Range<u64>, block: Owner) -> Option<()> {
    pages_around(&bytes).filter(|_| !bytes.is_empty()).try_for_each(|number| {
        let within = |address: u64| address.saturating_sub(number * PAGE_BYTES).min(PAGE_BYTES);
        let granules = (within(bytes.start) / GRANULE_BYTES) as usize
            ..within(bytes.end).div_ceil(GRANULE_BYTES) as usize;
        // The page comes first, since making it copies the owners.
        let counted =
            shard.map(|shard| pages::hand_over(shard, pages::get(shard, number)?, granules.clone(), block));
        let known = arena::at::<Granules>(GRANULE_OWNERS.get(number));
        let owners = known.or_else(|| arena::follow_or(GRANULE_OWNERS.slot(number)?, arena::private))?;
        owners.get(granules)?.iter().for_each(|owner| owner.store(block.0, Relaxed));
        counted.unwrap_or(Some(()))
    })
}

/// What a block or a mapping owned, in case it is resized, or freeing it fails.
pub struct Released {
    numbers: Range<u64>,
    owner: Owner,
    level: Level,
    was_extent: bool,
}

impl Released {
    fn new(level: Level, numbers: Range<u64>, owner: Owner, was_extent: bool) -> Released {
        if was_extent {
            mark_stale(numbers.clone());
        } else {
            assign(level, numbers.clone(), Owner::NOBODY, None);
        }
        Released { numbers, owner, level, was_extent }
    }

    pub fn restore(&self) {
        assign(self.level, self.numbers.clone(), self.owner, Some(self).filter(|it| it.was_extent));
    }
}

/// A small block keeps its granules until another takes them, so freeing it costs nothing.
#[inline]
pub fn release_block(start: u64) -> Option<Released> {
    let first = start.div_ceil(PAGE_BYTES);
    let owner = Some(BLOCKS.get(first)).filter(|&it| it != Owner::NOBODY && it.start() == start)?;
    let extent = BLOCKS.cut_extent(first..u64::MAX);
    let numbers = extent.clone().unwrap_or_else(|| BLOCKS.words.run(first, owner.0));
    Some(Released::new(Level::Block, numbers, owner, extent.is_some()))
}

pub fn release_mapping(bytes: Range<u64>) -> Released {
    let (numbers, owner) = (pages_around(&bytes), region_at(bytes.start));
    let was_extent = REGIONS.cut_extent(numbers.clone()).is_some_and(|whole| whole == numbers);
    Released::new(Level::Region, numbers, owner, was_extent)
}
