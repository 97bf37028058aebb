//! The library that `tallyprof record` preloads, or loads itself into a static program. It gathers raw facts into memory that it shares
//! with the recorder, which does all the unwinding and naming.
//!
//! `build.rs` compiles it on its own. Whatever a hook or the timer reaches makes system calls
//! directly and never enters the C library. That keeps `errno`, locks and the upper halves of the
//! vector registers as they were, and keeps sanitizers' interceptors out of it.

#![cfg(all(any(target_arch = "x86_64", target_arch = "aarch64"), target_os = "linux"))]
#![cfg_attr(not(test), no_std)]
#![cfg_attr(test, allow(dead_code, unused_imports, unused_macros, reason = "the entry points are left out"))]
#![cfg_attr(
    target_arch = "aarch64",
    allow(dead_code, unused_imports, reason = "only calls are counted there")
)]
#![allow(unsafe_code)]
#![warn(clippy::undocumented_unsafe_blocks)]

// What the recorder and the hooks compile too.
#[allow(dead_code, reason = "some of it is for the other side")]
#[path = "../src/access_layout.rs"]
mod access_layout;
#[path = "../src/access_units.rs"]
mod access_units;
#[allow(dead_code, reason = "some of it is for the other side")]
#[path = "../src/allocator_layout.rs"]
mod allocator_layout;
#[allow(dead_code, reason = "some of it is for the other side")]
#[path = "../src/frame_layout.rs"]
mod frame_layout;
#[allow(dead_code, reason = "some of it is for the other side")]
#[path = "../src/heap_layout.rs"]
mod heap_layout;
#[allow(dead_code, reason = "some of it is for the other side")]
#[path = "../src/hook_interface.rs"]
mod hook_interface;
#[allow(dead_code, reason = "some of it is for the other side")]
#[path = "../src/layout.rs"]
mod layout;
#[path = "../src/link.rs"]
mod link;
#[allow(dead_code, reason = "some of it is for the other side")]
#[path = "../src/lock_free.rs"]
mod lock_free;
#[allow(dead_code, reason = "some of it is for the other side")]
#[path = "../src/mark_layout.rs"]
mod mark_layout;
#[allow(dead_code, reason = "some of it is for the other side")]
#[path = "../src/plan_layout.rs"]
mod plan_layout;
#[allow(dead_code, reason = "some of it is for the other side")]
#[path = "../src/probe_layout.rs"]
mod probe_layout;
#[allow(dead_code, reason = "some of it is for the other side")]
#[path = "../src/sharing_layout.rs"]
mod sharing_layout;

mod arch;
mod blocks;
mod clock;
mod counters;
mod counting;
mod elf;
mod environment;
mod executable;
mod filter;
mod frames;
mod gate;
mod gs_base;
mod handover;
mod heap;
mod identity;
mod interposed;
mod kernel;
mod libc;
mod linkage;
mod loader;
mod lookup;
mod memory;
mod modules;
mod own_stack;
mod patch;
mod plan;
mod probe_state;
mod process;
mod sandbox;
mod session;
mod signal_stack;
mod tables;
mod thread;
mod thread_start;
mod timer;
mod tracker;

// What the program calls. In a test these would take the place of the test's own C library.
#[cfg(not(test))]
mod address_limit;
#[cfg(not(test))]
mod exec;
#[cfg(not(test))]
mod gmon;
#[cfg(not(test))]
mod handlers;
#[cfg(not(test))]
mod hooks;
#[cfg(all(not(test), target_arch = "x86_64"))]
mod intercepted;
#[cfg(not(test))]
mod marks;
#[cfg(not(test))]
mod spawn;
#[cfg(not(test))]
mod startup;
#[cfg(not(test))]
mod system_call;
#[cfg(not(test))]
mod unwinding;

#[cfg(test)]
mod testing;

use core::sync::atomic::AtomicU64;

#[cfg(not(test))]
#[panic_handler]
fn on_panic(_: &core::panic::PanicInfo<'_>) -> ! {
    arch::trap()
}

/// AddressSanitizer refuses to start behind another preloaded library unless told that it may.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const core::ffi::c_char {
    c"verify_asan_link_order=0".as_ptr()
}
