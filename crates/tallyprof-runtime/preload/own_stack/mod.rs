//! Stacks of the runtime's own, so that its work takes none of the program's.

#[cfg(target_arch = "aarch64")]
mod aarch64;
mod stacks;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "aarch64")]
use self::aarch64 as cpu;
#[cfg(target_arch = "aarch64")]
pub use self::aarch64::prepare;
pub use self::stacks::stacks_in_use;
#[cfg(target_arch = "x86_64")]
use self::x86_64 as cpu;
use crate::kernel::input;

/// Runs `work` on a stack of the runtime's, with all signals blocked.
pub fn run<F: FnOnce()>(work: F) {
    unsafe extern "C" fn call<F: FnOnce()>(work: usize) {
        // SAFETY: it is the closure below, which is not used again.
        unsafe { (work as *const F).read()() }
    }
    let work = core::mem::ManuallyDrop::new(work);
    // SAFETY: the closure outlives the call.
    unsafe { cpu::call_on_own_stack(input(&work), call::<F>) };
}
