//! One thread's hash table, from a node and a word to a number.

use crate::kernel::Pages;

#[derive(Clone, Copy)]
struct Entry {
    word: u64,
    node: u32,
    /// 0 if the entry is free.
    value: u32,
}

/// Empty as zeros.
pub struct Index {
    entries: *mut Entry,
    capacity: usize,
    used: usize,
}

impl Index {
    /// There must be a free entry.
    #[inline]
    fn find(&mut self, node: u32, word: u64) -> &mut Entry {
        let mut at = ((word ^ u64::from(node) << 20).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 36) as usize;
        loop {
            // SAFETY: the capacity is a power of two, and so many entries are ours.
            let entry = unsafe { &mut *self.entries.add(at & (self.capacity - 1)) };
            if (entry.word == word && entry.node == node) || entry.value == 0 {
                return entry;
            }
            at += 1;
        }
    }

    #[inline]
    pub fn get(&mut self, node: u32, word: u64) -> Option<u32> {
        (self.capacity > 0).then(|| self.find(node, word).value).filter(|&value| value != 0)
    }

    /// The key must be new, and the value not 0.
    pub fn insert(&mut self, node: u32, word: u64, value: u32) -> Option<u32> {
        if self.used >= self.capacity / 8 * 3 {
            let capacity = (2 * self.capacity).max(256);
            let entries = Pages::new(capacity * size_of::<Entry>())?.into_raw().0.cast();
            let old = core::mem::replace(self, Index { entries, capacity, used: self.used });
            // SAFETY: those are the old entries.
            let all = (0..old.capacity).map(|at| unsafe { *old.entries.add(at) });
            all.filter(|it| it.value != 0).for_each(|it| *self.find(it.node, it.word) = it);
            if old.capacity > 0 {
                // SAFETY: they were mapped here, and are not used again.
                drop(unsafe { Pages::from_raw(old.entries.cast(), old.capacity * size_of::<Entry>()) });
            }
        }
        *self.find(node, word) = Entry { word, node, value };
        self.used += 1;
        Some(value)
    }
}
