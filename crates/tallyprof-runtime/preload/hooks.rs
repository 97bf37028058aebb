//! Tells trampolines where the runtime's hooks are.

use crate::plan::HOOK_ADDRESSES;
use crate::{counting, tracker};

/// Before any module is patched.
#[cfg(target_arch = "x86_64")]
pub fn prepare() {
    use crate::intercepted::{self, child, system_call};
    use crate::{blocks, memory};
    HOOK_ADDRESSES.set(&[
        counting::count_patched,
        system_call,
        child,
        blocks::within,
        tracker::track,
        memory::probe,
    ]);
    intercepted::prepare();
}

/// No plan leads to the others here.
#[cfg(target_arch = "aarch64")]
pub fn prepare() {
    extern "C" fn none() {
        crate::arch::trap()
    }
    crate::own_stack::prepare();
    HOOK_ADDRESSES.set(&[counting::count_patched, none, none, none, tracker::track, none]);
}
