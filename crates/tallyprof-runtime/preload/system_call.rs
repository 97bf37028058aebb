//! Stands in front of the C library's `syscall` and its like, for the calls that install a filter, start a
//! program or would take the timer's signal.

use core::ffi::c_int;
use core::mem::offset_of;

use crate::executable::Target;
use crate::libc::{Next, SYSCALL};
use crate::sandbox::Filter;
use crate::{arch, exec, startup, timer};

arch::syscall_function!(inspect, SYSCALL, offset_of!(Next, address));

/// # Safety
/// The arguments must be valid for the call.
unsafe extern "C" fn inspect(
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
        filter.map_or_else(|| with(c, d), |filter| install(filter, || with(c, d)))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execveat(
    folder: usize,
    path: usize,
    arguments: usize,
    environment: usize,
    flags: usize,
) -> c_int {
    // SAFETY: the program's own arguments.
    unsafe { inspect(arch::SYS_EXECVEAT as usize, folder, path, arguments, environment, flags, 0) as c_int }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn prctl(option: usize, a: usize, b: usize, c: usize, d: usize) -> c_int {
    static PRCTL: Next = Next::new(c"prctl");
    // SAFETY: the program's own arguments.
    unsafe {
        let real = || PRCTL.call([option, a, b, c, d]) as c_int as isize;
        Filter::of_prctl([option, a, b]).map_or_else(real, |filter| install(filter, real)) as c_int
    }
}

/// # Safety
/// As for [`Filter::install`].
unsafe fn install(filter: Filter, real: impl FnOnce() -> isize) -> isize {
    startup::ensure_started();
    // SAFETY: passed on to the caller.
    unsafe { filter.install(real) }
}
