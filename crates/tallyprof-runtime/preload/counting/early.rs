//! What the hooks work on, besides their tables.

use core::mem::offset_of;
use core::sync::atomic::{AtomicU64, AtomicUsize};

use crate::layout::ArcSlot;
use crate::thread::ThreadState;

/// Calls made before the runtime has started, as (callee, caller, hook).
pub const EARLY_CAPACITY: usize = 16_384;
pub static EARLY_CALLS: [[AtomicU64; 3]; EARLY_CAPACITY] = [const { [const { AtomicU64::new(0) }; 3] }; _];
pub static EARLY_COUNT: AtomicUsize = AtomicUsize::new(0);

const _: () = assert!(offset_of!(ArcSlot, callee) == 0 && offset_of!(ArcSlot, caller) == 8);
const _: () = assert!(offset_of!(ArcSlot, calls) == 16 && offset_of!(ArcSlot, hook) == 24);
const _: () = assert!(offset_of!(ThreadState, table) == 0 && offset_of!(ThreadState, mask) == 8);
