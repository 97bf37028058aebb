//! Runs a program of any CPU under QEMU, with a plugin that counts its fetches, reads and writes.
//! Empty on targets other than x86-64 and aarch64 Linux with glibc.

#![cfg(has_plugin)]

mod area;
mod areas;
mod counts;
mod cpu;
mod emulator;
#[allow(dead_code, reason = "some of it is for the plugin")]
#[path = "../plugin/layout.rs"]
mod layout;
mod qemu;
mod records;
mod unseen;

pub use emulator::Emulator;
