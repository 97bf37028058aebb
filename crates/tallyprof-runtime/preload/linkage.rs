//! How the program is linked, and what the kernel has told it at its start.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use crate::arch;
use crate::layout::Injection;

pub const AT_PHDR: u64 = 3;
pub const AT_PHNUM: u64 = 5;
/// The address of the loader.
pub const AT_BASE: u64 = 7;
/// The address of the vDSO.
pub const AT_SYSINFO_EHDR: u64 = 33;

#[unsafe(export_name = "tallyprof_injection")]
pub static INJECTION: Injection = Injection {
    stack_pointer: AtomicU64::new(0),
    program_bias: AtomicU64::new(0),
    is_musl: AtomicU64::new(0),
};

#[link(name = "c")]
unsafe extern "C" {
    pub safe fn getauxval(kind: u64) -> u64;
}

/// The runtime can then call nothing in the C library.
#[inline]
pub fn is_static() -> bool {
    INJECTION.stack_pointer.load(Relaxed) != 0
}

pub fn is_musl() -> bool {
    INJECTION.is_musl.load(Relaxed) != 0 || !arch::loader_symbols().musls.is_null()
}

pub fn is_shared_glibc() -> bool {
    !is_static() && !is_musl()
}

/// The C library keeps this signal for itself, to cancel threads. It does not let a program block, handle or
/// wait for it, so sampling survives whatever a program does with its signals.
pub fn cancel_signal() -> i32 {
    if is_musl() { 33 } else { 32 }
}

/// An entry of the auxiliary vector, or 0.
pub fn auxiliary(kind: u64) -> u64 {
    if !is_static() {
        return getauxval(kind);
    }
    let count = INJECTION.stack_pointer.load(Relaxed) as *const u64;
    // SAFETY: the number is followed by the arguments, the environment and the vector, each of which ends in 0.
    // Only the start asks, before the program can change them.
    unsafe {
        let environment = count.add(*count as usize + 2);
        let vector = environment.add((0..).take_while(|&at| *environment.add(at) != 0).count() + 1);
        let mut entries = (0..).map(|at| *vector.cast::<[u64; 2]>().add(at)).take_while(|it| it[0] != 0);
        entries.find(|entry| entry[0] == kind).map_or(0, |entry| entry[1])
    }
}
