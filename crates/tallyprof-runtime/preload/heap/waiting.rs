//! Waits for another thread to finish a step of a few instructions.

use core::sync::atomic::AtomicU32;

use crate::kernel;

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
