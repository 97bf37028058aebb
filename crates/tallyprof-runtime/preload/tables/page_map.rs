//! Radix trees over the numbers of pages.

use core::marker::PhantomData;
use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::arena;
use crate::link::{Link, address_of};
use crate::lock_free;

const NODE_BITS: u32 = 9;
const LEVELS: u32 = 4;
/// Marks a word as a link to a node. Values are even.
const IS_NODE: u64 = 1;

type Node = [AtomicU64; 1 << NODE_BITS];

/// A word for each page of the address space, 0 at first. A span of equal words takes little room.
pub struct PageMap {
    root: AtomicU64,
}

/// # Safety
/// `word` must come from a slot above the lowest level.
unsafe fn node(word: u64) -> Option<&'static Node> {
    // SAFETY: `fill` refuses odd words, so only `split` writes one there.
    (word & IS_NODE != 0).then(|| unsafe { &*((word - IS_NODE) as *const Node) })
}

fn index(page: u64, level: u32) -> usize {
    (page >> (NODE_BITS * level)) as usize % (1 << NODE_BITS)
}

/// The node below `slot`, which is made from its value if there is none.
///
/// # Safety
/// The slot must be above the lowest level.
unsafe fn split(slot: &AtomicU64) -> Option<&'static Node> {
    loop {
        let word = slot.load(Acquire);
        // SAFETY: passed on to the caller.
        if let Some(node) = unsafe { node(word) } {
            return Some(node);
        }
        let below = arena::allocate::<Node>()?;
        below.iter().filter(|_| word != 0).for_each(|slot| slot.store(word, Relaxed));
        let _ = slot.compare_exchange(word, address_of(below) + IS_NODE, AcqRel, Relaxed);
    }
}

impl PageMap {
    pub const fn new() -> PageMap {
        PageMap { root: AtomicU64::new(0) }
    }

    /// A page's word, and a later page up to which all have it.
    #[inline]
    pub fn span(&self, page: u64) -> (u64, u64) {
        let (mut word, mut level) = (self.root.load(Acquire), LEVELS);
        while level > 0 {
            // SAFETY: this is not the lowest level.
            let Some(node) = (unsafe { node(word) }) else { break };
            level -= 1;
            word = node[index(page, level)].load(Acquire);
        }
        (word, (page | ((1 << (NODE_BITS * level)) - 1)) + 1)
    }

    #[inline]
    pub fn get(&self, page: u64) -> u64 {
        self.span(page).0
    }

    /// Divides `pages` into spans of one word.
    pub fn spans(&self, mut pages: Range<u64>) -> impl Iterator<Item = (u64, Range<u64>)> {
        core::iter::from_fn(move || {
            let (word, end) = (!pages.is_empty()).then(|| self.span(pages.start))?;
            let start = core::mem::replace(&mut pages.start, end);
            Some((word, start..end.min(pages.end)))
        })
    }

    /// The pages from `start` on that have `word`, up to the first that has not.
    pub fn run(&self, start: u64, word: u64) -> Range<u64> {
        let equal = self.spans(start..1 << (NODE_BITS * LEVELS)).take_while(|(found, _)| *found == word);
        start..equal.last().map_or(start, |(_, pages)| pages.end)
    }

    /// `None` if the page lies in a span of equal words.
    #[inline]
    pub fn existing_slot(&self, page: u64) -> Option<&AtomicU64> {
        // SAFETY: the slot of the lowest level is only returned.
        let below = |slot: &AtomicU64, level| Some(&unsafe { node(slot.load(Acquire)) }?[index(page, level)]);
        (0..LEVELS).rev().try_fold(&self.root, below)
    }

    #[inline]
    pub fn slot(&self, page: u64) -> Option<&AtomicU64> {
        // SAFETY: as above.
        let below = |slot: &AtomicU64, level| Some(&unsafe { split(slot) }?[index(page, level)]);
        self.existing_slot(page).or_else(|| (0..LEVELS).rev().try_fold(&self.root, below))
    }

    /// `word` must be even, and no other thread may be filling any of these pages.
    pub fn fill(&self, pages: Range<u64>, word: u64) -> Option<()> {
        (word & IS_NODE == 0).then(|| fill(&self.root, LEVELS, 0, &pages, word))?
    }
}

fn fill(slot: &AtomicU64, level: u32, first: u64, pages: &Range<u64>, word: u64) -> Option<()> {
    let (present, end) = (slot.load(Acquire), first + (1 << (NODE_BITS * level)));
    if present == word || pages.start >= end || pages.end <= first || pages.is_empty() {
        return Some(());
    }
    if present & IS_NODE == 0 && pages.start <= first && end <= pages.end {
        slot.store(word, Release);
        return Some(());
    }
    let level = level.checked_sub(1)?;
    // SAFETY: there is a level below.
    let node = unsafe { split(slot) }?;
    let mut below = index(pages.start.max(first), level)..=index(pages.end.min(end) - 1, level);
    below.try_for_each(|at| fill(&node[at], level, first + ((at as u64) << (NODE_BITS * level)), pages, word))
}

/// A [`Link`] for each page.
pub struct PageLinks<T: 'static>(PageMap, PhantomData<Link<T>>);

impl<T> PageLinks<T> {
    pub const fn new() -> PageLinks<T> {
        PageLinks(PageMap::new(), PhantomData)
    }

    fn target(word: u64) -> Option<&'static T> {
        // SAFETY: it is a word of the private map, which only `get_or_init` writes.
        unsafe { (word as *const T).as_ref() }
    }

    #[inline]
    pub fn get(&self, page: u64) -> Option<&'static T> {
        Self::target(self.0.get(page))
    }

    #[inline]
    pub fn get_or_init(&self, page: u64, make: impl FnOnce() -> Option<&'static T>) -> Option<&'static T> {
        let init = || Self::target(lock_free::get_or_init(self.0.slot(page)?, || make().map(address_of))?);
        self.get(page).or_else(init)
    }

    pub fn within(&self, pages: Range<u64>) -> impl Iterator<Item = &'static T> {
        self.0.spans(pages).filter_map(|(word, _)| Self::target(word))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{THREADS, cases, in_threads};

    /// Near the edges of nodes, at every level.
    fn page() -> impl Strategy<Value = u64> {
        let digit = || prop::sample::select(&[0, 1, 510, 511][..]);
        [digit(), digit(), digit(), digit()]
            .prop_map(|digits| digits.iter().fold(0, |page, it| page << NODE_BITS | it))
    }

    proptest! {
        #![proptest_config(cases(200))]

        #[test]
        fn a_page_has_the_word_of_the_last_fill_that_covered_it(
            fills in prop::collection::vec((page(), page(), 0..4u64), 0..12),
            (start, end) in (page(), page()),
        ) {
            let map = PageMap::new();
            fills.iter().for_each(|&(start, end, word)| map.fill(start..end, 2 * word).unwrap());
            let expected = |page| fills.iter().rfind(|it| (it.0..it.1).contains(&page)).map_or(0, |it| 2 * it.2);
            for page in fills.iter().flat_map(|it| [it.0, it.1]).flat_map(|it| [it.saturating_sub(1), it]) {
                prop_assert_eq!(map.get(page), expected(page));
            }
            let mut next = start;
            for (word, pages) in map.spans(start..end) {
                prop_assert_eq!((pages.start, word, word), (next, expected(pages.start), expected(pages.end - 1)));
                next = pages.end;
            }
            prop_assert_eq!(next, end.max(start));
        }
    }

    #[test]
    fn a_word_that_would_pass_for_a_node_is_refused() {
        let map = PageMap::new();
        assert_eq!(map.fill(0..512, 4097), None);
        map.slot(7).unwrap().store(4097, Relaxed);
        assert_eq!((map.get(6), map.get(7)), (0, 4097));
    }

    #[test]
    fn threads_that_split_the_same_span_keep_its_word_and_each_others() {
        let (map, nodes) = (PageMap::new(), (0..2000).map(|node| node << NODE_BITS));
        map.fill(0..1 << 27, 100).unwrap();
        in_threads(|thread| {
            nodes.clone().for_each(|first| map.slot(first + thread).unwrap().store(2 * thread, Relaxed))
        });
        for first in nodes {
            assert!((0..THREADS).all(|thread| map.get(first + thread) == 2 * thread), "{first}");
            assert_eq!(map.get(first + 511), 100);
        }
    }

    #[test]
    fn threads_agree_on_the_link_of_each_page() {
        let (links, pages) = (PageLinks::<AtomicU64>::new(), (0..5000).map(|it| 101 * it));
        let count = |page| _ = links.get_or_init(page, arena::allocate).unwrap().fetch_add(1, Relaxed);
        in_threads(|_| pages.clone().for_each(count));
        assert_eq!(Vec::from_iter(links.within(0..1 << 36).map(|it| it.load(Relaxed))), [THREADS; 5000]);
    }
}
