//! A thread's cache of pages, through which hooks count without calling the runtime.

use core::ffi::c_int;
use core::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU64, compiler_fence};

use super::state::IS_ACTIVE;
use crate::access_layout::AccessClass;
use crate::arch::Syscall;
use crate::hook_interface::{
    self, CACHE_PAGES, CELLS, HOLDERS, HookCache, OWN_TAGS, ROW_BYTES, ROWS, SHARED_TAGS,
};
use crate::kernel::{self, Pages, call};
use crate::libc::Next;
use crate::link::address_of;

/// Holds no page. It is only ever read, so it takes no memory.
#[repr(C, align(4096))]
pub struct Empty([AtomicU64; CELLS / 8]);

pub static EMPTY: Empty = Empty([const { AtomicU64::new(0) }; _]);
static IS_EMPTY_MAPPED: AtomicBool = AtomicBool::new(true);

/// This fails unless all the mappings of the process fit its limit, and [`EMPTY`] alone is larger than most limits.
#[cfg_attr(not(test), unsafe(no_mangle))]
unsafe extern "C" fn mlockall(flags: usize) -> c_int {
    const MCL_ONFAULT: usize = 4;
    static LOCK_ALL: Next = Next::new(c"mlockall");
    // SAFETY: only hooks read it, and none is linked unless it is there. The argument is the program's own.
    unsafe {
        if !IS_ACTIVE.load(SeqCst) && IS_EMPTY_MAPPED.swap(false, SeqCst) {
            drop(Pages::from_raw(empty() as *mut u8, size_of::<Empty>()));
        }
        // The views of the counters of basic blocks are far larger than any memory.
        LOCK_ALL.call([flags | if crate::gs_base::counts_blocks() { MCL_ONFAULT } else { 0 }]) as c_int
    }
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

pub fn empty() -> u64 {
    address_of(&EMPTY)
}

impl HookCache {
    pub fn new(number: u64) -> Option<&'static HookCache> {
        let (start, bytes) = Pages::sparse(size_of::<HookCache>())?.into_raw();
        // SAFETY: the pages are ours, and never unmapped. Emptied, they keep a forked child out of its parent's counts.
        let cache = unsafe {
            let _ = call(Syscall::Madvise, [start as usize, bytes, kernel::MADV_WIPEONFORK]);
            &*start.cast::<HookCache>()
        };
        cache.0[hook_interface::OWN_NUMBER / 8].store(number, Relaxed);
        Some(cache)
    }

    fn row(class: AccessClass) -> usize {
        usize::from(class.is_write()) * ROWS / 2 + class.kind()
    }

    fn tags(holders: u64) -> usize {
        if holders == 0 { OWN_TAGS } else { SHARED_TAGS }
    }

    pub fn holds(&self, class: AccessClass, page: u64, holders: u64) -> bool {
        self.word(Self::tags(holders), Self::row(class), page).load(Relaxed) == hook_interface::tag(page)
    }

    fn word(&self, table: usize, row: usize, address: u64) -> &AtomicU64 {
        let column = hook_interface::tag(address) as usize % CACHE_PAGES;
        &self.0[(table + row % ROWS * ROW_BYTES) / 8 + column]
    }

    /// Only the cache's thread may do this, and not from a handler that has interrupted it.
    /// `holders` is 0 for a page that is the thread's alone.
    pub fn enter(&self, class: AccessClass, page: u64, cells: u64, holders: u64) {
        let word = |table| self.word(table, Self::row(class), page);
        // A word is written only if need be, so that tables which are not used take no memory.
        for tag in [word(OWN_TAGS), word(SHARED_TAGS)].into_iter().filter(|tag| tag.load(Relaxed) != 0) {
            tag.store(0, Relaxed);
        }
        compiler_fence(SeqCst);
        word(CELLS).store(cells.wrapping_sub(page), Release);
        if holders != 0 {
            word(HOLDERS).store(holders, Release);
        }
        word(Self::tags(holders)).store(hook_interface::tag(page), SeqCst);
    }

    /// Any thread may do this.
    pub fn remove(&self, page: u64) {
        let tags = (0..ROWS).flat_map(|row| [OWN_TAGS, SHARED_TAGS].map(|table| self.word(table, row, page)));
        tags.filter(|tag| tag.load(SeqCst) == hook_interface::tag(page))
            .for_each(|tag| tag.store(0, Relaxed));
    }

    /// Any thread may do this. The other tables stay, since a hook may be about to read them.
    pub fn clear(&self) {
        // SAFETY: the tags come first, and read as zeros afterwards.
        let _ = unsafe { call(Syscall::Madvise, [kernel::input(self), CELLS, kernel::MADV_DONTNEED]) };
    }
}
