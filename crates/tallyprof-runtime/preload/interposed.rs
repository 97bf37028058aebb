//! Stands in front of the `malloc` family and of `mmap`.
//!
//! Each function is one jump: to the real one, or, once allocations are wanted, to the tracker.

use core::ffi::CStr;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

use crate::allocator_layout::Signature;
use crate::libc::{Next, c_name};
use crate::{arch, lookup};

struct Interposed {
    name: &'static CStr,
    next: &'static Next,
    /// Where its jump leads.
    target: &'static AtomicPtr<()>,
    tracked: extern "C" fn(),
}

macro_rules! functions {
    ($($name:ident $signature:ident,)*) => {
        static FUNCTIONS: &[&Interposed] = &[$(&$name::FUNCTION,)*];
        $(mod $name {
            use super::*;

            const NAME: &CStr = c_name(concat!(stringify!($name), "\0"));
            static NEXT: Next = Next::new(NAME);
            static TARGET: AtomicPtr<()> = AtomicPtr::new(tracked as *mut ());
            pub static FUNCTION: Interposed = Interposed { name: NAME, next: &NEXT, target: &TARGET, tracked };
            arch::redirected!($name, TARGET, tracked, NEXT, Signature::$signature);
        })*
    };
}

functions! {
    malloc Malloc,
    calloc Calloc,
    aligned_alloc Memalign,
    memalign Memalign,
    valloc Malloc,
    posix_memalign PosixMemalign,
    realloc Realloc,
    free Free,
    mmap Mmap,
    mmap64 Mmap,
    munmap Munmap,
    mremap Mremap,
    // Last, because not every C library has it.
    pvalloc Pvalloc,
}

/// Makes each jump lead straight to the real function.
pub fn bypass() {
    for function in FUNCTIONS.split_last().into_iter().flat_map(|(_, common)| common.iter()) {
        function.target.store(function.next.resolve() as *mut (), Relaxed);
    }
}

/// # Safety
/// No other thread may be loading a module.
pub unsafe fn start_tracking() {
    for function in FUNCTIONS.iter().filter(|it| it.next.resolve() != 0) {
        function.target.store(function.tracked as *mut (), Relaxed);
        // SAFETY: it leads to the same function. A library that is loaded with `RTLD_DEEPBIND` looks past us.
        unsafe { lookup::redirect_next(function.name, function.tracked as *const () as usize) };
    }
}

pub fn real_malloc() -> u64 {
    malloc::FUNCTION.next.resolve() as u64
}

/// The real function of some name, and the way to it through the tracker.
pub fn find(is_wanted: impl Fn(&CStr) -> bool) -> Option<(u64, u64)> {
    let function = FUNCTIONS.iter().find(|it| is_wanted(it.name) && it.next.resolve() != 0)?;
    Some((function.next.resolve() as u64, function.tracked as *const () as u64))
}
