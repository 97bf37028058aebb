//! The object file that `tallyprof instrument` links into programs and libraries, in place of a
//! sanitizer's library.
//!
//! Each module has its own hidden copy, so that hooks are called directly. It needs nothing from
//! outside. Without the runtime, a hook returns after three instructions.

#![no_std]
#![warn(clippy::undocumented_unsafe_blocks)]

mod atomics;
#[allow(dead_code, reason = "some of it is for the runtime")]
#[path = "../src/hook_interface.rs"]
mod hook_interface;
mod x86_64;
