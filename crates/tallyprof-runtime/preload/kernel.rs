//! System calls, made directly, and only if the program's filters allow them.

use core::ffi::CStr;
use core::ptr;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use crate::arch::{self, FileStatus, Syscall};
use crate::linkage;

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
pub const MADV_DONTNEED_LOCKED: usize = 24;
pub const MREMAP_FIXED: usize = 3;
const NO_RESERVE: usize = 0x4000;
pub const AT_FDCWD: usize = -100isize as usize;
pub const EPERM: usize = 1;
pub const ENOMEM: usize = 12;
pub const EFAULT: usize = 14;

const NS_PER_SECOND: u64 = 1_000_000_000;

/// The loader has made these, to load the runtime.
pub const LOADERS_CALLS: u64 = Syscall::Openat.bit()
    | Syscall::Read.bit()
    | Syscall::Close.bit()
    | Syscall::Mmap.bit()
    | Syscall::Mprotect.bit()
    | Syscall::Munmap.bit();
/// A bit for each [`Syscall`]. At first nothing is known of the filters that the process has inherited.
pub static FORBIDDEN: AtomicU64 = AtomicU64::new(!LOADERS_CALLS);

#[inline]
pub fn allows(call: Syscall) -> bool {
    FORBIDDEN.load(SeqCst) & call.bit() == 0
}

/// # Safety
/// The arguments must be valid for the call.
pub unsafe fn call<const N: usize>(call: Syscall, given: [usize; N]) -> Result<usize, usize> {
    if !allows(call) {
        return Err(EPERM);
    }
    let arguments = core::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
    // SAFETY: passed on to the caller.
    let result = unsafe { arch::syscall(call.number(), arguments) };
    usize::try_from(result).map_err(|_| result.unsigned_abs())
}

pub fn input<T: ?Sized>(value: &T) -> usize {
    ptr::from_ref(value).cast::<u8>() as usize
}

pub fn output<T: ?Sized>(value: &mut T) -> usize {
    ptr::from_mut(value).cast::<u8>() as usize
}

fn query(what: Syscall) -> Option<u64> {
    // SAFETY: used only for calls that take no argument.
    unsafe { call(what, []) }.ok().map(|answer| answer as u64)
}

/// Only for a process's first thread.
pub fn pid() -> u64 {
    query(Syscall::Getpid).unwrap_or_else(tid)
}

pub fn parent_pid() -> Option<u64> {
    query(Syscall::Getppid)
}

/// From the thread pointer to where the C library notes a thread's number. It serves if the kernel may not be asked.
static THREAD_ID_OFFSET: AtomicUsize = AtomicUsize::new(0);

/// `record` is what `pthread_self` gives.
pub fn note_thread_record(record: usize) {
    let field = arch::THREAD_ID_FIELDS[usize::from(linkage::is_musl())];
    THREAD_ID_OFFSET.store((record + field).wrapping_sub(arch::thread_pointer()), Relaxed);
}

pub fn thread_id_place() -> usize {
    arch::thread_pointer().wrapping_add(THREAD_ID_OFFSET.load(Relaxed))
}

pub fn tid() -> u64 {
    // SAFETY: it is in the C library's record of the thread.
    query(Syscall::Gettid).unwrap_or_else(|| unsafe { *(thread_id_place() as *const u32) }.into())
}

pub fn page_bytes() -> usize {
    const AT_PAGESZ: u64 = 6;
    if arch::LARGEST_PAGE_BYTES == arch::PAGE_BYTES {
        arch::PAGE_BYTES
    } else {
        linkage::auxiliary(AT_PAGESZ) as usize
    }
}

pub fn user_and_group() -> (u64, u64) {
    (query(Syscall::Geteuid).unwrap_or(0), query(Syscall::Getegid).unwrap_or(0))
}

pub fn yield_cpu() {
    if query(Syscall::Yield).is_none() {
        core::hint::spin_loop();
    }
}

/// The end of the program's data, which the heap moves up.
pub fn program_break() -> u64 {
    query(Syscall::Brk).unwrap_or(0)
}

pub fn stack_limit() -> u64 {
    const RLIMIT_STACK: usize = 3;
    let mut limits = [0u64; 2];
    // SAFETY: `limits` has the size of the kernel's structure.
    let _ = unsafe { call(Syscall::Getrlimit, [RLIMIT_STACK, output(&mut limits)]) };
    limits[0]
}

/// Saves a fault for each of these pages, which are about to be used. Old kernels refuse.
pub fn populate(start: *mut u8, bytes: usize) {
    const MADV_POPULATE_WRITE: usize = 23;
    // SAFETY: it changes no content.
    let _ = unsafe {
        call(Syscall::Madvise, [start as usize & !(arch::PAGE_BYTES - 1), bytes, MADV_POPULATE_WRITE])
    };
}

/// Changes a library's code or symbols, which stay readable and executable throughout.
///
/// # Safety
/// No other thread may be using those bytes, and the library must still work.
pub unsafe fn overwrite(place: usize, code: &[u8]) -> Option<()> {
    let page = place & !(page_bytes() - 1);
    // SAFETY: passed on to the caller.
    unsafe {
        call(Syscall::Mprotect, [page, place + code.len() - page, READ_WRITE_EXECUTE]).ok()?;
        (place as *mut u8).copy_from_nonoverlapping(code.as_ptr(), code.len());
        arch::publish_code(place, code.len());
        call(Syscall::Mprotect, [page, place + code.len() - page, READ_EXECUTE]).ok().map(drop)
    }
}

pub fn timespec(ns: u64) -> [u64; 2] {
    [ns / NS_PER_SECOND, ns % NS_PER_SECOND]
}

/// 0 if it may not be read.
pub fn clock_ns(clock: i32) -> u64 {
    let mut time = [0u64; 2];
    // SAFETY: `time` has the size of a timespec.
    let _ = unsafe { call(Syscall::ClockGettime, [clock as usize, output(&mut time)]) };
    time[0] * NS_PER_SECOND + time[1]
}

pub fn thread_name() -> [u64; 2] {
    let mut name = [0u64; 2];
    // SAFETY: a name has at most 16 bytes.
    let _ = unsafe { call(Syscall::GetName, [arch::PR_GET_NAME as usize, output(&mut name)]) };
    name
}

/// With an empty path, that of `folder` itself.
pub fn status(folder: usize, path: usize) -> Option<FileStatus> {
    const AT_EMPTY_PATH: usize = 0x1000;
    let mut status = FileStatus::default();
    // SAFETY: the kernel checks the path, and `status` has its layout.
    unsafe { call(Syscall::Stat, [folder, path, output(&mut status), AT_EMPTY_PATH]) }.ok().map(|_| status)
}

impl FileStatus {
    pub fn is_executable_file(&self) -> bool {
        self.mode & 0o170_000 == 0o100_000 && self.mode & 0o111 != 0
    }
}

/// A file's inode and the time of its last change.
pub fn file_identity(path: &CStr) -> Option<(u64, u64)> {
    let FileStatus { inode, modified: [seconds, ns], .. } = status(AT_FDCWD, input(path))?;
    Some((inode, seconds.wrapping_mul(NS_PER_SECOND).wrapping_add(ns)))
}

/// Returns the length.
pub fn read_link(path: &CStr, out: &mut [u8]) -> Option<usize> {
    // SAFETY: the path ends in NUL, and `out` has that much room.
    unsafe { call(Syscall::Readlinkat, [AT_FDCWD, input(path), output(out), out.len()]) }.ok()
}

pub fn read_start<'a>(path: &CStr, out: &'a mut [u8]) -> Option<&'a [u8]> {
    let bytes = Descriptor::open(AT_FDCWD, path, 0)?.read(out)?;
    out.get(..bytes)
}

/// Leaves the position of the program's descriptor as it is. Returns the length.
pub fn read_at_start(descriptor: usize, out: &mut [u8]) -> Option<usize> {
    // SAFETY: `out` has that much room.
    unsafe { call(Syscall::Pread, [descriptor, output(out), out.len(), 0]) }.ok()
}

/// Whether the kernel gives capabilities to the program in this file.
pub fn has_capabilities(descriptor: usize) -> bool {
    // SAFETY: the name ends in NUL, and with no room the call only gives the size.
    unsafe { call(Syscall::Fgetxattr, [descriptor, input(c"security.capability")]) }.is_ok()
}

/// None is kept for longer than a call of the runtime's, so the program can neither see nor close it.
pub struct Descriptor(usize);

impl Descriptor {
    /// # Safety
    /// It must be open, and nobody else's.
    pub unsafe fn own(number: usize) -> Descriptor {
        Descriptor(number)
    }

    pub fn open(folder: usize, path: &CStr, access: usize) -> Option<Descriptor> {
        const CLOEXEC: usize = 0o2000000;
        let open = || {
            // SAFETY: the path ends in NUL.
            unsafe { call(Syscall::Openat, [folder, input(path), access | CLOEXEC]) }.ok()
        };
        allows(Syscall::Close).then(open)?.map(Descriptor)
    }

    pub fn number(&self) -> usize {
        self.0
    }

    /// Returns the length.
    pub fn read(&self, out: &mut [u8]) -> Option<usize> {
        // SAFETY: `out` has that much room.
        unsafe { call(Syscall::Read, [self.0, output(out), out.len()]) }.ok()
    }

    /// The copy survives `exec`.
    pub fn copy(&self, lowest_number: usize) -> Option<Descriptor> {
        const F_DUPFD: usize = 0;
        // SAFETY: takes no pointer.
        unsafe { call(Syscall::Fcntl, [self.0, F_DUPFD, lowest_number]) }.ok().map(Descriptor)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: it is ours.
        let _ = unsafe { call(Syscall::Close, [self.0]) };
    }
}

/// It may return early.
pub fn wait_for_change(word: &AtomicU32, seen: u32, at_most_ns: u64) {
    const FUTEX_WAIT: usize = 0;
    let timeout = timespec(at_most_ns);
    // SAFETY: both pointers outlive the call.
    if unsafe { call(Syscall::Futex, [input(word), FUTEX_WAIT, seen as usize, input(&timeout)]) }
        == Err(EPERM)
    {
        yield_cpu();
    }
}

pub fn wake_one(word: &AtomicU32) {
    const FUTEX_WAKE: usize = 1;
    // SAFETY: the word outlives the call.
    let _ = unsafe { call(Syscall::Futex, [input(word), FUTEX_WAKE, 1]) };
}

/// The kernel reads a mask before it finds that it is not told what to do with it.
pub fn is_readable(address: usize) -> bool {
    // SAFETY: the call fails, and changes nothing.
    unsafe { call(Syscall::Sigprocmask, [usize::MAX, address, 0, 8]) != Err(EFAULT) }
}

/// Returns the mask as it was.
pub fn set_signal_mask(signals: u64) -> u64 {
    const SIG_SETMASK: usize = 2;
    let mut before = 0u64;
    // SAFETY: the kernel's signal sets have 8 bytes.
    let _ = unsafe { call(Syscall::Sigprocmask, [SIG_SETMASK, input(&signals), output(&mut before), 8]) };
    before
}

#[repr(C)]
#[derive(Default)]
pub struct SignalAction {
    pub handler: usize,
    pub flags: usize,
    pub restorer: usize,
    pub mask: u64,
}

/// The address of a signal's handler, or 0 for the default action, or 1 if it is ignored.
pub fn signal_handler(signal: i32) -> Option<usize> {
    let mut action = SignalAction::default();
    // SAFETY: `action` has the kernel's layout.
    unsafe { call(Syscall::Sigaction, [signal as usize, 0, output(&mut action), 8]) }
        .ok()
        .map(|_| action.handler)
}

/// The handler runs with all signals blocked, on the alternate stack if there is one.
///
/// # Safety
/// `handler` must be a function that can run at any point of the program.
pub unsafe fn set_signal_handler(signal: i32, handler: *const ()) -> Option<()> {
    const SIGINFO_RESTORER_ONSTACK_RESTART: usize = 0x1c00_0004;
    let restorer = arch::signal_restorer();
    let action = SignalAction {
        handler: handler as usize,
        flags: SIGINFO_RESTORER_ONSTACK_RESTART,
        restorer,
        mask: !0,
    };
    // SAFETY: `action` has the kernel's layout, and the caller vouches for the handler.
    unsafe { call(Syscall::Sigaction, [signal as usize, input(&action), 0, 8]) }.ok().map(drop)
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
        const MADV_NOHUGEPAGE: usize = 15;
        let pages = Pages::map(0, bytes, NO_RESERVE)?;
        // SAFETY: the mapping is ours.
        let _ = unsafe { call(Syscall::Madvise, [pages.start as usize, bytes, MADV_NOHUGEPAGE]) };
        Some(pages)
    }

    pub fn preferably_at(address: usize, bytes: usize) -> Option<Pages> {
        Pages::map(address, bytes, 0)
    }

    /// Only to be replaced.
    pub fn reserve(address: usize, bytes: usize) -> Option<Pages> {
        Pages::map(address, bytes, NO_RESERVE)
    }

    fn map(address: usize, bytes: usize, flags: usize) -> Option<Pages> {
        const PRIVATE_ANONYMOUS: usize = 0x22;
        // SAFETY: maps fresh memory wherever there is room.
        let start = unsafe {
            call(Syscall::Mmap, [address, bytes, READ_WRITE, PRIVATE_ANONYMOUS | flags, usize::MAX])
        }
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

    /// Its first `bytes`.
    pub fn make_executable(&mut self, bytes: usize) -> Option<()> {
        // SAFETY: the mapping is ours, and not borrowed.
        unsafe { call(Syscall::Mprotect, [self.start as usize, bytes.min(self.bytes), READ_EXECUTE]) }
            .ok()
            .map(drop)
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is ours until dropped.
        unsafe { core::slice::from_raw_parts_mut(self.start, self.bytes) }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: no borrow of the mapping outlives `self`.
        let _ = unsafe { call(Syscall::Munmap, [self.start as usize, self.bytes]) };
    }
}
