//! The slow path of the hooks: giving a thread a table, or a larger one.

use core::mem::size_of;
use core::sync::atomic::Ordering::{Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use crate::arch;
use crate::layout::{self, ArcSlot};
use crate::process::{self, Mode};
use crate::session::Session;
use crate::thread::{self, ArcTable, InRuntime};

/// A table is left once one slot in this many is used, which keeps most arcs in their first slot.
const SLOTS_PER_ARC: u64 = 4;
/// It is also left after this many searches per slot. The busiest arcs are the first to enter the next.
const SEARCHES_PER_SLOT: u64 = 8;
/// From this size on, only lack of room makes a table grow.
const SPARSE_ENOUGH_SLOTS: u64 = 65_536;

/// Calls made before the runtime has started, as (callee, caller, hook).
pub const EARLY_CAPACITY: usize = 16_384;
pub static EARLY_CALLS: [[AtomicU64; 3]; EARLY_CAPACITY] = [const { [const { AtomicU64::new(0) }; 3] }; _];
pub static EARLY_COUNT: AtomicUsize = AtomicUsize::new(0);

static HAS_COUNTED: AtomicBool = AtomicBool::new(false);

pub fn has_counted() -> bool {
    HAS_COUNTED.load(Relaxed)
}

/// Counts the first `count` early calls. Those after them were caused by the runtime's start.
pub fn count_early_calls(session: Session, count: usize) {
    session.header.reentries.fetch_add((EARLY_COUNT.load(Relaxed) - count) as u64, Relaxed);
    session.header.overflows.fetch_add(count.saturating_sub(EARLY_CAPACITY) as u64, Relaxed);
    for [callee, caller, hook] in EARLY_CALLS.iter().take(count) {
        arch::count_call(callee.load(Relaxed), caller.load(Relaxed), hook.load(Relaxed));
    }
}

/// Called, on a stack of the runtime's, when the gate is closed or the table is crowded. Returns whether the hook should try again.
pub extern "C" fn make_room() -> bool {
    let Some(session) = Session::current() else { return false };
    let Some(in_runtime) = InRuntime::enter(thread::current()) else {
        session.header.reentries.fetch_add(1, Relaxed);
        return false;
    };
    if session.is_closed() {
        process::switch_off();
        return false;
    }
    process::notice_fork(session, &in_runtime);
    process::refresh_gate();
    let misses_often = in_runtime.thread.misses_left.get() < 0;
    if misses_often {
        in_runtime.thread.misses_left.set(i64::MAX);
    }
    let has_room = in_runtime.table.get().room > 0;
    let has_grown = (misses_often || !has_room) && add_table(session, &in_runtime).is_some();
    if has_room || has_grown || misses_often {
        return process::is_in(Mode::Counting);
    }
    session.header.overflows.fetch_add(1, Relaxed);
    false
}

fn add_table(session: Session, in_runtime: &InRuntime<'_>) -> Option<()> {
    let record = thread::register(session, in_runtime)?;
    let index = record.tables.iter().position(|table| table.load(Relaxed) == 0)?;
    let (slots, slot_bytes) = (layout::table_slots(index), size_of::<ArcSlot>() as u64);
    let block = session.allocate_zeroed(slots * slot_bytes)?;
    record.tables[index].store(block.offset, Release);
    let room = (slots / SLOTS_PER_ARC) as i64;
    in_runtime.table.set(ArcTable { slots: block.start.cast(), mask: (slots - 1) * slot_bytes, room });
    in_runtime.thread.misses_left.set(if slots < SPARSE_ENOUGH_SLOTS {
        (slots * SEARCHES_PER_SLOT) as i64
    } else {
        i64::MAX
    });
    // The recorder must open the program's files before anything can delete them.
    if !HAS_COUNTED.swap(true, Relaxed) {
        session.await_recorder();
    }
    Some(())
}
