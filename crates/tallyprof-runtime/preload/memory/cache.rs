//! A thread's cache of pages, through which probes and hooks count without calling the runtime.

use core::ffi::c_int;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU64};

use super::state::IS_ACTIVE;
use crate::access_layout::{PAGE_BYTES, ShadowSet};
use crate::arch::{self, Syscall};
use crate::hook_interface::{CACHE_PAGES, TAG_BIAS};
use crate::kernel::{self, Pages, call};
use crate::libc::Next;
use crate::link::address_of;
use crate::probe_state::{EMPTY, Empty};

pub struct PageCache([AtomicU64; CACHE_PAGES]);

static IS_EMPTY_MAPPED: AtomicBool = AtomicBool::new(true);

#[cfg_attr(not(test), unsafe(no_mangle))]
unsafe extern "C" fn mlockall(flags: usize) -> c_int {
    static LOCK_ALL: Next = Next::new(c"mlockall");
    // SAFETY: it takes no pointer.
    unsafe { LOCK_ALL.call([prepare_to_lock(flags)]) as c_int }
}

/// Returns the flags for `mlockall`. That fails unless all the mappings of the process fit its limit, and [`EMPTY`]
/// alone is larger than most limits.
pub fn prepare_to_lock(flags: usize) -> usize {
    const MCL_ONFAULT: usize = 4;
    if arch::COUNTS_BLOCKS && !IS_ACTIVE.load(SeqCst) && IS_EMPTY_MAPPED.swap(false, SeqCst) {
        // SAFETY: only hooks read it, and none is linked unless it is there.
        drop(unsafe { Pages::from_raw(empty() as *mut u8, size_of::<Empty>()) });
    }
    // The views of the counters of basic blocks, and of tiles, are far larger than any memory.
    let is_sparse = crate::gs_base::counts_blocks() || IS_ACTIVE.load(SeqCst);
    flags | if is_sparse { MCL_ONFAULT } else { 0 }
}

/// Returns whether [`EMPTY`] is there.
pub fn restore_empty() -> bool {
    let is_in_place = |pages: &mut Pages| pages.bytes().as_ptr() as u64 == empty();
    if !IS_EMPTY_MAPPED.load(SeqCst)
        && let Some(pages) = Pages::preferably_at(empty() as usize, size_of::<Empty>()).take_if(is_in_place)
    {
        pages.into_raw();
        IS_EMPTY_MAPPED.store(true, SeqCst);
    }
    IS_EMPTY_MAPPED.load(SeqCst)
}

fn empty() -> u64 {
    address_of(&EMPTY)
}

impl PageCache {
    pub fn new() -> Option<&'static PageCache> {
        let (start, bytes) = Pages::sparse(size_of::<PageCache>())?.into_raw();
        // SAFETY: the pages are ours, and never unmapped. Emptied, they keep a forked child out of its parent's counts.
        unsafe {
            let _ = call(Syscall::Madvise, [start as usize, bytes, kernel::MADV_WIPEONFORK]);
            start.cast::<PageCache>().as_ref()
        }
    }

    /// The word for a set's page, and what it holds if it leads there.
    #[inline]
    fn entry(&self, set: &'static ShadowSet) -> (&AtomicU64, u64) {
        let word = &self.0[(set.tag.load(Relaxed) / PAGE_BYTES) as usize % CACHE_PAGES];
        (word, address_of(set).wrapping_sub(word.as_ptr() as u64))
    }

    #[inline]
    pub fn get(&self, number: u64) -> Option<&'static ShadowSet> {
        let tag = number * PAGE_BYTES + TAG_BIAS;
        let word = &self.0[(tag / PAGE_BYTES) as usize % CACHE_PAGES];
        let distance = Some(word.load(Relaxed)).filter(|&distance| distance != 0)?;
        // SAFETY: only `enter` writes anything but 0 there.
        let set = unsafe { &*((word.as_ptr() as u64).wrapping_add(distance) as *const ShadowSet) };
        (set.tag.load(Relaxed) == tag).then_some(set)
    }

    #[inline]
    pub fn holds(&self, set: &'static ShadowSet) -> bool {
        let (word, distance) = self.entry(set);
        word.load(Relaxed) == distance
    }

    /// Only the cache's thread may do this.
    pub fn enter(&self, set: &'static ShadowSet) {
        let (word, distance) = self.entry(set);
        word.store(distance, Relaxed);
    }

    pub fn remove(&self, set: &'static ShadowSet) {
        self.entry(set).0.store(0, Relaxed);
    }

    /// Any thread may do this.
    pub fn clear(&self) {
        // SAFETY: the pages read as zeros afterwards.
        if unsafe { call(Syscall::Madvise, [kernel::input(self), size_of_val(self), kernel::MADV_DONTNEED]) }
            .is_err()
        {
            self.0.iter().for_each(|word| word.store(0, Relaxed));
        }
    }
}
