//! Who owns each address now. This is the process's own memory, so a forked child inherits it.
//!
//! A page has a home, which is its region. A large block of the heap owns its whole pages, and every
//! other block owns granules.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use super::books::{Books, Lane};
use super::maps::PageMap;
use super::{arena, pages};
use crate::ledger::{GRANULE_BYTES, GRANULES, Owner, PAGE_BYTES, Site};
use crate::{kernel, libc};

/// A block is large if it holds so many whole pages.
const LARGE_PAGES: u64 = 4;

pub type Granules = [AtomicU64; GRANULES];

static HOMES: PageMap = PageMap::new();
static BLOCKS: PageMap = PageMap::new();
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

pub fn home_at(address: u64) -> Owner {
    Owner(HOMES.get(address / PAGE_BYTES))
}

/// A page's home, its large block and the owners of its granules.
pub fn of_page(number: u64) -> (Owner, Owner, Option<&'static Granules>) {
    let home = match Owner(HOMES.get(number)) {
        Owner::NOBODY
            if pages_around(&(HEAP_START.load(Relaxed)..kernel::program_break())).contains(&number) =>
        {
            heap()
        }
        Owner::NOBODY => Owner::new(Site::OTHER, MAPPINGS_TOP.load(Relaxed)),
        known => known,
    };
    (home, Owner(BLOCKS.get(number)), arena::at(GRANULE_OWNERS.get(number)))
}

fn mark_stale(numbers: Range<u64>) {
    if let Some(books) = Books::current() {
        pages::mark_stale(books, numbers);
    }
}

/// Gives whole pages to one block, or to none.
fn set_block(numbers: Range<u64>, block: Owner) -> Option<()> {
    let granules =
        GRANULE_OWNERS.stretches(numbers.clone()).filter_map(|(link, _)| arena::at::<Granules>(link));
    granules.flatten().for_each(|owner| owner.store(0, Relaxed));
    let filled = BLOCKS.fill(numbers.clone(), block.0);
    mark_stale(numbers);
    filled
}

/// Pages were mapped anew, or unmapped.
pub fn set_home(numbers: Range<u64>, home: Owner) -> Option<()> {
    HOMES.fill(numbers.clone(), home.0).and(set_block(numbers, Owner::NOBODY))
}

/// As [`set_home`], but pages that have this home keep their blocks.
pub fn ensure_home(numbers: Range<u64>, home: Owner) -> Option<()> {
    let mut others = HOMES.stretches(numbers).filter(|&(found, _)| found != home.0);
    others.try_for_each(|(found, numbers)| match found {
        // Nothing is known of these, but another thread may be placing a block in them too.
        0 => HOMES.fill(numbers.clone(), home.0).map(|()| mark_stale(numbers)),
        _ => set_home(numbers, home),
    })
}

/// Unmaps the module that holds `address`.
pub fn remove_module(address: u64) {
    let home = home_at(address);
    if home != Owner::NOBODY {
        set_home(HOMES.run(home.start() / PAGE_BYTES, home.0), Owner::NOBODY);
    }
}

#[inline]
pub fn add_block(lane: Option<&'static Lane>, bytes: Range<u64>, block: Owner) -> Option<()> {
    let whole = bytes.start.div_ceil(PAGE_BYTES)..bytes.end / PAGE_BYTES;
    if whole.end < whole.start + LARGE_PAGES {
        return set_granules(lane, bytes, block);
    }
    set_granules(lane, bytes.start..whole.start * PAGE_BYTES, block)?;
    set_granules(lane, whole.end * PAGE_BYTES..bytes.end, block)?;
    set_block(whole, block)
}

#[inline]
fn set_granules(lane: Option<&'static Lane>, bytes: Range<u64>, block: Owner) -> Option<()> {
    pages_around(&bytes).filter(|_| !bytes.is_empty()).try_for_each(|number| {
        let within = |address: u64| address.saturating_sub(number * PAGE_BYTES).min(PAGE_BYTES);
        let granules = (within(bytes.start) / GRANULE_BYTES) as usize
            ..within(bytes.end).div_ceil(GRANULE_BYTES) as usize;
        // The page comes first, since making it copies the owners.
        let counted =
            lane.map(|lane| pages::hand_over(lane, pages::get(lane, number)?, granules.clone(), block));
        let known = arena::at::<Granules>(GRANULE_OWNERS.get(number));
        let owners = known.or_else(|| arena::follow_or(GRANULE_OWNERS.slot(number)?, arena::private))?;
        owners.get(granules)?.iter().for_each(|owner| owner.store(block.0, Relaxed));
        counted.unwrap_or(Some(()))
    })
}

/// What a block or a mapping owned, in case freeing it fails.
pub struct Released {
    numbers: Range<u64>,
    owner: Owner,
    was_home: bool,
}

/// A small block keeps its granules until another takes them, so freeing it costs nothing.
#[inline]
pub fn release_block(start: u64) -> Option<Released> {
    let first = start.div_ceil(PAGE_BYTES);
    let owner = Some(Owner(BLOCKS.get(first))).filter(|&it| it != Owner::NOBODY && it.start() == start)?;
    let numbers = BLOCKS.run(first, owner.0);
    set_block(numbers.clone(), Owner::NOBODY);
    Some(Released { numbers, owner, was_home: false })
}

pub fn release_mapping(bytes: Range<u64>) -> Released {
    let (numbers, owner) = (pages_around(&bytes), home_at(bytes.start));
    set_home(numbers.clone(), Owner::NOBODY);
    Released { numbers, owner, was_home: true }
}

impl Released {
    pub fn restore(self) {
        (if self.was_home { set_home } else { set_block })(self.numbers, self.owner);
    }
}
