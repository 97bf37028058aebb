//! Ends this process in good order when it runs out of memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32};

use nix::errno::Errno;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::Pid;
use tallyprof_launch::{last_released, limits};

use super::alive_flag;

static STATUS: AtomicI32 = AtomicI32::new(1);

/// The system's allocator, but for an error in place of an abort when memory is refused.
pub struct Allocator;

// SAFETY: every request goes to the system's allocator unchanged, and so does its answer come back.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller promises.
        granted(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller promises.
        granted(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: as the caller promises.
        granted(unsafe { System.realloc(block, layout, bytes) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as the caller promises.
        unsafe { System.dealloc(block, layout) }
    }
}

impl Allocator {
    /// Call it before starting any thread. `status` is this process's if it runs out of memory.
    pub fn prepare(status: u8) {
        STATUS.store(status.into(), Relaxed);
        if !limits::memory_is_limited() {
            return;
        }
        // SAFETY: no other thread is running. Each further arena would reserve 64 MiB.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
        // Rust panics if it cannot map a stack for a new thread's signals.
        let usual = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| match panic.payload_as_str() {
            Some(text) if text.contains("(os error 12)") => run_out(),
            _ => usual(panic),
        }));
    }
}

#[inline]
fn granted(block: *mut u8) -> *mut u8 {
    if block.is_null() { run_out() } else { block }
}

/// Allocates nothing.
#[cold]
fn run_out() -> ! {
    static IS_ENDING: AtomicBool = AtomicBool::new(false);
    while IS_ENDING.swap(true, Relaxed) {
        nix::unistd::pause();
    }
    let message = b"tallyprof: error: out of memory; raise ulimit -v and ulimit -d, or free some\n";
    let _ = nix::unistd::write(std::io::stderr(), message);
    // Whoever started us takes our end for the program's.
    let released = last_released();
    if let Some(program) = released.map(|pid| Pid::from_raw(pid as i32)) {
        alive_flag::clear_latest();
        let _ = SigSet::from(Signal::SIGTERM).thread_unblock();
        while waitid(Id::Pid(program), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT) == Err(Errno::EINTR) {}
    }
    // SAFETY: ends the process without running anything that might allocate.
    unsafe { libc::_exit(STATUS.load(Relaxed)) }
}
