//! Reads one process's table. The program may have written anything there, so every link is checked.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use tallyprof_runtime::link::{Link, ListNode};

use crate::access_layout::{
    AccessClass, AccessTable, BEING_READ, CHUNK_BYTES, Chunk, LINE_BYTES, ShadowPage,
};
use crate::layout::Message;
use crate::sys::shared::{self, Atomics, SharedMemory};

pub struct AccessReader<'a> {
    memory: &'a SharedMemory,
    pub table: &'a AccessTable,
    /// The offset of each, by its address in the process.
    chunks: BTreeMap<u64, u64>,
    /// No two links lead to one node, so they cannot lead to more than this. It ends any loop.
    bytes_left: Cell<u64>,
    /// A greater count is a stray write.
    most: u64,
    is_damaged: Cell<bool>,
}

pub fn table_in(memory: &SharedMemory, message: u64) -> Option<&AccessTable> {
    memory.get(message + size_of::<Message>() as u64)
}

impl<'a> AccessReader<'a> {
    /// `message` is the offset of the message that holds the table.
    pub fn open(memory: &'a SharedMemory, message: u64) -> Option<AccessReader<'a>> {
        let table = table_in(memory, message)?;
        let (mut chunks, mut seen, mut offset) =
            (BTreeMap::new(), FxHashSet::default(), table.chunks.load(Acquire));
        while offset != 0 {
            let is_block = memory.is_block(offset, CHUNK_BYTES);
            let chunk = memory.get::<Chunk>(offset).filter(|_| is_block && seen.insert(offset))?;
            chunks.insert(chunk.address.load(Relaxed), offset);
            offset = chunk.next.load(Relaxed);
        }
        let bytes_left = Cell::new(chunks.len() as u64 * CHUNK_BYTES);
        let most = memory.most_by_all_threads();
        Some(AccessReader { memory, table, chunks, bytes_left, most, is_damaged: Cell::new(false) })
    }

    pub fn chunks(&self) -> impl ExactSizeIterator<Item = u64> {
        self.chunks.values().copied()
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
            self.bytes_left.set(self.bytes_left.get().checked_sub(bytes.next_multiple_of(LINE_BYTES))?);
            let (start, offset) = self.chunks.range(..=address).next_back()?;
            let within = Some(address - start)
                .filter(|&it| it <= CHUNK_BYTES - bytes && it.is_multiple_of(LINE_BYTES))?;
            self.memory.get(offset + within)
        };
        let found = find();
        self.check(found.is_some());
        found
    }

    pub fn list<T: Atomics + ListNode>(&self, head: &Link<T>) -> impl Iterator<Item = &'a T> {
        std::iter::successors(self.follow(head), move |node| self.follow(node.next()))
    }

    /// Visits the offset and the count of each cell that is not empty, in order.
    #[inline]
    pub fn cells(&self, lowest: &Link<ShadowPage>, class: AccessClass, mut visit: impl FnMut(u64, u64)) {
        let bits = class.digit_bits();
        let shadows = self.list(lowest).take(u64::BITS.div_ceil(bits) as usize);
        let shadows: Vec<_> = shadows.collect();
        let mut words = vec![0; shadows.len()];
        for index in 0..shadows.first().map_or(0, |shadow| shadow.cells.len()) {
            // Highest first, so that a carry in between is missed for now, and never counted twice.
            for (word, shadow) in words.iter_mut().zip(&shadows).rev() {
                *word = shadow.cells[index].load(Acquire);
            }
            let mut occupied = words.iter().fold(0, |all, word| all | word);
            while occupied != 0 {
                let (shift, mask) = (occupied.trailing_zeros() & !bits, u64::MAX >> (63 - bits));
                let digits = words.iter().rev().map(|word| (word >> shift) & mask);
                let count =
                    digits.fold(0u64, |count, digit| count.saturating_mul(1 << bits).saturating_add(digit));
                if class.counts_bytes() || self.is_possible(count) {
                    visit(8 * index as u64 + u64::from(shift / 8), count);
                }
                occupied &= !(mask << shift);
            }
        }
    }
}

/// A move takes microseconds, unless its thread was stopped or killed in the middle.
const TIMEOUT: Duration = Duration::from_secs(2);

/// Keeps a running process from moving its counts while they are read. It goes on counting.
/// Returns whether all moves are over.
pub fn hold(table: &AccessTable, failed_last_time: bool) -> bool {
    table.movers.fetch_or(BEING_READ, SeqCst);
    let (began, timeout) = (Instant::now(), if failed_last_time { TIMEOUT / 1000 } else { TIMEOUT });
    while table.movers.load(SeqCst) != BEING_READ {
        if began.elapsed() > timeout {
            return false;
        }
        std::thread::sleep(Duration::from_micros(100));
    }
    true
}

/// Returns whether the process has waited all along.
pub fn release(table: &AccessTable) -> bool {
    let has_waited = table.movers.fetch_and(!BEING_READ, SeqCst) & BEING_READ != 0;
    shared::wake_all(&table.movers);
    has_waited
}
