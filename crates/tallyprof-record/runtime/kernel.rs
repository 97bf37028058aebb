//! System calls, made directly.

use core::ffi::CStr;
use core::ptr;
use core::sync::atomic::AtomicU32;

use crate::arch::{self, Call};

pub const CLOCK_MONOTONIC: i32 = 1;
pub const CLOCK_THREAD_CPU: i32 = 3;
/// The calling thread's time as the kernel's ticks found it: user plus system, and user alone.
pub const CLOCK_THREAD_TICKS: i32 = -4;
pub const CLOCK_THREAD_USER_TICKS: i32 = -3;

pub const READ_WRITE: usize = 3;
pub const READ_EXECUTE: usize = 5;
pub const READ_WRITE_EXECUTE: usize = 7;
pub const MADV_DONTNEED: usize = 4;
pub const MADV_DONTDUMP: usize = 16;
pub const MADV_WIPEONFORK: usize = 18;
pub const EFAULT: usize = 14;

const NS_PER_SECOND: u64 = 1_000_000_000;

/// # Safety
/// The arguments must be valid for the call.
pub unsafe fn call<const N: usize>(call: Call, given: [usize; N]) -> Result<usize, usize> {
    let arguments = core::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
    // SAFETY: passed on to the caller.
    let result = unsafe { arch::syscall(call, arguments) };
    usize::try_from(result).map_err(|_| result.unsigned_abs())
}

pub fn input<T: ?Sized>(value: &T) -> usize {
    ptr::from_ref(value).cast::<u8>() as usize
}

pub fn output<T: ?Sized>(value: &mut T) -> usize {
    ptr::from_mut(value).cast::<u8>() as usize
}

fn query(what: Call) -> u64 {
    // SAFETY: used only for calls that take no argument.
    unsafe { call(what, []) }.unwrap_or(0) as u64
}

pub fn pid() -> u64 {
    query(Call::Getpid)
}

pub fn tid() -> u64 {
    query(Call::Gettid)
}

pub fn user_and_group() -> (u64, u64) {
    (query(Call::Geteuid), query(Call::Getegid))
}

pub fn yield_cpu() {
    query(Call::Yield);
}

/// The end of the program's data, which the heap moves up.
pub fn program_break() -> u64 {
    query(Call::Brk)
}

pub fn stack_limit() -> u64 {
    const RLIMIT_STACK: usize = 3;
    let mut limits = [0u64; 2];
    // SAFETY: `limits` has the size of the kernel's structure.
    let _ = unsafe { call(Call::Getrlimit, [RLIMIT_STACK, output(&mut limits)]) };
    limits[0]
}

/// Saves a fault for each of these pages, which are about to be used. Old kernels refuse.
pub fn populate(start: *mut u8, bytes: usize) {
    const MADV_POPULATE_WRITE: usize = 23;
    // SAFETY: it changes no content.
    let _ = unsafe {
        call(Call::Madvise, [start as usize & !(arch::PAGE_BYTES - 1), bytes, MADV_POPULATE_WRITE])
    };
}

pub fn timespec(ns: u64) -> [u64; 2] {
    [ns / NS_PER_SECOND, ns % NS_PER_SECOND]
}

pub fn clock_ns(clock: i32) -> u64 {
    let mut time = [0u64; 2];
    // SAFETY: `time` has the size of a timespec.
    let _ = unsafe { call(Call::ClockGettime, [clock as usize, output(&mut time)]) };
    time[0] * NS_PER_SECOND + time[1]
}

pub fn thread_name() -> [u64; 2] {
    const PR_GET_NAME: usize = 16;
    let mut name = [0u64; 2];
    // SAFETY: a name has at most 16 bytes.
    let _ = unsafe { call(Call::Prctl, [PR_GET_NAME, output(&mut name)]) };
    name
}

/// A file's inode and the time of its last change.
pub fn file_identity(path: &CStr) -> Option<(u64, u64)> {
    let mut stat = [0u64; arch::STAT_WORDS];
    // SAFETY: the path ends in NUL, and `stat` has the size of the kernel's structure.
    unsafe { call(Call::Stat, [input(path), output(&mut stat)]) }.ok()?;
    let modified = stat[arch::STAT_MODIFIED].wrapping_mul(NS_PER_SECOND);
    Some((stat[arch::STAT_INODE], modified.wrapping_add(stat[arch::STAT_MODIFIED + 1])))
}

pub fn send_signal(pid: u64, signal: i32) {
    // 0 and negative numbers would mean whole groups.
    if let Ok(pid @ 1..) = i32::try_from(pid) {
        // SAFETY: takes no pointer.
        let _ = unsafe { call(Call::Kill, [pid as usize, signal as usize]) };
    }
}

pub fn wait_for_change(word: &AtomicU32, seen: u32, at_most_ns: u64) {
    const FUTEX_WAIT: usize = 0;
    let timeout = timespec(at_most_ns);
    // SAFETY: both pointers outlive the call.
    let _ = unsafe { call(Call::Futex, [input(word), FUTEX_WAIT, seen as usize, input(&timeout)]) };
}

/// Returns the mask as it was.
pub fn set_signal_mask(signals: u64) -> u64 {
    const SIG_SETMASK: usize = 2;
    let mut before = 0u64;
    // SAFETY: the kernel's signal sets have 8 bytes.
    let _ = unsafe { call(Call::Sigprocmask, [SIG_SETMASK, input(&signals), output(&mut before), 8]) };
    before
}

#[repr(C)]
#[derive(Default)]
struct SignalAction {
    handler: usize,
    flags: usize,
    restorer: usize,
    mask: u64,
}

/// The address of a signal's handler, or 0 for the default action, or 1 if it is ignored.
pub fn signal_handler(signal: i32) -> usize {
    let mut action = SignalAction::default();
    // SAFETY: `action` has the kernel's layout.
    let _ = unsafe { call(Call::Sigaction, [signal as usize, 0, output(&mut action), 8]) };
    action.handler
}

/// The handler runs with all signals blocked, on the alternate stack if there is one.
///
/// # Safety
/// `handler` must be a function that can run at any point of the program.
pub unsafe fn set_signal_handler(signal: i32, handler: *const ()) {
    const SIGINFO_RESTORER_ONSTACK_RESTART: usize = 0x1c00_0004;
    let restorer = arch::return_from_signal as *const () as usize;
    let action = SignalAction {
        handler: handler as usize,
        flags: SIGINFO_RESTORER_ONSTACK_RESTART,
        restorer,
        mask: !0,
    };
    // SAFETY: `action` has the kernel's layout, and the caller vouches for the handler.
    let _ = unsafe { call(Call::Sigaction, [signal as usize, input(&action), 0, 8]) };
}

/// Zeroed memory of this process alone, since the program's allocator is not ours to use.
pub struct Pages {
    start: *mut u8,
    bytes: usize,
}

impl Pages {
    pub fn new(bytes: usize) -> Option<Pages> {
        Pages::preferably_at(0, bytes)
    }

    /// For a table of which little will be touched.
    pub fn sparse(bytes: usize) -> Option<Pages> {
        const NO_RESERVE: usize = 0x4000;
        const MADV_NOHUGEPAGE: usize = 15;
        let pages = Pages::map(0, bytes, NO_RESERVE)?;
        // SAFETY: the mapping is ours.
        let _ = unsafe { call(Call::Madvise, [pages.start as usize, bytes, MADV_NOHUGEPAGE]) };
        Some(pages)
    }

    pub fn preferably_at(address: usize, bytes: usize) -> Option<Pages> {
        Pages::map(address, bytes, 0)
    }

    fn map(address: usize, bytes: usize, flags: usize) -> Option<Pages> {
        const PRIVATE_ANONYMOUS: usize = 0x22;
        // SAFETY: maps fresh memory wherever there is room.
        let start =
            unsafe { call(Call::Mmap, [address, bytes, READ_WRITE, PRIVATE_ANONYMOUS | flags, usize::MAX]) }
                .ok()?;
        Some(Pages { start: start as *mut u8, bytes })
    }

    /// # Safety
    /// These must be the start and size of forgotten `Pages` that nobody uses.
    pub unsafe fn from_raw(start: *mut u8, bytes: usize) -> Pages {
        Pages { start, bytes }
    }

    pub fn into_raw(self) -> (*mut u8, usize) {
        let pages = core::mem::ManuallyDrop::new(self);
        (pages.start, pages.bytes)
    }

    pub fn make_executable(&mut self) -> Option<()> {
        // SAFETY: the mapping is ours, and not borrowed.
        unsafe { call(Call::Mprotect, [self.start as usize, self.bytes, READ_EXECUTE]) }.ok().map(drop)
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is ours until dropped.
        unsafe { core::slice::from_raw_parts_mut(self.start, self.bytes) }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: no borrow of the mapping outlives `self`.
        let _ = unsafe { call(Call::Munmap, [self.start as usize, self.bytes]) };
    }
}
