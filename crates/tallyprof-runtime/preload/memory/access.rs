//! Counts the accesses that a hook cannot, and fills the thread's cache so that it can next time.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::compiler_fence;

use super::shadow::Shadow;
use super::shards::{MemoryState, Shard};
use super::state::{is_counting, note_loss};
use super::{pages, sharing};
use crate::access_layout::{ADDRESS_BITS, AccessClass, PAGE_BYTES, ShadowSet, TrackedPage};
use crate::link::address_of;

pub fn add(address: u64, bytes: u64, is_write: bool) {
    // The program is about to fault there, and must be the one to do so.
    let is_possible = address.checked_add(bytes).is_some_and(|end| end < 1 << (ADDRESS_BITS - 1));
    if is_possible && Shard::current().and_then(|shard| add_in(shard, address, bytes, is_write)).is_none() {
        note_loss(1);
    }
}

/// Code without hooks is about to use the data at `address`, which may be any number.
pub fn note_unseen(address: u64, is_write: bool) {
    let note = |shard: &'static Shard| {
        let (page, set) = shadow_set(shard, address / PAGE_BYTES)?;
        // Brings its owners up to date.
        pages::used_by(shard, page);
        let counts = shard.counts();
        Shadow::of(counts, set, AccessClass::unseen(is_write))?.add(counts, address % PAGE_BYTES, 1)
    };
    let is_possible = (PAGE_BYTES..1 << (ADDRESS_BITS - 1)).contains(&address);
    if is_possible && Shard::current().and_then(note).is_none() {
        note_loss(1);
    }
}

#[inline]
fn shadow_set(shard: &'static Shard, number: u64) -> Option<(&'static TrackedPage, &'static ShadowSet)> {
    let set = shard.sets.get_or_init(number, || shard.set_in(pages::get(shard, number)?))?;
    Some((set.page.get()?, set))
}

#[inline]
fn add_in(shard: &'static Shard, address: u64, bytes: u64, is_write: bool) -> Option<()> {
    let (number, offset, counts) = (address / PAGE_BYTES, address % PAGE_BYTES, shard.counts());
    let (page, first_set) = shadow_set(shard, number)?;
    let lines = sharing::lines(shard, page);
    if let Some(lines) = lines {
        lines.touch(shard, page, first_set, offset..(offset + bytes).min(PAGE_BYTES), is_write);
    }
    let shadow = Shadow::of(counts, first_set, AccessClass::of(is_write, address, bytes))?;
    shadow.add(counts, offset, 1)?;
    if shadow.class.width() == 0 {
        Shadow::of(counts, first_set, shadow.class.bytes())?.add(counts, offset, bytes)?;
    } else if lines.is_none() || !shadow.class.is_between_cells() {
        remember(shard, page, shadow, lines.map_or(0, address_of));
    }
    touch_further_pages(shard, number + 1, address + bytes, is_write);
    Some(())
}

/// An access counts at its first byte, but takes every line that it covers.
#[inline]
fn touch_further_pages(shard: &'static Shard, first: u64, end: u64, is_write: bool) -> Option<()> {
    /// Nobody fights over all of a copy this large, and a wild size must not take the machine's memory.
    const MOST_PAGES: usize = 256;
    (first..end.div_ceil(PAGE_BYTES)).take(MOST_PAGES).try_for_each(|number| {
        let (page, set) = shadow_set(shard, number)?;
        if let Some(lines) = sharing::lines(shard, page) {
            lines.touch(shard, page, set, 0..(end - number * PAGE_BYTES).min(PAGE_BYTES), is_write);
        }
        Some(())
    })
}

fn remember(shard: &'static Shard, page: &TrackedPage, shadow: Shadow, holders: u64) {
    let (is_filling, address) = (&MemoryState::current().is_filling_cache, page.address.load(Relaxed));
    if shard.cache().holds(shadow.class, address, holders) || is_filling.replace(true) {
        return;
    }
    compiler_fence(SeqCst);
    shard.cache().enter(shadow.class, address, shadow.address(), holders);
    // Whoever changed any of this meanwhile may have looked at the cache too early.
    let used_by = if holders == 0 { shard.number() } else { pages::SEVERAL };
    if page.used_by.load(SeqCst) != used_by || !is_counting() || !shard.is_current() {
        shard.cache().remove(address);
    }
    compiler_fence(SeqCst);
    is_filling.set(false);
}

pub fn carry(address: u64, class: AccessClass) {
    let carry = |shard: &'static Shard| {
        // Without a shadow set, the cell is from before a reset.
        let Some(set) = shard.sets.get(address / PAGE_BYTES) else { return Some(()) };
        Shadow::of(shard.counts(), set, class)?.carry(shard.counts(), address % PAGE_BYTES)
    };
    if Shard::current().and_then(carry).is_none() {
        note_loss(1);
    }
}
