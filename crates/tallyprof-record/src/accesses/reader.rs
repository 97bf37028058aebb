//! Reads one process's table. The program may have written anything there, so every link is checked.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use rustc_hash::FxHashSet;
use tallyprof_runtime::hook_interface::PLANE_BYTES;
use tallyprof_runtime::link::{Link, ListNode};

use crate::access_layout::{
    AccessClass, AccessTable, CHUNK_BYTES, Chunk, DIGITS, Digits, LINE_BYTES, PLANE_BLOCK_BYTES, Tile,
};
use crate::layout::Message;
use crate::sys::shared::{Atomics, SharedMemory};

pub struct AccessReader<'a> {
    memory: &'a SharedMemory,
    pub table: &'a AccessTable,
    /// The offset of each, by its address in the process.
    chunks: RefCell<BTreeMap<u64, u64>>,
    /// The offset of the latest of those.
    newest_chunk: Cell<u64>,
    /// No two links lead to one node, so they cannot lead to more than this. It ends any loop.
    bytes_left: Cell<u64>,
    /// A greater count is a stray write.
    most: u64,
    is_damaged: Cell<bool>,
    /// The offsets of the blocks that hold tiles.
    pub plane_blocks: Vec<u64>,
    /// The numbers of their pages that were written. Reading another would make the kernel find memory for it.
    planes: FxHashSet<u64>,
}

impl<'a> AccessReader<'a> {
    /// `message` is the offset of the message that holds the table.
    pub fn open(memory: &'a SharedMemory, message: u64) -> Option<AccessReader<'a>> {
        let table: &AccessTable = memory.get(message + size_of::<Message>() as u64)?;
        let (chunks, newest_chunk, bytes_left, is_damaged, plane_blocks, planes) = Default::default();
        let most = memory.most_by_all_threads();
        let mut reader = AccessReader {
            memory,
            table,
            chunks,
            newest_chunk,
            bytes_left,
            most,
            is_damaged,
            plane_blocks,
            planes,
        };
        reader.list_new_chunks()?;
        for block in Vec::from_iter(reader.list(&table.plane_blocks)) {
            let (offset, used) =
                (block.offset.load(Relaxed), block.used.load(Relaxed).min(PLANE_BLOCK_BYTES));
            if reader.check(memory.is_block(offset, PLANE_BLOCK_BYTES) && offset.is_multiple_of(PLANE_BYTES))
            {
                reader.plane_blocks.push(offset);
                let written = memory.extents(offset..offset + used);
                reader
                    .planes
                    .extend(written.flat_map(|it| it.start / PLANE_BYTES..it.end.div_ceil(PLANE_BYTES)));
            }
        }
        Some(reader)
    }

    /// A running process adds some while it is read.
    fn list_new_chunks(&self) -> Option<()> {
        let (newest, mut seen) = (self.table.chunks.load(Acquire), FxHashSet::default());
        let (mut offset, known) = (newest, self.newest_chunk.replace(newest));
        while offset != known {
            let is_block = self.memory.is_block(offset, CHUNK_BYTES);
            let chunk = self.memory.get::<Chunk>(offset).filter(|_| is_block && seen.insert(offset))?;
            if self.chunks.borrow_mut().insert(chunk.address.load(Relaxed), offset).is_none() {
                self.bytes_left.set(self.bytes_left.get() + CHUNK_BYTES);
            }
            offset = chunk.next.load(Relaxed);
        }
        Some(())
    }

    pub fn chunks(&self) -> Vec<u64> {
        self.chunks.borrow().values().copied().collect()
    }

    /// The memory that the table takes.
    pub fn bytes(&self) -> u64 {
        self.chunks.borrow().len() as u64 * CHUNK_BYTES + self.planes.len() as u64 * PLANE_BYTES
    }

    pub fn is_damaged(&self) -> bool {
        self.is_damaged.get()
    }

    /// Notes damage unless the condition holds, and returns it.
    #[inline]
    pub fn check(&self, condition: bool) -> bool {
        self.is_damaged.set(self.is_damaged.get() || !condition);
        condition
    }

    pub fn is_possible(&self, count: u64) -> bool {
        self.check(count <= self.most)
    }

    /// Tells a node from all others, at every reading.
    pub fn key_of<T>(&self, node: &T) -> usize {
        self.memory.offset_of(node)
    }

    pub fn follow<T: Atomics>(&self, link: &Link<T>) -> Option<&'a T> {
        let address = Some(link.address()).filter(|&address| address != 0)?;
        let find = || {
            let bytes = size_of::<T>() as u64;
            let (&start, &offset) = self.chunks.borrow().range(..=address).next_back()?;
            let within = Some(address - start)
                .filter(|&it| it <= CHUNK_BYTES - bytes && it.is_multiple_of(LINE_BYTES))?;
            self.bytes_left.set(self.bytes_left.get().checked_sub(bytes.next_multiple_of(LINE_BYTES))?);
            self.memory.get(offset + within)
        };
        let found = find().or_else(|| self.list_new_chunks().and_then(|()| find()));
        self.check(found.is_some());
        found
    }

    pub fn list<T: Atomics + ListNode>(&self, head: &Link<T>) -> impl Iterator<Item = &'a T> {
        std::iter::successors(self.follow(head), move |node| self.follow(node.next()))
    }

    /// Visits the offset and the count of each cell that is not empty, in order.
    #[inline]
    pub fn cells(&self, tile: &Tile, class: AccessClass, mut visit: impl FnMut(u64, u64)) {
        let start = tile.place.load(Relaxed).wrapping_add(class.0 as u64 * PLANE_BYTES);
        let bytes = u64::from(tile.bytes.load(Relaxed)).min(PLANE_BYTES - start % PLANE_BYTES);
        let words = self
            .planes
            .contains(&(start / PLANE_BYTES))
            .then(|| self.memory.slice::<AtomicU64>(start, bytes / 8));
        for (word, first) in words.flatten().into_iter().flatten().zip((0..).step_by(8)) {
            let mut word = word.load(Relaxed);
            while word != 0 {
                let shift = word.trailing_zeros() & !7;
                visit(first + u64::from(shift / 8), word >> shift & 0xff);
                word &= !(0xff << shift);
            }
        }
    }

    pub fn numbers(&self, lowest: &Digits) -> [u64; DIGITS] {
        let mut numbers = [0u64; DIGITS];
        // Highest first, so that a carry in between is missed for now, and never counted twice.
        for digits in
            Vec::from_iter(std::iter::successors(Some(lowest), |it| self.follow(&it.higher)).take(8))
                .iter()
                .rev()
        {
            let cells = digits.cells.iter().flat_map(|word| word.load(Acquire).to_le_bytes());
            numbers
                .iter_mut()
                .zip(cells)
                .for_each(|(number, digit)| *number = *number << 8 | u64::from(digit));
        }
        numbers
    }
}
