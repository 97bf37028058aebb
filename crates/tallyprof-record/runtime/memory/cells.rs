//! Adding to, reading and taking the counts in a sheet.

use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use super::arena;
use super::books::Books;
use crate::ledger::{PAGE_BYTES, Plane, Sheet, Tally};

/// A plane, with the size of its cells.
#[derive(Clone, Copy)]
pub struct Cells {
    plane: &'static Plane,
    pub tally: Tally,
}

/// Does an atomic operation on the cell at an offset, whatever its size.
macro_rules! on_cell {
    ($cells:expr, $offset:expr, $operation:ident($operand:expr)) => {{
        let cell = $cells.address() + $offset % PAGE_BYTES;
        // SAFETY: the cell is inside the plane, and its offset is a multiple of its size.
        unsafe {
            match $cells.tally.cell_bytes() {
                1 => AtomicU8::from_ptr(cell as _).$operation($operand as _, Relaxed).into(),
                2 => AtomicU16::from_ptr(cell as _).$operation($operand as _, Relaxed).into(),
                4 => AtomicU32::from_ptr(cell as _).$operation($operand as _, Relaxed).into(),
                _ => AtomicU64::from_ptr(cell as _).$operation($operand as _, Relaxed),
            }
        }
    }};
}

impl Cells {
    #[inline]
    pub fn of(books: &Books, sheet: &Sheet, tally: Tally) -> Option<Cells> {
        Some(Cells { plane: arena::follow_or(sheet.planes.get(tally.0)?, || books.piece())?, tally })
    }

    /// Those that a sheet has so far.
    pub fn all(sheet: &Sheet) -> impl Iterator<Item = Cells> {
        let planes = sheet.planes.iter().enumerate();
        planes.filter_map(|(tally, link)| Some(Cells { plane: arena::follow(link)?, tally: Tally(tally) }))
    }

    pub fn address(self) -> u64 {
        arena::address_of(self.plane)
    }

    fn top_bit(self) -> u64 {
        1 << (8 * self.tally.cell_bytes() - 1)
    }

    /// The word that takes over from the cell at `offset`, among those at `carried`.
    fn carried(self, carried: u64, offset: u64) -> Option<&'static AtomicU64> {
        let index = (offset % PAGE_BYTES) >> self.tally.cell_bytes().trailing_zeros();
        (carried != 0).then(|| arena::at(carried + 8 * index))?
    }

    fn make_carried(self, books: &Books, offset: u64) -> Option<&'static AtomicU64> {
        let make = || arena::at::<AtomicU64>(books.bytes(8 * PAGE_BYTES / self.tally.cell_bytes())?);
        self.carried(arena::address_of(arena::follow_or(&self.plane.carried, make)?), offset)
    }

    #[inline]
    pub fn add(self, books: &Books, offset: u64, amount: u64) -> Option<()> {
        if amount >= self.top_bit() / 2 {
            self.make_carried(books, offset)?.fetch_add(amount, Relaxed);
            return Some(());
        }
        let before: u64 = on_cell!(self, offset, fetch_add(amount));
        if before + amount >= self.top_bit() { self.carry(books, offset) } else { Some(()) }
    }

    /// Moves the cell's top bit on, unless a signal handler has done so.
    pub fn carry(self, books: &Books, offset: u64) -> Option<()> {
        let carried = self.make_carried(books, offset);
        let before: u64 = on_cell!(self, offset, fetch_and(!self.top_bit()));
        carried?.fetch_add(before & self.top_bit(), Relaxed);
        Some(())
    }

    /// Visits the offset and the count of each cell in `offsets`, which are whole words, and with
    /// `takes` leaves them empty. Nobody may be counting there.
    #[inline]
    pub fn visit(self, offsets: Range<u64>, takes: bool, mut visit: impl FnMut(u64, u64)) {
        let (carried, bytes) = (self.plane.carried.load(Relaxed), self.tally.cell_bytes());
        let read = |word: &AtomicU64| {
            let value = word.load(Relaxed);
            if takes && value != 0 {
                word.store(0, Relaxed);
            }
            value
        };
        let words =
            self.plane.cells.get(offsets.start as usize / 8..offsets.end as usize / 8).unwrap_or_default();
        for (word, first) in words.iter().zip(offsets.step_by(8)) {
            let (mut rest, mut offset) = (read(word), first);
            while offset < first + 8 && (rest | carried) != 0 {
                let count =
                    (rest & (u64::MAX >> (64 - 8 * bytes))) + self.carried(carried, offset).map_or(0, read);
                if count != 0 {
                    visit(offset, count);
                }
                (rest, offset) = (rest.unbounded_shr(8 * bytes as u32), offset + bytes);
            }
        }
    }
}
