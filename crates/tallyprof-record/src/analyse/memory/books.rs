//! Reads one process's ledger. The program may have written anything there, so every link is checked.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use rustc_hash::FxHashSet;

use crate::layout::{self, Message};
use crate::ledger::{CHUNK_BYTES, Chunk, LINE_BYTES, Ledger, Plane, Tally};
use crate::sys::shared::{Atomics, SharedMemory};

pub struct Books<'a> {
    memory: &'a SharedMemory,
    pub ledger: &'a Ledger,
    /// The offset of each, by its address in the process.
    chunks: BTreeMap<u64, u64>,
    /// No two links lead to one piece, so there cannot be more of them than this. It ends any loop.
    links_left: Cell<u64>,
    is_damaged: Cell<bool>,
}

impl<'a> Books<'a> {
    /// `message` is the offset of the message that holds the ledger.
    pub fn open(memory: &'a SharedMemory, message: u64) -> Option<Books<'a>> {
        let ledger = memory.get::<Ledger>(message + size_of::<Message>() as u64)?;
        let (mut chunks, mut seen, mut offset) =
            (BTreeMap::new(), FxHashSet::default(), ledger.chunks.load(Acquire));
        while offset != 0 {
            let is_block = offset >= layout::HEADER_BYTES && offset.is_multiple_of(layout::SMALLEST_BLOCK);
            let chunk = memory.get::<Chunk>(offset).filter(|_| is_block && seen.insert(offset))?;
            chunks.insert(chunk.address.load(Relaxed), offset);
            offset = chunk.next.load(Relaxed);
        }
        let links_left = Cell::new(chunks.len() as u64 * (CHUNK_BYTES / LINE_BYTES));
        Some(Books { memory, ledger, chunks, links_left, is_damaged: Cell::new(false) })
    }

    pub fn chunks(&self) -> impl ExactSizeIterator<Item = u64> {
        self.chunks.values().copied()
    }

    pub fn is_damaged(&self) -> bool {
        self.is_damaged.get()
    }

    pub fn slice<T: Atomics>(&self, link: &AtomicU64, count: u64) -> Option<&'a [T]> {
        let address = Some(link.load(Acquire)).filter(|&address| address != 0)?;
        let find = || {
            self.links_left.set(self.links_left.get().checked_sub(1)?);
            let (start, offset) = self.chunks.range(..=address).next_back()?;
            let within =
                Some(address - start).filter(|&it| it <= CHUNK_BYTES - count * size_of::<T>() as u64)?;
            self.memory.slice(offset + within, count)
        };
        let found = find();
        self.is_damaged.set(self.is_damaged.get() || found.is_none());
        found
    }

    pub fn follow<T: Atomics>(&self, link: &AtomicU64) -> Option<&'a T> {
        self.slice(link, 1)?.first()
    }

    pub fn list<T: Atomics + 'a>(
        &self,
        head: &AtomicU64,
        next: fn(&T) -> &AtomicU64,
    ) -> impl Iterator<Item = &'a T> {
        std::iter::successors(self.follow(head), move |&piece| self.follow(next(piece)))
    }

    /// Visits the offset and the count of each cell that is not empty, in order.
    #[inline]
    pub fn cells(&self, lowest: &AtomicU64, tally: Tally, mut visit: impl FnMut(u64, u64)) {
        let bits = tally.digit_bits();
        let planes = self.list(lowest, |plane: &Plane| &plane.higher).take(u64::BITS.div_ceil(bits) as usize);
        let planes: Vec<_> = planes.collect();
        let mut words = vec![0; planes.len()];
        for index in 0..planes.first().map_or(0, |plane| plane.cells.len()) {
            words.iter_mut().zip(&planes).for_each(|(word, plane)| *word = plane.cells[index].load(Relaxed));
            let mut occupied = words.iter().fold(0, |all, word| all | word);
            while occupied != 0 {
                let (shift, mask) = (occupied.trailing_zeros() & !bits, u64::MAX >> (63 - bits));
                let digits = words.iter().rev().map(|word| (word >> shift) & mask);
                let count =
                    digits.fold(0u64, |count, digit| count.saturating_mul(1 << bits).saturating_add(digit));
                visit(8 * index as u64 + u64::from(shift / 8), count);
                occupied &= !(mask << shift);
            }
        }
    }
}
