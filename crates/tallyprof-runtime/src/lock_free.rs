//! The lock-free steps that all the lists and tables are made of. Both sides compile this file.
//!
//! An item is an address or an offset, and 0 means none. A thread may die or be interrupted at any instruction.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

// `tests/interleavings.rs` puts a model checker's in its place.
use super::AtomicU64;

/// The recorder gives up an exchange after so many, or a program that keeps writing there could hold it.
pub const MOST_TRIES: u32 = 10_000;

/// Puts `item` at the head of a list. `link_to` is given the item that is to follow it, perhaps several times.
#[inline]
pub fn push(head: &AtomicU64, item: u64, link_to: impl Fn(u64)) {
    let _ = head.fetch_update(SeqCst, Relaxed, |first| {
        link_to(first);
        Some(item)
    });
}

/// The item in `word`, which is made first if there is none. Of two that are made at once, one is wasted.
#[inline]
pub fn get_or_init(word: &AtomicU64, make: impl FnOnce() -> Option<u64>) -> Option<u64> {
    if let item @ 1.. = word.load(Acquire) {
        return Some(item);
    }
    let made = make()?;
    Some(word.compare_exchange(0, made, AcqRel, Acquire).err().unwrap_or(made))
}

/// A stack of items that are multiples of `UNIT`.
///
/// Its head has the first in its low `BITS`, and counts its changes in the rest, so that a stale pop fails.
#[repr(transparent)]
pub struct FreeList<const UNIT: u64, const BITS: u32>(pub AtomicU64);

impl<const UNIT: u64, const BITS: u32> FreeList<UNIT, BITS> {
    fn first_of(head: u64) -> u64 {
        head % (1 << BITS) * UNIT
    }

    fn next_head(head: u64, first: u64) -> u64 {
        ((head >> BITS) + 1) << BITS | (first / UNIT % (1 << BITS))
    }

    pub fn first(&self) -> u64 {
        Self::first_of(self.0.load(Acquire))
    }

    /// `link` is a word of the item's. After [`MOST_TRIES`] the item is lost.
    pub fn push(&self, item: u64, link: &AtomicU64) {
        let mut tries = 0..MOST_TRIES;
        let _ = self.0.fetch_update(Release, Relaxed, |head| {
            link.store(Self::first_of(head), Relaxed);
            tries.next().map(|_| Self::next_head(head, item))
        });
    }

    /// `link_of` may be asked about an item that another thread has taken meanwhile.
    pub fn pop<'a>(&self, link_of: impl Fn(u64) -> Option<&'a AtomicU64>) -> Option<u64> {
        let without_first = |head| {
            let first = Some(Self::first_of(head)).filter(|&it| it != 0)?;
            Some(Self::next_head(head, link_of(first)?.load(Relaxed)))
        };
        self.0.fetch_update(Acquire, Acquire, without_first).ok().map(Self::first_of)
    }
}
