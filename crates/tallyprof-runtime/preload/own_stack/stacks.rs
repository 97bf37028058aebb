//! The stacks.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::SeqCst;

use crate::gate::GATE;

/// Where signals cannot be blocked, the program's handlers run on these too.
pub const STACK_BYTES: usize = 64 << 10;

/// Threads that find them all taken wait.
pub const STACK_COUNT: usize = 16;

/// `Gate::stacks` has a bit for each. They need no system call, and only what is touched takes memory.
#[repr(C, align(4096))]
pub struct Stacks([[AtomicU64; STACK_BYTES / 8]; STACK_COUNT]);

pub static STACKS: Stacks = Stacks([const { [const { AtomicU64::new(0) }; _] }; _]);

pub fn stacks_in_use() -> u32 {
    GATE.stacks.load(SeqCst).count_ones()
}
