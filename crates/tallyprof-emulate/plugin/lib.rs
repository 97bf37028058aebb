//! A plugin for QEMU's user-mode emulators that counts every fetch, read and write in place.
//!
//! `build.rs` compiles it, and the recorder embeds it. The counters lie in a file that the recorder
//! reads when the program has ended, however it ends. Naming is left to the recorder.

#![warn(clippy::undocumented_unsafe_blocks)]

mod counter_page;
mod counting;
mod first;
mod fork;
#[allow(dead_code, reason = "some of it is for the recorder")]
mod layout;
mod process;
mod qemu;
mod recent;
mod shared;
mod space;
mod system_calls;
