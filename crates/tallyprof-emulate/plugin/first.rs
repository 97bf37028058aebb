//! A shorter way for the program's first thread, which often is its only one: its tables are at fixed
//! addresses, and the counters of the first code to be translated lie in one row.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};

use crate::layout::{kind, setting};
use crate::recent::Recent;
use crate::shared;

const CODE_COUNTERS: usize = 1 << 19;
const NO_CPU: u32 = u32::MAX;

pub struct First {
    cpu: AtomicU32,
    code: AtomicPtr<AtomicU64>,
    pub recent: Recent<{ 1 << 14 }>,
}

// SAFETY: `recent` is reached only through `on`, and so by one thread.
unsafe impl Sync for First {}

/// All zeros, so that it takes no room in the plugin's image. `start` sets it before QEMU calls back.
static FIRST: First =
    First { cpu: AtomicU32::new(0), code: AtomicPtr::new(null_mut()), recent: Recent::new() };

pub fn start() {
    let has_room_to_spare = shared::get(setting::FILE_WORDS) >= 64 * CODE_COUNTERS as u64;
    match has_room_to_spare.then(|| shared::append(kind::CODE, &[0], CODE_COUNTERS)).flatten() {
        Some((_, counters)) => FIRST.code.store(counters.as_ptr().cast_mut(), Relaxed),
        None => end(),
    }
}

/// From now on, every thread goes the longer way.
pub fn end() {
    FIRST.cpu.store(NO_CPU, Relaxed);
}

/// `cpu` has to be that of the calling thread.
#[inline(always)]
pub fn on(cpu: u32) -> Option<&'static First> {
    (FIRST.cpu.load(Relaxed) == cpu).then_some(&FIRST)
}

impl First {
    /// Says whether the row has that counter.
    #[inline(always)]
    pub fn count_code(&self, counter: usize) -> bool {
        if counter >= CODE_COUNTERS {
            return false;
        }
        // SAFETY: the row has this many counters for good. Without it, no CPU is the first.
        let counter = unsafe { &*self.code.load(Relaxed).add(counter) };
        counter.store(counter.load(Relaxed).wrapping_add(1), Relaxed);
        true
    }
}
