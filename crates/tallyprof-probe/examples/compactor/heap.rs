//! A heap of words, in regions that are filled from their start.
//!
//! An object is a header, then its references, then its data. An address is the index of a word.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

pub const REGIONS: usize = 32;
pub const REGION_WORDS: usize = 1 << 15;
pub const WORD_BYTES: u64 = size_of::<usize>() as u64;
pub const NULL: usize = usize::MAX;

/// Atomics let workers share it without `unsafe`. The crew's barrier and channels give the order.
pub struct Heap {
    words: Vec<AtomicUsize>,
    pub roots: Vec<AtomicUsize>,
    /// Where each region's objects end.
    pub tops: Vec<AtomicUsize>,
    /// The regions before it are taken for full.
    pub next_region: AtomicUsize,
}

/// Of all that can be reached, whatever its addresses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fingerprint {
    hash: u64,
    words: usize,
}

pub fn atomics(values: impl Iterator<Item = usize>) -> Vec<AtomicUsize> {
    values.map(AtomicUsize::new).collect()
}

impl Heap {
    pub fn new(roots: usize) -> Heap {
        Heap {
            words: atomics((0..REGIONS * REGION_WORDS).map(|_| 0)),
            roots: atomics((0..roots).map(|_| NULL)),
            tops: atomics((0..REGIONS).map(|region| region * REGION_WORDS)),
            next_region: AtomicUsize::new(0),
        }
    }

    pub fn get(&self, address: usize) -> usize {
        self.words[address].load(Relaxed)
    }

    pub fn set(&self, address: usize, word: usize) {
        self.words[address].store(word, Relaxed);
    }

    pub fn root(&self, index: usize) -> usize {
        self.roots[index].load(Relaxed)
    }

    pub fn set_root(&self, index: usize, object: usize) {
        self.roots[index].store(object, Relaxed);
    }

    pub fn extent(&self, object: usize) -> Range<usize> {
        object..object + (self.get(object) & 0xffff)
    }

    pub fn references(&self, object: usize) -> Range<usize> {
        object + 1..object + 1 + (self.get(object) >> 16 & 0xff)
    }

    pub fn used(&self, region: usize) -> Range<usize> {
        region * REGION_WORDS..self.tops[region].load(Relaxed)
    }

    pub fn used_words(&self) -> usize {
        (0..REGIONS).map(|region| self.used(region).len()).sum()
    }

    /// Each object's end is read before it is handed over, so it may then be moved.
    pub fn objects(&self, region: usize) -> impl Iterator<Item = Range<usize>> {
        let used = self.used(region);
        let at = move |object| (object < used.end).then(|| self.extent(object));
        let mut next = used.start;
        std::iter::from_fn(move || at(next).inspect(|extent| next = extent.end))
    }

    pub fn allocate(&self, references: usize, data: usize, seed: u64) -> Option<usize> {
        let words = 1 + references + data;
        let region = (self.next_region.load(Relaxed)..REGIONS)
            .find(|&region| self.used(region).len() + words <= REGION_WORDS)?;
        self.next_region.store(region, Relaxed);
        let object = self.tops[region].fetch_add(words, Relaxed);
        self.set(object, words | references << 16);
        self.references(object).for_each(|field| self.set(field, NULL));
        (0..data).for_each(|index| self.set(object + 1 + references + index, seed as usize + index));
        Some(object)
    }

    /// Numbers the objects as it reaches them, and hashes their data and the numbers that they refer to.
    pub fn fingerprint(&self) -> Fingerprint {
        let (mut hasher, mut numbers, mut words) = (DefaultHasher::new(), HashMap::from([(NULL, 0)]), 0);
        let mut pending: Vec<_> = self.roots.iter().map(|root| root.load(Relaxed)).collect();
        while let Some(object) = pending.pop() {
            let fresh = numbers.len();
            numbers.entry(object).or_insert(fresh).hash(&mut hasher);
            if numbers.len() > fresh {
                let (extent, references) = (self.extent(object), self.references(object));
                words += extent.len();
                (references.end..extent.end)
                    .chain([object])
                    .for_each(|word| self.get(word).hash(&mut hasher));
                pending.extend(references.map(|field| self.get(field)));
            }
        }
        Fingerprint { hash: hasher.finish(), words }
    }

    pub fn check_compacted(&self, before: Fingerprint) -> Result<(), &'static str> {
        match self.fingerprint() {
            after if after != before => Err("the objects that can be reached have changed"),
            after if after.words != self.used_words() => Err("there is garbage between the objects"),
            _ => Ok(()),
        }
    }
}
