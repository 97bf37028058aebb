//! The pages that were touched, and what happens to their counts when memory changes its owner.
//!
//! Hooks count by address. The counts stay where they are for as long as the owner does, even across
//! `free` and a new block of the same site at the same place. Else they are settled: moved to pages
//! that stand for offsets in the old owner.

use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};

use super::books::{self, Books, Lane};
use super::moving::Move;
use super::owners::{self, Granules};
use super::{arena, note_mishap, settling, sharing};
use crate::kernel;
use crate::layout::MISHAP_NO_MEMORY;
use crate::ledger::{FOR_OBJECT, FOR_REGION, GRANULE_BYTES, GRANULES, Owner, PAGE_BYTES, Page};

/// A page's keeper is one of these, or the number of the only lane that has touched it.
pub const NOBODY: u64 = 0;
pub const SEVERAL: u64 = u64::MAX - 2;
/// Its owners may have changed. Whoever comes next brings it up to date.
const STALE: u64 = u64::MAX - 1;
const BEING_UPDATED: u64 = u64::MAX;

/// The page with this number, with the owners that it has now.
#[inline]
pub fn get(lane: &'static Lane, number: u64) -> Option<&'static Page> {
    let page = arena::at::<Page>(lane.books().pages.get(number)).or_else(|| create(lane.books(), number))?;
    keeper(lane, page);
    Some(page)
}

/// Never [`STALE`] or [`BEING_UPDATED`].
#[inline]
pub fn keeper(lane: &'static Lane, page: &'static Page) -> u64 {
    loop {
        match page.keeper.load(Acquire) {
            STALE => freshen(lane, page),
            BEING_UPDATED => kernel::yield_cpu(),
            keeper => return keeper,
        }
    }
}

#[cold]
fn create(books: &Books, number: u64) -> Option<&'static Page> {
    while_freshening(books, number, || {
        arena::follow_or(books.pages.slot(number)?, || {
            let (home, block, granules) = owners::of_page(number);
            let page = new_page(books, number * PAGE_BYTES, FOR_REGION | FOR_OBJECT, home)?;
            page.block.store(block.0, Relaxed);
            if let Some(granules) = granules {
                let copy = shared_granules(books, page)?;
                copy.iter().zip(granules).for_each(|(copy, owner)| copy.store(owner.load(Relaxed), Relaxed));
            }
            Some(page)
        })
    })
}

/// The page is listed again afterwards, since another thread may have taken it off the list too early.
#[inline(always)]
fn while_freshening<T>(books: &Books, number: u64, work: impl FnOnce() -> T) -> T {
    let list = || books.fresh.insert(number).unwrap_or_else(|| note_mishap(MISHAP_NO_MEMORY));
    list();
    let result = work();
    list();
    result
}

pub fn new_page(books: &Books, address: u64, purpose: u64, home: Owner) -> Option<&'static Page> {
    let page = books.piece::<Page>()?;
    page.address.store(address, Relaxed);
    page.purpose.store(purpose, Relaxed);
    page.home.store(home.0, Relaxed);
    arena::push(&books.ledger().pages, page, &page.next);
    Some(page)
}

fn shared_granules(books: &Books, page: &Page) -> Option<&'static Granules> {
    arena::follow_or(&page.owners, || books.piece())
}

/// The block that holds a granule, as far as the page's counts go.
pub fn block_at(page: &Page, granule: usize) -> Owner {
    let own =
        arena::follow::<Granules>(&page.owners).map_or(0, |owners| owners[granule % GRANULES].load(Relaxed));
    Owner(own).or(Owner(page.block.load(Relaxed)))
}

/// Takes the page out of every thread's cache.
pub fn recall(page: &Page) {
    let lanes = books::sheets(page).filter_map(|sheet| arena::follow::<Lane>(&sheet.lane));
    lanes.for_each(|lane| lane.cache().remove(page.address.load(Relaxed)));
}

/// These whole pages have new owners, or none.
pub fn mark_stale(books: &Books, numbers: Range<u64>) {
    books.fresh.drain(numbers, |number| {
        let page = arena::at::<Page>(books.pages.get(number));
        page.into_iter().filter(|page| page.keeper.swap(STALE, SeqCst) != STALE).for_each(recall);
    });
}

#[cold]
fn freshen(lane: &'static Lane, page: &'static Page) {
    while_freshening(lane.books(), page.address.load(Relaxed) / PAGE_BYTES, || update(lane, page));
}

fn update(lane: &'static Lane, page: &'static Page) {
    let (home, block, granules) = owners::of_page(page.address.load(Relaxed) / PAGE_BYTES);
    let own = |granule: usize| granules.map_or(0, |owners| owners[granule].load(Relaxed));
    let is_moved = home.0 != page.home.load(Relaxed);
    let has_changed = |granule: usize| is_moved || block_at(page, granule) != Owner(own(granule)).or(block);
    let checked = if granules.is_none() && page.owners.load(Relaxed) == 0 { 1 } else { GRANULES };
    if block.0 == page.block.load(Relaxed) && !(0..checked).any(has_changed) {
        sharing::forget(page, 0..PAGE_BYTES);
        let _ = page.keeper.compare_exchange(STALE, NOBODY, SeqCst, Relaxed);
        return;
    }
    // A handler that touched the page would wait for ever.
    let signal_mask = kernel::set_signal_mask(!0);
    let moving = Move::begin(lane.books().ledger());
    if page.keeper.compare_exchange(STALE, BEING_UPDATED, SeqCst, Relaxed).is_ok() {
        settle(lane, page, 0..GRANULES, has_changed);
        let copy = granules.and_then(|_| shared_granules(lane.books(), page)).or(arena::follow(&page.owners));
        copy.into_iter().flatten().zip(0..).for_each(|(copy, granule)| copy.store(own(granule), Relaxed));
        page.home.store(home.0, Relaxed);
        page.block.store(block.0, Relaxed);
        sharing::forget(page, 0..PAGE_BYTES);
        page.keeper.store(NOBODY, SeqCst);
    }
    drop(moving);
    kernel::set_signal_mask(signal_mask);
}

/// Gives some granules of an up-to-date page to a new block.
#[inline]
pub fn hand_over(
    lane: &'static Lane,
    page: &'static Page,
    granules: Range<usize>,
    owner: Owner,
) -> Option<()> {
    let owners = shared_granules(lane.books(), page)?.get(granules.clone())?;
    if owners.iter().any(|old| old.load(Relaxed) != owner.0) {
        let _move = Move::begin(lane.books().ledger());
        settle(lane, page, granules.clone(), |granule| block_at(page, granule) != owner);
        owners.iter().for_each(|old| old.store(owner.0, Relaxed));
    }
    sharing::forget(page, granules.start as u64 * GRANULE_BYTES..granules.end as u64 * GRANULE_BYTES);
    Some(())
}

fn settle(lane: &'static Lane, page: &Page, mut granules: Range<usize>, has_changed: impl Fn(usize) -> bool) {
    while let Some(first) = granules.find(|&granule| has_changed(granule)) {
        let block = block_at(page, first);
        granules.start +=
            granules.clone().take_while(|&it| block_at(page, it) == block && has_changed(it)).count();
        settling::settle(
            lane,
            page,
            block,
            first as u64 * GRANULE_BYTES..granules.start as u64 * GRANULE_BYTES,
        );
    }
}
