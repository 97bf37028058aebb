//! The live blocks of a process, by address.
//!
//! Each 16 KiB of addresses has a small open-addressed table with a lock of its own. So threads that have their own
//! arenas never meet, neighbours share cache lines, and a block takes 13 to 26 bytes.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};

use super::threads;
use crate::lock_free::{self, FreeList};
use crate::tables::{self, PageMap};

const RANGE_BITS: u32 = 14;
/// An entry has the block's offset in its range, its size, and its record, which is never 0.
const OFFSET_SHIFT: u32 = 64 - RANGE_BITS;
const SIZE_SHIFT: u32 = 32;
/// In place of the size of a block that ends past its range. Only the last one can.
const LARGE: u64 = (1 << (OFFSET_SHIFT - SIZE_SHIFT)) - 1;
const HEAD_WORDS: usize = 2;
const FEWEST_WORDS: usize = 8;
const SIZES: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub record: u32,
    pub bytes: u64,
}

pub struct Blocks {
    /// The address of each range's bucket.
    buckets: PageMap,
    /// By size. A bucket never becomes anything else, since a thread may yet try its lock.
    free: [FreeList<64, 42>; SIZES],
}

tables::zeroed!(Blocks);

#[repr(C)]
struct Head {
    lock: AtomicU32,
    used: AtomicU16,
    capacity: AtomicU16,
    /// The size of its large block, or while it is free the next bucket.
    large_bytes: AtomicU64,
}

#[derive(Clone, Copy)]
struct Bucket {
    head: &'static Head,
    entries: &'static [AtomicU64],
}

impl Bucket {
    /// `address` must come from [`Blocks::new_bucket`].
    #[inline]
    fn at(address: u64) -> Bucket {
        // SAFETY: so many words follow the head, and they stay.
        unsafe {
            let head = &*(address as *const Head);
            let entries = (address as *const AtomicU64).add(HEAD_WORDS);
            Bucket { head, entries: core::slice::from_raw_parts(entries, head.capacity.load(Relaxed).into()) }
        }
    }

    #[inline]
    fn home(self, entry: u64) -> usize {
        let hash = ((entry >> OFFSET_SHIFT) as u32).wrapping_mul(0x19e3_779b);
        ((u64::from(hash) * self.entries.len() as u64) >> 32) as usize
    }

    #[inline]
    fn after(self, index: usize) -> usize {
        if index + 1 < self.entries.len() { index + 1 } else { 0 }
    }

    /// Where the entry with the same offset is, or else would go, and what is there.
    #[inline]
    fn find(self, wanted: u64) -> (usize, u64) {
        let mut index = self.home(wanted);
        loop {
            let entry = self.entries[index].load(Relaxed);
            if entry == 0 || (entry ^ wanted) >> OFFSET_SHIFT == 0 {
                return (index, entry);
            }
            index = self.after(index);
        }
    }

    #[inline]
    fn block(self, entry: u64) -> Option<Block> {
        let size = entry >> SIZE_SHIFT & LARGE;
        let bytes = if size == LARGE { self.head.large_bytes.load(Relaxed) } else { size };
        (entry != 0).then_some(Block { record: entry as u32, bytes })
    }

    /// Returns the block that it replaces.
    #[inline]
    fn put(self, entry: u64) -> Option<Block> {
        let (index, found) = self.find(entry);
        self.entries[index].store(entry, Relaxed);
        self.head.used.store(self.head.used.load(Relaxed) + u16::from(found == 0), Relaxed);
        self.block(found)
    }

    #[inline]
    fn take(self, wanted: u64) -> Option<Block> {
        let (mut gap, found) = self.find(wanted);
        let (block, mut index) = (self.block(found)?, self.after(gap));
        while let entry @ 1.. = self.entries[index].load(Relaxed) {
            let behind = |from: usize| {
                index.wrapping_sub(from).wrapping_add(self.entries.len() * usize::from(from > index))
            };
            if behind(self.home(entry)) >= behind(gap) {
                self.entries[gap].store(entry, Relaxed);
                gap = index;
            }
            index = self.after(index);
        }
        self.entries[gap].store(0, Relaxed);
        self.head.used.store(self.head.used.load(Relaxed) - 1, Relaxed);
        Some(block)
    }

    #[inline]
    fn unlock(self) {
        self.head.lock.store(0, Release);
    }
}

/// The bucket that `slot` leads to.
#[inline]
fn lock(slot: &AtomicU64) -> Option<Bucket> {
    if threads::is_alone() {
        return Some(Bucket::at(slot.load(Relaxed)));
    }
    threads::until(|| {
        let address = slot.load(Acquire);
        let bucket = Bucket::at(address);
        (bucket.head.lock.swap(1, Acquire) == 0).then_some(())?;
        let is_current = slot.load(Acquire) == address;
        (!is_current).then(|| bucket.unlock());
        is_current.then_some(bucket)
    })
}

impl Blocks {
    /// `replaced` is given the blocks whose freeing was not seen. `None` if the block cannot be kept.
    #[inline]
    pub fn insert(&self, address: u64, block: Block, mut replaced: impl FnMut(Block)) -> Option<()> {
        let slot = self.buckets.slot(address >> RANGE_BITS)?;
        lock_free::get_or_init(slot, || self.new_bucket(0))?;
        let mut bucket = lock(slot)?;
        if usize::from(bucket.head.used.load(Relaxed)) * 8 >= bucket.entries.len() * 5 {
            bucket = self.grow(slot, bucket)?;
        }
        let entry = address << OFFSET_SHIFT | block.bytes.min(LARGE) << SIZE_SHIFT | u64::from(block.record);
        let mut stale = None;
        if block.bytes >= LARGE {
            let mut entries = bucket.entries.iter().map(|it| it.load(Relaxed));
            stale = entries.find(|it| it >> SIZE_SHIFT & LARGE == LARGE).and_then(|it| bucket.take(it));
            bucket.head.large_bytes.store(block.bytes, Relaxed);
        }
        let same_address = bucket.put(entry);
        bucket.unlock();
        stale.into_iter().chain(same_address).for_each(&mut replaced);
        Some(())
    }

    /// The outer `None` if that cannot be told.
    #[inline]
    pub fn remove(&self, address: u64) -> Option<Option<Block>> {
        let Some(slot) = self.buckets.existing_slot(address >> RANGE_BITS).filter(|it| it.load(Relaxed) != 0)
        else {
            return Some(None);
        };
        let bucket = lock(slot)?;
        let block = bucket.take(address << OFFSET_SHIFT);
        bucket.unlock();
        Some(block)
    }

    #[cold]
    fn new_bucket(&self, size: usize) -> Option<u64> {
        self.free.get(size)?.pop(|address| Some(&Bucket::at(address).head.large_bytes)).or_else(|| {
            let address = tables::allocate_words(FEWEST_WORDS << size)?.as_ptr() as u64;
            Bucket::at(address).head.capacity.store(((FEWEST_WORDS << size) - HEAD_WORDS) as u16, Relaxed);
            Some(address)
        })
    }

    /// Both are locked.
    #[cold]
    fn grow(&self, slot: &AtomicU64, old: Bucket) -> Option<Bucket> {
        let size = ((old.entries.len() + HEAD_WORDS) / FEWEST_WORDS).ilog2() as usize;
        let new =
            self.new_bucket(size + 1).and_then(|address| Some((address, lock(&AtomicU64::new(address))?)));
        if let Some((address, new)) = new {
            old.entries
                .iter()
                .map(|it| it.swap(0, Relaxed))
                .filter(|&it| it != 0)
                .for_each(|it| _ = new.put(it));
            new.head.large_bytes.store(old.head.large_bytes.load(Relaxed), Relaxed);
            old.head.used.store(0, Relaxed);
            self.free[size].push(slot.swap(address, Release), &old.head.large_bytes);
        }
        old.unlock();
        new.map(|(_, bucket)| bucket)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::{THREADS, cases, in_threads, session};

    fn blocks() -> &'static Blocks {
        session();
        tables::allocate().unwrap()
    }

    proptest! {
        #![proptest_config(cases(100))]

        #[test]
        fn it_holds_what_a_map_holds(steps in prop::collection::vec((0..3000u64, 0..3u8, 0..LARGE), 0..4000)) {
            let (blocks, mut expected) = (blocks(), BTreeMap::new());
            for (record, (address, kind, bytes)) in (1..).zip(steps) {
                let (address, block, mut found) = ((1 << 40) + 8 * address, Block { record, bytes }, None);
                match kind {
                    0 => prop_assert_eq!(blocks.remove(address), Some(expected.remove(&address))),
                    _ => {
                        blocks.insert(address, block, |old| found = Some(old)).unwrap();
                        prop_assert_eq!(found, expected.insert(address, block));
                    }
                }
            }
            for (address, block) in expected {
                prop_assert_eq!([blocks.remove(address), blocks.remove(address)], [Some(Some(block)), Some(None)]);
            }
        }
    }

    #[test]
    fn a_large_block_keeps_its_size_and_replaces_a_stale_one() {
        let (blocks, mut stale) = (blocks(), Vec::new());
        let [old, new] = [Block { record: 1, bytes: 1 << 40 }, Block { record: 2, bytes: LARGE }];
        blocks.insert(4096, old, |it| stale.push(it)).unwrap();
        blocks.insert(8192, new, |it| stale.push(it)).unwrap();
        (0..500).for_each(|it| {
            blocks.insert(8 * it, Block { record: 3, bytes: 8 }, |it| stale.push(it)).unwrap()
        });
        assert_eq!(
            (stale, blocks.remove(4096), blocks.remove(8192)),
            (vec![old], Some(None), Some(Some(new)))
        );
    }

    #[test]
    fn threads_that_share_ranges_keep_each_others_blocks() {
        let blocks = blocks();
        in_threads(|thread| {
            let all = (0..50_000)
                .map(|it| (16 * (THREADS * it + thread), Block { record: 1 + thread as u32, bytes: it }));
            all.clone().for_each(|(address, block)| blocks.insert(address, block, |_| panic!()).unwrap());
            all.for_each(|(address, block)| assert_eq!(blocks.remove(address), Some(Some(block))));
        });
    }
}
