//! The code that runs inside a profiled program, and the layouts of the memory that it shares with the recorder.
//!
//! `build.rs` compiles `preload` and `hooks` on their own, and this crate carries the results.
//! Empty on targets other than x86-64 and aarch64 Linux.

#![cfg(all(any(target_arch = "x86_64", target_arch = "aarch64"), target_os = "linux"))]
#![allow(missing_docs, reason = "the layouts explain what their names do not")]

pub mod access_layout;
mod access_units;
pub mod allocator_layout;
pub mod frame_layout;
pub mod heap_layout;
pub mod hook_interface;
pub mod layout;
#[allow(dead_code, unsafe_code, reason = "only the preloaded library follows links")]
pub mod link;
pub mod lock_free;
pub mod mark_layout;
pub mod plan_layout;
pub mod probe_layout;
pub mod sharing_layout;

use core::sync::atomic::AtomicU64;

/// The shared library that a program preloads.
#[cfg(has_images)]
pub const PRELOAD_IMAGE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/runtime.so"));

/// The object file that is linked into a program to count its accesses to memory.
#[cfg(all(has_images, target_arch = "x86_64"))]
pub const HOOKS_IMAGE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/hooks.o"));

/// A symbol that is defined wherever clang has linked those hooks.
pub const CLANG_MARK: &str = "__tallyprof_clang";
