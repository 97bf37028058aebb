//! The slow path of the hooks: giving a thread a table, or a larger one.

use core::mem::size_of;
use core::sync::atomic::Ordering::{Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use crate::arch;
use crate::layout::{self, ArcSlot};
use crate::process::{self, Mode};
use crate::session::Session;
use crate::thread::{self, Inside, Table};

/// A table is left once one slot in this many is used, which keeps most arcs in their first slot.
const SLOTS_PER_ARC: u64 = 4;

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

/// Called when the gate is closed or the table is full. Returns whether the hook should try again.
pub extern "C" fn make_room() -> bool {
    let Some(session) = Session::current() else { return false };
    let Some(inside) = Inside::enter(thread::current()) else {
        session.header.reentries.fetch_add(1, Relaxed);
        return false;
    };
    if session.is_closed() {
        process::switch_off();
        return false;
    }
    process::notice_fork(session, &inside);
    process::refresh_gate();
    if inside.table.get().room > 0 || add_table(session, &inside).is_some() {
        return process::is_in(Mode::Counting);
    }
    session.header.overflows.fetch_add(1, Relaxed);
    false
}

fn add_table(session: Session, inside: &Inside<'_>) -> Option<()> {
    let record = thread::register(session, inside)?;
    let index = record.tables.iter().position(|table| table.load(Relaxed) == 0)?;
    let (slots, slot_bytes) = (layout::table_slots(index), size_of::<ArcSlot>() as u64);
    let block = session.allocate_zeroed(slots * slot_bytes)?;
    record.tables[index].store(block.offset, Release);
    let room = (slots / SLOTS_PER_ARC) as i64;
    inside.table.set(Table { slots: block.start.cast(), mask: (slots - 1) * slot_bytes, room });
    // The recorder must open the program's files before anything can delete them.
    if !HAS_COUNTED.swap(true, Relaxed) {
        session.await_recorder();
    }
    Some(())
}
