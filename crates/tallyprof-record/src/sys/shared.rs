//! The recorder's view of the memory that it shares with the runtime.
//!
//! The program can write anything there at any time, so every offset is checked, and only atomics
//! are ever borrowed.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicU64};

use memmap2::{MmapOptions, MmapRaw};

use crate::layout::{self, Header};
use crate::ledger;

/// # Safety
/// The type must consist of atomics alone.
pub unsafe trait Atomics {}

macro_rules! only_atomics {
    ($($type:ty),*) => {$(
        // SAFETY: see the definitions in `layout` and `ledger`.
        unsafe impl Atomics for $type {}
    )*};
}

only_atomics!(
    AtomicU64,
    Header,
    layout::Message,
    layout::PlanRequest,
    layout::Segment,
    layout::Thread,
    layout::ArcSlot,
    layout::Sample
);
only_atomics!(ledger::Ledger, ledger::Chunk, ledger::Page, ledger::Sheet, ledger::Plane);
only_atomics!(ledger::Allocations, ledger::Watch, ledger::Party);

pub struct SharedMemory {
    file: File,
    file_bytes: u64,
    view: MmapRaw,
}

impl SharedMemory {
    /// The file must be sealed against shrinking, and hold at least the first view.
    pub fn new(file: File) -> io::Result<SharedMemory> {
        let view = MmapOptions::new().len(layout::FIRST_VIEW_BYTES as usize).map_raw(&file)?;
        Ok(SharedMemory { file_bytes: file.metadata()?.len(), file, view })
    }

    pub fn another_view(&self) -> io::Result<SharedMemory> {
        SharedMemory::new(self.file.try_clone()?)
    }

    /// Stores `bytes` for good. Returns their offset, or `None` if there is no room.
    pub fn append(&self, bytes: &[u8]) -> Option<u64> {
        let size = (bytes.len() as u64).next_multiple_of(layout::SMALLEST_BLOCK);
        let grow = |top: u64| top.checked_add(size).filter(|&end| end <= self.file_bytes);
        let offset = self.header().top.fetch_update(Relaxed, Relaxed, grow).ok()?;
        self.file.write_all_at(bytes, offset).ok().map(|()| offset)
    }

    /// Gives a block back to the runtime.
    pub fn free(&self, offset: u64, bytes: u64) {
        if let Some(link) = self.get::<AtomicU64>(offset) {
            self.header().free_block(layout::size_class(bytes), offset, link);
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

    pub fn mapped_bytes(&self) -> u64 {
        self.view.len() as u64
    }

    pub fn get<T: Atomics>(&self, offset: u64) -> Option<&T> {
        self.slice(offset, 1)?.first()
    }

    pub fn slice<T: Atomics>(&self, offset: u64, count: u64) -> Option<&[T]> {
        let end = offset.checked_add(count.checked_mul(size_of::<T>() as u64)?)?;
        if end > self.mapped_bytes() || !offset.is_multiple_of(align_of::<T>() as u64) {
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

/// Wakes every thread, of any process, that waits for `word` to change.
pub fn wake_all(word: &AtomicU32) {
    // SAFETY: the word outlives the call, which does not write to it.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE, i32::MAX) };
}
