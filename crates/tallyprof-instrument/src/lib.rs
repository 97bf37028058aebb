//! Has a compiler build a program that reports its accesses to memory.
//!
//! Every compiler is made to emit the calls of ThreadSanitizer, and to link our hooks in place of its
//! library. The files that this takes are in memory, so nothing is installed or left behind.
//! Empty on targets other than x86-64 Linux with glibc.

#![cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]

mod c_family;
mod error;
mod hooks;
mod run;
mod rust;

pub use error::Error;
pub use run::{answer_cargo, run};
pub use rust::is_call_from_cargo;
