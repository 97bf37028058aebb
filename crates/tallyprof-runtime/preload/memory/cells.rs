//! Adding to, reading and moving the counts in a sheet.

use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU8, AtomicU64};

use super::arena;
use super::books::Books;
use crate::arch;
use crate::ledger::{PAGE_BYTES, Plane, Sheet, Tally};

/// A plane, with what it counts.
#[derive(Clone, Copy)]
pub struct Cells {
    plane: &'static Plane,
    pub tally: Tally,
}

impl Cells {
    #[inline]
    pub fn of(books: &Books, sheet: &Sheet, tally: Tally) -> Option<Cells> {
        Cells::present(sheet, tally).or_else(|| Cells::add_plane(books, sheet, tally))
    }

    #[cold]
    fn add_plane(books: &Books, sheet: &Sheet, tally: Tally) -> Option<Cells> {
        let plane = arena::follow_or(sheet.planes.get(tally.0)?, || books.piece())?;
        sheet.tallies.fetch_or(1 << tally.0, Release);
        Some(Cells { plane, tally })
    }

    #[inline]
    pub fn present(sheet: &Sheet, tally: Tally) -> Option<Cells> {
        Some(Cells { plane: arena::follow(sheet.planes.get(tally.0)?)?, tally })
    }

    /// Those that a sheet has so far.
    #[inline]
    pub fn all(sheet: &Sheet) -> impl Iterator<Item = Cells> {
        let mut tallies = sheet.tallies.load(Acquire);
        core::iter::from_fn(move || {
            let tally = Tally(core::num::NonZero::new(tallies)?.trailing_zeros() as usize);
            tallies &= tallies - 1;
            Cells::present(sheet, tally)
        })
    }

    pub fn address(self) -> u64 {
        arena::address_of(self.plane)
    }

    #[inline]
    pub fn higher(self) -> Option<Cells> {
        Some(Cells { plane: arena::follow(&self.plane.higher)?, ..self })
    }

    #[inline]
    pub fn make_higher(self, books: &Books) -> Option<Cells> {
        Some(Cells { plane: arena::follow_or(&self.plane.higher, || books.piece())?, ..self })
    }

    #[inline]
    pub fn add(mut self, books: &Books, offset: u64, mut amount: u64) -> Option<()> {
        let (bytes, bits) = (self.tally.cell_bytes(), self.tally.digit_bits());
        loop {
            let (cell, digit) = (self.address() + offset % PAGE_BYTES, amount & ((1 << bits) - 1));
            // SAFETY: the cell is inside the plane.
            if unsafe { arch::add_to_cell(cell, bytes, digit) } {
                self.carry(books, offset)?;
            }
            amount >>= bits;
            if amount == 0 {
                return Some(());
            }
            self = self.make_higher(books)?;
        }
    }

    /// Moves the cell's top bit to the next digit, unless a signal handler has done so.
    pub fn carry(mut self, books: &Books, offset: u64) -> Option<()> {
        let (offset, bytes) = (offset % PAGE_BYTES, self.tally.cell_bytes());
        loop {
            // Whatever takes time comes before the moment in which the count is in neither place.
            let higher = self.make_higher(books);
            // SAFETY: both cells are inside their planes.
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
        let (size, bits) = (self.tally.cell_bytes(), self.tally.digit_bits());
        let cells = |word: u64| {
            (0..8 / size).map(move |place| (word >> (8 * size * place)) & (u64::MAX >> (63 - bits)))
        };
        let digits = |it: Cells| {
            it.words(bytes.start, bytes.end - bytes.start).iter().flat_map(|word| cells(word.load(Relaxed)))
        };
        let planes = core::iter::successors(Some(self), |it| it.higher()).zip(0..);
        planes.map(|(plane, level)| digits(plane).sum::<u64>().unbounded_shl(bits * level)).sum()
    }

    #[inline]
    pub fn words(self, offset: u64, bytes: u64) -> &'static [AtomicU64] {
        let first = (offset % PAGE_BYTES / 8) as usize;
        self.plane.cells.get(first..first + bytes as usize / 8).unwrap_or_default()
    }

    #[inline]
    pub fn prefetch(self, offset: u64) {
        arch::prefetch(&self.plane.cells[(offset % PAGE_BYTES / 8) as usize]);
    }

    /// Adds words of cells like these, which must be the calling thread's own, from `offset` on.
    #[inline(always)]
    pub fn add_words(self, books: &Books, offset: u64, words: &[AtomicU64]) -> Option<()> {
        let (bytes, mut bits) = (8 * words.len() as u64, 0);
        // No top bit is set, so all the cells of a word can be added at once.
        for (ours, theirs) in self.words(offset, bytes).iter().zip(words) {
            let sum = ours.load(Relaxed).wrapping_add(theirs.load(Relaxed));
            ours.store(sum, Relaxed);
            bits |= sum;
        }
        if bits & self.tally.top_bits() == 0 { Some(()) } else { self.carry_all(books, offset, bytes) }
    }

    #[cold]
    fn carry_all(self, books: &Books, offset: u64, bytes: u64) -> Option<()> {
        for (word, start) in self.words(offset, bytes).iter().zip((offset..).step_by(8)) {
            while let full @ 1.. = word.load(Relaxed) & self.tally.top_bits() {
                self.carry(
                    books,
                    start + u64::from(full.trailing_zeros() + 1) / 8 - self.tally.cell_bytes(),
                )?;
            }
        }
        Some(())
    }
}
