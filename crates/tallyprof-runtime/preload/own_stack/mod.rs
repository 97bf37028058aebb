//! Stacks of the runtime's own, so that its work takes none of the program's.

mod x86_64;

pub use self::x86_64::stacks_in_use;
use crate::kernel::input;

/// Runs `work` on a stack of the runtime's, with all signals blocked.
pub fn run<F: FnOnce()>(work: F) {
    unsafe extern "C" fn call<F: FnOnce()>(work: usize) {
        // SAFETY: it is the closure below, which is not used again.
        unsafe { (work as *const F).read()() }
    }
    let work = core::mem::ManuallyDrop::new(work);
    // SAFETY: the closure outlives the call.
    unsafe { x86_64::call_on_own_stack(input(&work), call::<F>) };
}
