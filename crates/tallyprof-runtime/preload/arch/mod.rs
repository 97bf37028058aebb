//! Code for one CPU. The files of the folders match, and export the same names.

#[macro_use]
mod call_list;
#[cfg(target_arch = "aarch64")]
mod aarch64;
mod alt_stack;
mod unwinding_table;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "aarch64")]
pub use self::aarch64::*;
pub use self::alt_stack::AltStack;
pub use self::unwinding_table::{UNWINDING_TABLE_BYTES, unwinding_table};
#[cfg(target_arch = "x86_64")]
pub use self::x86_64::*;

/// Whether basic blocks and accesses can be counted.
pub const COUNTS_BLOCKS: bool = cfg!(target_arch = "x86_64");
