//! Maps that only grow, so that any thread or signal handler may use them at any time.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

use super::arena::{self, zeroed};

const NODE_BITS: u32 = 9;
const LEVELS: u32 = 4;
/// Marks a word as a link to a node. Values are even.
const IS_NODE: u64 = 1;

type Node = [AtomicU64; 1 << NODE_BITS];

/// A word for each page of the address space, 0 at first. A span of equal words takes little room.
pub struct PageMap {
    root: AtomicU64,
}

fn node(word: u64) -> Option<&'static Node> {
    if word & IS_NODE == 0 { None } else { arena::at(word - IS_NODE) }
}

fn index(page: u64, level: u32) -> usize {
    (page >> (NODE_BITS * level)) as usize % (1 << NODE_BITS)
}

/// The node below `slot`, which is made from its value if there is none.
fn split(slot: &AtomicU64) -> Option<&'static Node> {
    loop {
        let word = slot.load(Acquire);
        if let Some(node) = node(word) {
            return Some(node);
        }
        let below = arena::private::<Node>()?;
        below.iter().filter(|_| word != 0).for_each(|slot| slot.store(word, Relaxed));
        let _ = slot.compare_exchange(word, arena::address_of(below) + IS_NODE, AcqRel, Relaxed);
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
        while let Some(node) = node(word).filter(|_| level > 0) {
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

    pub fn slot(&self, page: u64) -> Option<&AtomicU64> {
        (0..LEVELS).rev().try_fold(&self.root, |slot, level| Some(&split(slot)?[index(page, level)]))
    }

    /// No other thread may be filling any of these pages.
    pub fn fill(&self, pages: Range<u64>, word: u64) -> Option<()> {
        fill(&self.root, LEVELS, 0, &pages, word)
    }
}

fn fill(slot: &AtomicU64, level: u32, first: u64, pages: &Range<u64>, word: u64) -> Option<()> {
    let (present, end) = (slot.load(Acquire), first + (1 << (NODE_BITS * level)));
    if present == word || pages.start >= end || pages.end <= first || pages.is_empty() {
        return Some(());
    }
    if node(present).is_none() && pages.start <= first && end <= pages.end {
        slot.store(word, Release);
        return Some(());
    }
    let (node, level) = (split(slot)?, level.checked_sub(1)?);
    let mut below = index(pages.start.max(first), level)..=index(pages.end.min(end) - 1, level);
    below.try_for_each(|at| fill(&node[at], level, first + ((at as u64) << (NODE_BITS * level)), pages, word))
}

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

/// A word for each key, 0 at first: a trie over the keys' hashes.
pub struct HashTrie {
    root: AtomicU64,
}

struct Entry {
    key: AtomicU64,
    word: AtomicU64,
    below: [AtomicU64; 4],
}

zeroed!(Entry);

impl HashTrie {
    pub const fn new() -> HashTrie {
        HashTrie { root: AtomicU64::new(0) }
    }

    #[inline]
    pub fn slot(&self, key: u64) -> Option<&AtomicU64> {
        let (mut link, mut hash) = (&self.root, key.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        loop {
            let new = || arena::private::<Entry>().inspect(|entry| entry.key.store(key, Relaxed));
            let entry = arena::follow_or(link, new)?;
            if entry.key.load(Relaxed) == key {
                return Some(&entry.word);
            }
            link = &entry.below[(hash >> 62) as usize];
            hash <<= 2;
        }
    }
}
