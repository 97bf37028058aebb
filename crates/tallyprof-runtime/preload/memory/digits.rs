//! Counts of any size, in bytes that carry into further bytes only where they have to.

use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;

use super::shards::ProcessCounts;
use crate::access_layout::{DIGITS, Digits};
use crate::arch;

impl Digits {
    #[inline]
    pub fn cell(&self, index: usize) -> &AtomicU8 {
        // SAFETY: it is one of the bytes of the cells.
        unsafe { &*self.cells.as_ptr().cast::<AtomicU8>().add(index % DIGITS) }
    }

    #[inline]
    pub fn add(mut self: &Digits, counts: &ProcessCounts, index: usize, mut amount: u64) -> Option<()> {
        loop {
            amount = (amount >> 8) + u64::from(arch::add_to_byte(self.cell(index), amount as u8));
            if amount == 0 {
                return Some(());
            }
            self = self.higher.get_or_init(|| counts.allocate())?;
        }
    }

    fn upwards(&self) -> impl Iterator<Item = &Digits> {
        core::iter::successors(Some(self), |digits| digits.higher.get())
    }

    pub fn total(&self, index: usize) -> u64 {
        let digits = self.upwards().map(|digits| u64::from(digits.cell(index).load(Relaxed)));
        digits.zip(0..8).map(|(digit, level)| digit << (8 * level)).sum()
    }

    pub fn clear(&self, index: usize) {
        self.upwards().for_each(|digits| digits.cell(index).store(0, Relaxed));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{cases, session};

    proptest! {
        #![proptest_config(cases(200))]

        #[test]
        fn a_cell_carries_into_further_digits_and_never_into_its_neighbour(
            amounts in prop::collection::vec((0..8usize, any::<u64>(), 8..64u32), 0..60),
        ) {
            let (counts, mut expected) = (ProcessCounts::open(session()).unwrap(), [0; 8]);
            let digits = counts.allocate::<Digits>().unwrap();
            for (cell, bits, shift) in amounts {
                digits.add(counts, cell, bits >> shift).unwrap();
                expected[cell] += bits >> shift;
            }
            prop_assert_eq!(core::array::from_fn(|cell| digits.total(cell)), expected);
        }
    }
}
