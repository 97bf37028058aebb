//! Sets of pages.

use core::ops::Range;
use core::sync::atomic::Ordering::SeqCst;

use super::page_map::PageMap;

/// A set of pages. Emptying a range takes time for the members in it, whatever its size.
pub struct PageSet {
    /// The first has a bit for each page. Each further one has a bit for each word of the one before.
    levels: [PageMap; PageSet::LEVELS],
}

impl PageSet {
    const LEVELS: usize = 4;
    /// A word holds 32 members, which keeps it even.
    const WORD_BITS: usize = 5;

    fn bit(index: u64) -> u64 {
        1 << (32 + index % 32)
    }

    pub fn insert(&self, page: u64) -> Option<()> {
        self.levels.iter().enumerate().try_for_each(|(level, map)| {
            let index = page >> (PageSet::WORD_BITS * level);
            if map.get(index / 32) & PageSet::bit(index) == 0 {
                map.slot(index / 32)?.fetch_or(PageSet::bit(index), SeqCst);
            }
            Some(())
        })
    }

    /// Removes and visits the members among `pages`.
    pub fn drain(&self, pages: Range<u64>, visit: impl Fn(u64) + Copy) {
        let (top, shift) = (PageSet::LEVELS - 1, PageSet::WORD_BITS * PageSet::LEVELS);
        let words = self.levels[top].spans(pages.start >> shift..pages.end.div_ceil(1 << shift));
        for (_, keys) in words.filter(|&(word, _)| word != 0) {
            self.drain_word(top, keys.start, &pages, visit);
        }
    }

    fn drain_word(&self, level: usize, key: u64, pages: &Range<u64>, visit: impl Fn(u64) + Copy) {
        let (map, shift) = (&self.levels[level % PageSet::LEVELS], PageSet::WORD_BITS * level);
        let mut members = map.get(key) >> 32;
        while members != 0 {
            let index = 32 * key + u64::from(members.trailing_zeros());
            members &= members - 1;
            let (start, end) = (index << shift, (index + 1) << shift);
            if end <= pages.start || pages.end <= start {
                continue;
            }
            if pages.start <= start && end <= pages.end {
                map.slot(key).map(|word| word.fetch_and(!PageSet::bit(index), SeqCst));
            }
            match level {
                0 => visit(index),
                _ => self.drain_word(level - 1, index, pages, visit),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::{THREADS, cases, in_threads};

    fn new_set() -> PageSet {
        PageSet { levels: [const { PageMap::new() }; _] }
    }

    fn drained(set: &PageSet, pages: Range<u64>) -> Vec<u64> {
        let found = RefCell::new(Vec::new());
        set.drain(pages, |page| found.borrow_mut().push(page));
        found.into_inner()
    }

    /// Near the edges of words, at every level and above.
    fn page() -> impl Strategy<Value = u64> {
        let digits = prop::collection::vec(prop::sample::select(&[0, 1, 31][..]), 5);
        digits.prop_map(|digits| digits.iter().fold(0, |page, it| page << PageSet::WORD_BITS | it))
    }

    proptest! {
        #![proptest_config(cases(200))]

        #[test]
        fn draining_takes_the_members_of_a_range_and_no_others(
            rounds in prop::collection::vec((prop::collection::vec(page(), 0..20), page(), page()), 1..8),
        ) {
            let (set, mut expected) = (new_set(), BTreeSet::new());
            for (pages, one, other) in rounds {
                pages.iter().for_each(|&page| set.insert(page).unwrap());
                expected.extend(pages);
                let range = one.min(other)..one.max(other);
                prop_assert_eq!(drained(&set, range.clone()), Vec::from_iter(expected.extract_if(range, |_| true)));
            }
            prop_assert_eq!(drained(&set, 0..1 << 36), Vec::from_iter(expected));
        }
    }

    #[test]
    fn threads_that_insert_into_the_same_words_lose_no_member() {
        let (set, all) = (new_set(), 0..200_000);
        in_threads(|thread| {
            (thread..all.end).step_by(THREADS as usize).for_each(|page| set.insert(page).unwrap())
        });
        assert!(drained(&set, all.clone()).into_iter().eq(all));
    }
}
