//! Whether there are other threads, and waiting for one to finish a step of a few instructions.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU32};

use crate::link::Link;
use crate::{kernel, linkage, lookup, thread};

/// glibc has it from 2.32 on, and its own allocator takes no locks while that holds.
static IS_SINGLE_THREADED: Link<AtomicBool> = Link::new();

pub fn prepare() {
    // SAFETY: it is a byte that is 0 or 1, and that stays.
    let flag = lookup::anywhere(c"__libc_single_threaded").map(|it| unsafe { &*(it as *const AtomicBool) });
    flag.into_iter().for_each(|flag| IS_SINGLE_THREADED.set(flag));
}

/// Locked instructions are a fifth of what an allocation costs here.
#[inline]
pub fn is_alone() -> bool {
    let has_seen_none = || linkage::is_static() && !thread::has_made_threads();
    IS_SINGLE_THREADED.get().map_or_else(has_seen_none, |flag| flag.load(Relaxed))
}

/// Gives up after some seconds: the other may have been suspended for good, or have left a signal handler by `longjmp`.
#[inline]
pub fn until<T>(mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    attempt().or_else(|| keep_trying(&mut attempt))
}

#[cold]
fn keep_trying<T>(attempt: &mut impl FnMut() -> Option<T>) -> Option<T> {
    const SPINS: u32 = 200;
    const YIELDS: u32 = 300;
    const SLEEPS: u32 = 30_000;
    const SLEEP_NS: u64 = 100_000;
    (0..SLEEPS).find_map(|tries| {
        match tries {
            0..SPINS => core::hint::spin_loop(),
            SPINS..YIELDS => kernel::yield_cpu(),
            _ => kernel::wait_for_change(&AtomicU32::new(0), 0, SLEEP_NS),
        }
        attempt()
    })
}
