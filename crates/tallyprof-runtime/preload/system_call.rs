//! Stands in front of the C library's `syscall`, for the calls that install a filter, start a program
//! or would take the timer's signal.

use crate::exec::{self, Target};
use crate::libc::Next;
use crate::sandbox::Filter;
use crate::{arch, timer};

/// Once this is resolved, all other calls jump straight there.
pub static SYSCALL: Next = Next::new(c"syscall");

/// # Safety
/// The arguments must be valid for the call.
pub unsafe extern "C" fn inspect(
    number: usize,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> isize {
    type SyscallFunction = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, usize) -> isize;
    // SAFETY: passed on to the caller. Only an environment is replaced, by another.
    unsafe {
        let with = |c, d| {
            core::mem::transmute::<usize, SyscallFunction>(SYSCALL.resolve())(number, a, b, c, d, e, f)
        };
        let filter = match number as u32 {
            arch::SYS_EXECVE => return exec::start(Target::path(a), c, |environment| with(environment, d)),
            arch::SYS_EXECVEAT => {
                return exec::start(Target::at(a, b), d, |environment| with(c, environment));
            }
            arch::SYS_SIGACTION => {
                return timer::keep_signal(a, b as _, c as _).unwrap_or_else(|| with(c, d));
            }
            arch::SYS_PRCTL => Filter::of_prctl([a, b, c]),
            arch::SYS_SECCOMP => Filter::of_seccomp([a, b, c]),
            _ => None,
        };
        filter.map_or_else(|| with(c, d), |filter| filter.install(|| with(c, d)))
    }
}
