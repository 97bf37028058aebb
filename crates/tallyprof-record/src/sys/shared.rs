//! The recorder's view of the memory that it shares with the runtime.
//!
//! The program can write anything there at any time, so every offset is checked, and only atomics
//! are ever borrowed.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::{Duration, Instant};

use memmap2::{MmapOptions, MmapRaw};
use nix::errno::Errno;
use nix::fcntl::{FallocateFlags, fallocate};
use nix::unistd::{Whence, lseek};

use tallyprof_runtime::heap_layout::{Heap, HeapShard, MappingChange, Node, Record};

use crate::access_layout::{
    AccessTable, Accessor, Allocations, AllocatorAccesses, Chunk, Digits, PlaneBlock, ShadowSet, Tile,
    TrackedPage,
};
use crate::layout::{self, ArcSlot, Header, Message, Query, Sample, Segment, Thread};
use crate::plan_layout::Counters;
use crate::sharing_layout::{LineUser, Watch};

/// # Safety
/// The type must consist of atomics alone.
pub unsafe trait Atomics {}

macro_rules! only_atomics {
    ($($type:ty),*) => {$(
        // SAFETY: see the definitions in the runtime's layouts.
        unsafe impl Atomics for $type {}
    )*};
}

only_atomics!(AtomicU64, Header, Message, Query, Segment, Thread, ArcSlot, Sample, Counters);
only_atomics!(AccessTable, Chunk, TrackedPage, ShadowSet, PlaneBlock, Tile, Digits);
only_atomics!(Accessor, AllocatorAccesses, Allocations, Watch, LineUser);
only_atomics!(Heap, HeapShard, Node, Record, MappingChange);

/// The unit in which stretches that were never written are skipped. No page is larger.
const PIECE_BYTES: u64 = if cfg!(target_arch = "aarch64") { 64 << 10 } else { 32 << 10 };
/// No thread calls a function or touches a cell this often in a nanosecond.
const EVENTS_PER_NS: u64 = 8;
const MOST_CPUS: u64 = 4096;

pub struct SharedMemory {
    file: File,
    file_bytes: u64,
    view: MmapRaw,
    created: Instant,
}

impl SharedMemory {
    /// The file must be sealed against shrinking, and hold at least the first view.
    pub fn new(file: File) -> io::Result<SharedMemory> {
        let view = MmapOptions::new().len(layout::FIRST_VIEW_BYTES as usize).map_raw(&file)?;
        Ok(SharedMemory { file_bytes: file.metadata()?.len(), file, view, created: Instant::now() })
    }

    pub fn another_view(&self) -> io::Result<SharedMemory> {
        Ok(SharedMemory { created: self.created, ..SharedMemory::new(self.file.try_clone()?)? })
    }

    pub fn descriptor(&self) -> RawFd {
        self.file.as_raw_fd()
    }

    /// A count of one thread's that is above this is a stray write.
    pub fn most_by_one_thread(&self) -> u64 {
        (self.created.elapsed().as_nanos() as u64).saturating_mul(EVENTS_PER_NS)
    }

    pub fn most_by_all_threads(&self) -> u64 {
        self.most_by_one_thread().saturating_mul(MOST_CPUS)
    }

    /// Whether the runtime can have taken such a block.
    pub fn is_block(&self, offset: u64, bytes: u64) -> bool {
        let top = self.header().top.load(Acquire).min(self.file_bytes);
        offset >= layout::HEADER_BYTES
            && offset.is_multiple_of(layout::SMALLEST_BLOCK)
            && offset.checked_add(bytes).is_some_and(|end| end <= top)
    }

    /// The parts of a block that may be other than zeros. Reading the rest would make the kernel find
    /// memory for it.
    pub fn written_parts(&self, block: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let mut next = block.start;
        std::iter::from_fn(move || {
            if block.end - block.start > PIECE_BYTES && next < block.end {
                next = match lseek(&self.file, next as i64, Whence::SeekData) {
                    Ok(found) => next.max(found as u64 / PIECE_BYTES * PIECE_BYTES),
                    Err(Errno::ENXIO) => return None,
                    Err(_) => next,
                };
            }
            // No part shares a page with the next, or reading it would make that one seem written.
            let part = next..block.end.min((next + 1).next_multiple_of(PIECE_BYTES));
            next = next.max(part.end);
            (!part.is_empty()).then_some(part)
        })
    }

    /// The same to the page, with two system calls for each.
    pub fn extents(&self, Range { mut start, end }: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let seek = move |from: u64, whence| {
            lseek(&self.file, from as i64, whence).map(|found| (found as u64).min(end))
        };
        std::iter::from_fn(move || {
            let first = seek(start, Whence::SeekData)
                .unwrap_or_else(|error| if error == Errno::ENXIO { end } else { start });
            start = seek(first, Whence::SeekHole).unwrap_or(end);
            (first < start).then_some(first..start)
        })
    }

    /// Of something that was borrowed from this view.
    pub fn offset_of<T>(&self, piece: &T) -> usize {
        std::ptr::from_ref(piece).addr() - self.view.as_ptr().addr()
    }

    /// Stores `bytes` for good. Returns their offset, or `None` if there is no room.
    pub fn append(&self, bytes: &[u8]) -> Option<u64> {
        self.reserve(bytes.len() as u64).filter(|&offset| self.file.write_all_at(bytes, offset).is_ok())
    }

    /// The same for so many zeros, which take no memory.
    pub fn reserve(&self, bytes: u64) -> Option<u64> {
        let size = bytes.next_multiple_of(layout::SMALLEST_BLOCK);
        let mut tries = 0..tallyprof_runtime::lock_free::MOST_TRIES;
        let grow = |top: u64| tries.next().and(top.checked_add(size)).filter(|&end| end <= self.file_bytes);
        self.header().top.fetch_update(Relaxed, Relaxed, grow).ok()
    }

    /// Gives a block back to the runtime.
    pub fn free(&self, offset: u64, bytes: u64) {
        if let Some((list, link)) = self.header().free.get(layout::size_class(bytes)).zip(self.get(offset)) {
            list.push(offset, link);
        }
    }

    /// Gives an array of counters or a block of planes back to the runtime, and its memory to the system.
    pub fn free_sparse(&self, list: &layout::BlockList, offset: u64, bytes: u64) {
        let punch = FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
        if let Some(link) =
            fallocate(&self.file, punch, offset as i64, bytes as i64).ok().and(self.get(offset))
        {
            list.push(offset, link);
        }
    }

    pub fn header(&self) -> &Header {
        self.get(0).expect("every view holds the header")
    }

    /// Maps all the blocks taken so far. Those that stay out of reach read as absent.
    pub fn follow_growth(&mut self) {
        let top = self.header().top.load(Acquire).min(self.file_bytes);
        if top > self.view.len() as u64 {
            let bytes = top.next_power_of_two().min(self.file_bytes) as usize;
            if let Ok(view) = MmapOptions::new().len(bytes).map_raw(&self.file) {
                self.view = view;
            }
        }
    }

    pub fn get<T: Atomics>(&self, offset: u64) -> Option<&T> {
        self.slice(offset, 1)?.first()
    }

    pub fn slice<T: Atomics>(&self, offset: u64, count: u64) -> Option<&[T]> {
        let end = offset.checked_add(count.checked_mul(size_of::<T>() as u64)?)?;
        if end > self.view.len() as u64 || !offset.is_multiple_of(align_of::<T>() as u64) {
            return None;
        }
        // SAFETY: in bounds and aligned, and atomics are valid whatever another process writes.
        Some(unsafe {
            std::slice::from_raw_parts(self.view.as_ptr().add(offset as usize).cast(), count as usize)
        })
    }

    pub fn copy(&self, offset: u64, bytes: u64) -> Option<Vec<u8>> {
        let words: &[AtomicU64] = self.slice(offset, bytes.div_ceil(8))?;
        let mut copy =
            words.iter().map(|word| word.load(Relaxed).to_ne_bytes()).collect::<Vec<_>>().into_flattened();
        copy.truncate(bytes as usize);
        Some(copy)
    }
}

pub fn wait_for_change(word: &AtomicU32, seen: u32, at_most: Duration) {
    let timeout = nix::sys::time::TimeSpec::from(at_most);
    // SAFETY: the word and the time outlive the call, which writes to neither.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAIT, seen, timeout.as_ref()) };
}

/// Wakes every thread, of any process, that waits for `word` to change.
pub fn wake_all(word: &AtomicU32) {
    // SAFETY: the word outlives the call, which does not write to it.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE, i32::MAX) };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reading_the_written_parts_of_a_block_leaves_its_holes_alone() {
        let (file, _) = tallyprof_launch::files::memory_file("test").unwrap();
        file.set_len(64 << 20).unwrap();
        [5000, 30 << 20].into_iter().for_each(|at| file.write_all_at(&[7], at).unwrap());
        let mut memory = SharedMemory::new(file).unwrap();
        memory.header().top.store(64 << 20, Relaxed);
        memory.follow_growth();
        let read = |part: Range<u64>| memory.copy(part.start, part.end - part.start).unwrap();
        let bytes = Vec::from_iter(memory.written_parts(4352..60 << 20).flat_map(read));
        assert_eq!(bytes.iter().filter(|&&byte| byte == 7).count(), 2);
        // The kernel may use pages of 2 MiB.
        assert!(bytes.len() <= 4 << 20, "{}", bytes.len());
    }
}
