//! An alternate signal stack, which the kernel describes alike on both CPUs.

use core::ffi::c_int;

/// `stack_t`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct AltStack {
    pub start: usize,
    pub flags: c_int,
    pub bytes: usize,
}
