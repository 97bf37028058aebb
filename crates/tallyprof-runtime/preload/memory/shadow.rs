//! Adding to, reading and moving the counts in a shadow set.

use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU8, AtomicU64};

use super::shards::ProcessCounts;
use crate::access_layout::{AccessClass, PAGE_BYTES, ShadowPage, ShadowSet};
use crate::arch;
use crate::link::address_of;

/// A shadow page, with what it counts.
#[derive(Clone, Copy)]
pub struct Shadow {
    page: &'static ShadowPage,
    pub class: AccessClass,
}

impl Shadow {
    #[inline]
    pub fn of(counts: &ProcessCounts, set: &ShadowSet, class: AccessClass) -> Option<Shadow> {
        Shadow::present(set, class).or_else(|| Shadow::add_shadow(counts, set, class))
    }

    #[cold]
    fn add_shadow(counts: &ProcessCounts, set: &ShadowSet, class: AccessClass) -> Option<Shadow> {
        let page = set.shadows.get(class.0)?.get_or_init(|| counts.allocate())?;
        set.classes.fetch_or(1 << class.0, Release);
        Some(Shadow { page, class })
    }

    #[inline]
    pub fn present(set: &ShadowSet, class: AccessClass) -> Option<Shadow> {
        Some(Shadow { page: set.shadows.get(class.0)?.get()?, class })
    }

    /// Those that a shadow set has so far.
    #[inline]
    pub fn all(set: &ShadowSet) -> impl Iterator<Item = Shadow> {
        let mut classes = set.classes.load(Acquire);
        core::iter::from_fn(move || {
            let class = AccessClass(core::num::NonZero::new(classes)?.trailing_zeros() as usize);
            classes &= classes - 1;
            Shadow::present(set, class)
        })
    }

    pub fn address(self) -> u64 {
        address_of(self.page)
    }

    #[inline]
    pub fn higher(self) -> Option<Shadow> {
        Some(Shadow { page: self.page.next.get()?, ..self })
    }

    #[inline]
    pub fn make_higher(self, counts: &ProcessCounts) -> Option<Shadow> {
        Some(Shadow { page: self.page.next.get_or_init(|| counts.allocate())?, ..self })
    }

    #[inline]
    pub fn add(mut self, counts: &ProcessCounts, offset: u64, mut amount: u64) -> Option<()> {
        let (bytes, bits) = (self.class.cell_bytes(), self.class.digit_bits());
        loop {
            let (cell, digit) = (self.address() + offset % PAGE_BYTES, amount & ((1 << bits) - 1));
            // SAFETY: the cell is inside the shadow page.
            if unsafe { arch::add_to_cell(cell, bytes, digit) } {
                self.carry(counts, offset)?;
            }
            amount >>= bits;
            if amount == 0 {
                return Some(());
            }
            self = self.make_higher(counts)?;
        }
    }

    /// Moves the cell's top bit to the next digit, unless a signal handler has done so.
    pub fn carry(mut self, counts: &ProcessCounts, offset: u64) -> Option<()> {
        let (offset, bytes) = (offset % PAGE_BYTES, self.class.cell_bytes());
        loop {
            // Whatever takes time comes before the moment in which the count is in neither place.
            let higher = self.make_higher(counts);
            // SAFETY: both cells are inside their shadow pages.
            let is_full = unsafe {
                let last_byte = AtomicU8::from_ptr((self.address() + offset + bytes - 1) as *mut u8);
                last_byte.fetch_and(0x7f, Relaxed) > 0x7f
                    && arch::add_to_cell(higher?.address() + offset, bytes, 1)
            };
            if !is_full {
                return Some(());
            }
            self = higher?;
        }
    }

    /// The counts of some whole words, added up.
    pub fn total(self, bytes: Range<u64>) -> u64 {
        let (size, bits) = (self.class.cell_bytes(), self.class.digit_bits());
        let cells = |word: u64| {
            (0..8 / size).map(move |place| (word >> (8 * size * place)) & (u64::MAX >> (63 - bits)))
        };
        let digits = |it: Shadow| {
            it.words(bytes.start, bytes.end - bytes.start).iter().flat_map(|word| cells(word.load(Relaxed)))
        };
        let shadows = core::iter::successors(Some(self), |it| it.higher()).zip(0..);
        shadows.map(|(shadow, level)| digits(shadow).sum::<u64>().unbounded_shl(bits * level)).sum()
    }

    #[inline]
    pub fn words(self, offset: u64, bytes: u64) -> &'static [AtomicU64] {
        let first = (offset % PAGE_BYTES / 8) as usize;
        self.page.cells.get(first..first + bytes as usize / 8).unwrap_or_default()
    }

    #[inline]
    pub fn prefetch(self, offset: u64) {
        arch::prefetch(&self.page.cells[(offset % PAGE_BYTES / 8) as usize]);
    }

    /// Adds words of cells like these, which must be the calling thread's own, from `offset` on.
    #[inline(always)]
    pub fn add_words(self, counts: &ProcessCounts, offset: u64, words: &[AtomicU64]) -> Option<()> {
        let (bytes, mut bits) = (8 * words.len() as u64, 0);
        // No top bit is set, so all the cells of a word can be added at once.
        for (ours, theirs) in self.words(offset, bytes).iter().zip(words) {
            let sum = ours.load(Relaxed).wrapping_add(theirs.load(Relaxed));
            ours.store(sum, Relaxed);
            bits |= sum;
        }
        if bits & self.class.top_bits() == 0 { Some(()) } else { self.carry_all(counts, offset, bytes) }
    }

    #[cold]
    fn carry_all(self, counts: &ProcessCounts, offset: u64, bytes: u64) -> Option<()> {
        for (word, start) in self.words(offset, bytes).iter().zip((offset..).step_by(8)) {
            while let full @ 1.. = word.load(Relaxed) & self.class.top_bits() {
                self.carry(
                    counts,
                    start + u64::from(full.trailing_zeros() + 1) / 8 - self.class.cell_bytes(),
                )?;
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{cases, session};

    fn new_shadow(class: usize) -> (&'static ProcessCounts, Shadow) {
        let counts = ProcessCounts::open(session()).unwrap();
        (counts, Shadow::of(counts, counts.allocate().unwrap(), AccessClass(class)).unwrap())
    }

    proptest! {
        #![proptest_config(cases(200))]

        #[test]
        fn a_cell_carries_into_further_pages_and_never_into_its_neighbour(
            class in 0..AccessClass::COUNT,
            amounts in prop::collection::vec((0..8u64, any::<u64>(), 8..64u32), 0..60),
        ) {
            let ((counts, shadow), mut expected) = (new_shadow(class), [0; 8]);
            let cell_bytes = shadow.class.cell_bytes();
            for (cell, bits, shift) in amounts {
                shadow.add(counts, cell * cell_bytes, bits >> shift).unwrap();
                expected[(cell * cell_bytes / 8) as usize] += bits >> shift;
            }
            prop_assert_eq!(core::array::from_fn(|word| shadow.total(8 * word as u64..8 * word as u64 + 8)), expected);
        }

        #[test]
        fn adding_whole_words_adds_each_cell(
            class in 0..AccessClass::COUNT,
            bits in any::<[u64; 4]>(),
            times in 1..300u64,
        ) {
            let (counts, shadow) = new_shadow(class);
            // The sum of cells of 63 bits would not fit.
            let allowed = if shadow.class.cell_bytes() == 8 { u64::MAX >> 16 } else { !shadow.class.top_bits() };
            let (_, source) = new_shadow(class);
            source.words(0, 32).iter().zip(bits).for_each(|(word, bits)| word.store(bits & allowed, Relaxed));
            (0..times).for_each(|_| shadow.add_words(counts, 64, source.words(0, 32)).unwrap());
            for word in [0, 8, 16, 24] {
                prop_assert_eq!(shadow.total(64 + word..72 + word), times * source.total(word..word + 8));
            }
            prop_assert_eq!(shadow.total(0..PAGE_BYTES), times * source.total(0..32));
        }
    }
}
