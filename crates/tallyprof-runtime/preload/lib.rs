//! The library that `tallyprof record` preloads. It gathers raw facts into memory that it shares
//! with the recorder, which does all the unwinding and naming.
//!
//! `build.rs` compiles it on its own. Whatever a hook or the timer reaches makes system calls
//! directly and never enters the C library. That keeps `errno`, locks and the upper halves of the
//! vector registers as they were, and keeps sanitizers' interceptors out of it.

#![no_std]
#![warn(clippy::undocumented_unsafe_blocks)]

#[allow(dead_code, reason = "some of it is for the recorder")]
#[path = "../src/access_layout.rs"]
mod access_layout;
mod arch;
mod clock;
mod counting;
mod exec;
mod executable;
mod filter;
mod handlers;
mod handover;
#[allow(dead_code, reason = "some of it is for the hooks")]
#[path = "../src/hook_interface.rs"]
mod hook_interface;
mod identity;
mod kernel;
#[allow(dead_code, reason = "some of it is for the recorder")]
#[path = "../src/layout.rs"]
mod layout;
mod libc;
mod loader;
mod lookup;
#[allow(dead_code, reason = "some of it is for the recorder")]
#[path = "../src/mark_layout.rs"]
mod mark_layout;
mod marks;
mod memory;
mod modules;
mod patch;
mod preload;
mod process;
mod sandbox;
mod session;
mod signal_stack;
mod spawn;
mod system_call;
mod thread;
mod timer;
mod unwinding;

#[panic_handler]
fn on_panic(_: &core::panic::PanicInfo<'_>) -> ! {
    arch::trap()
}

/// AddressSanitizer refuses to start behind another preloaded library unless told that it may.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const core::ffi::c_char {
    c"verify_asan_link_order=0".as_ptr()
}
