//! Keeps the view of the counters out of a limit on address space that the program sets itself.
//!
//! That view is far larger than any such limit, so the kernel is given one that is higher by as much.

use core::ffi::c_int;
use core::sync::atomic::Ordering::Relaxed;

use crate::libc::Next;
use crate::session::{COUNTERS_VIEW_BYTES, Session};

const RLIMIT_AS: c_int = 9;
const UNLIMITED: u64 = u64::MAX;

/// The soft and the hard one.
type Limits = [u64; 2];

/// Under a limit that was there from the start, the view is small, and the limit could not be raised.
pub fn surplus(process: c_int, resource: c_int) -> u64 {
    let was_unlimited =
        Session::current().is_some_and(|it| it.header.address_space_bytes.load(Relaxed) == UNLIMITED);
    if process == 0 && resource == RLIMIT_AS && was_unlimited { COUNTERS_VIEW_BYTES.load(Relaxed) } else { 0 }
}

/// Calls the real function with raised limits, and lowers those that it gives.
///
/// # Safety
/// The pointers must be null or valid.
pub unsafe fn adjusted(
    surplus: u64,
    new: *const Limits,
    old: *mut Limits,
    real: impl FnOnce(usize) -> usize,
) -> c_int {
    if surplus == 0 {
        return real(new as usize) as c_int;
    }
    // SAFETY: passed on to the caller.
    let raised = unsafe { new.as_ref() }.map(|limits| limits.map(|limit| limit.saturating_add(surplus)));
    let result = real(raised.as_ref().map_or(0, crate::kernel::input)) as c_int;
    // SAFETY: passed on to the caller.
    let given = unsafe { old.as_mut() }.filter(|_| result == 0).into_iter().flatten();
    given.filter(|limit| (surplus..UNLIMITED).contains(limit)).for_each(|limit| *limit -= surplus);
    result
}

macro_rules! functions {
    ($($set:ident $get:ident $both:ident,)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $set(resource: c_int, new: *const Limits) -> c_int {
            static REAL: Next = Next::new(crate::libc::c_name(concat!(stringify!($set), "\0")));
            // SAFETY: the program's own arguments.
            unsafe { adjusted(surplus(0, resource), new, core::ptr::null_mut(), |new| REAL.call([resource as usize, new])) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $get(resource: c_int, old: *mut Limits) -> c_int {
            static REAL: Next = Next::new(crate::libc::c_name(concat!(stringify!($get), "\0")));
            // SAFETY: the program's own arguments.
            unsafe { adjusted(surplus(0, resource), core::ptr::null(), old, |_| REAL.call([resource as usize, old as usize])) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $both(process: c_int, resource: c_int, new: *const Limits, old: *mut Limits) -> c_int {
            static REAL: Next = Next::new(crate::libc::c_name(concat!(stringify!($both), "\0")));
            let arguments = |new| [process as usize, resource as usize, new, old as usize];
            // SAFETY: the program's own arguments.
            unsafe { adjusted(surplus(process, resource), new, old, |new| REAL.call(arguments(new))) }
        }
    )*};
}

functions! {
    setrlimit getrlimit prlimit,
    setrlimit64 getrlimit64 prlimit64,
}
