//! The monotonic clock, through the kernel's vDSO. The C library's function may have been replaced.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicI32, AtomicUsize};

use crate::kernel::{self, CLOCK_MONOTONIC};
use crate::{arch, lookup};

type GetTime = unsafe extern "C" fn(i32, *mut [u64; 2]) -> i32;

/// 0 if the kernel offers none.
static GET_TIME: AtomicUsize = AtomicUsize::new(0);
static CLOCK: AtomicI32 = AtomicI32::new(CLOCK_MONOTONIC);

pub fn prepare() {
    GET_TIME.store(lookup::anywhere(arch::VDSO_CLOCK).unwrap_or(0), Relaxed);
}

/// For a process that may no longer read the CPU's time stamp.
pub fn use_ticks() {
    const CLOCK_MONOTONIC_COARSE: i32 = 6;
    CLOCK.store(CLOCK_MONOTONIC_COARSE, Relaxed);
}

#[inline(always)]
pub fn now_ns() -> u64 {
    // SAFETY: the address is null or the kernel's function, which fills in a timespec.
    unsafe {
        let Some(get_time) = core::mem::transmute::<usize, Option<GetTime>>(GET_TIME.load(Relaxed)) else {
            return kernel::clock_ns(CLOCK_MONOTONIC);
        };
        let mut time = [0; 2];
        get_time(CLOCK.load(Relaxed), &mut time);
        time[0].wrapping_mul(1_000_000_000).wrapping_add(time[1])
    }
}
