//! The slow path of the hooks: giving a thread a table, or a larger one.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Relaxed, Release};

use crate::gate::{self, Mode};
use crate::layout::{self, ArcSlot};
use crate::session::Session;
use crate::thread::{ArcTable, InRuntime, ThreadState};
use crate::{counters, gs_base, identity, process};

/// A table is left once one slot in this many is used, which keeps most arcs in their first slot.
const SLOTS_PER_ARC: u64 = 4;
/// It is also left after this many searches per slot. The busiest arcs are the first to enter the next.
const SEARCHES_PER_SLOT: u64 = 8;
/// From this size on, only lack of room makes a table grow.
const SPARSE_ENOUGH_SLOTS: u64 = 65_536;

static HAS_COUNTED: AtomicBool = AtomicBool::new(false);

/// Whether any module counts calls at their sites.
pub static HAS_SITES: AtomicBool = AtomicBool::new(false);

pub fn has_counted() -> bool {
    HAS_COUNTED.load(Relaxed) || gs_base::counts_blocks()
}

/// Called, on a stack of the runtime's, when the gate is closed or the table is crowded.
/// Returns whether the hook should try again.
pub extern "C" fn make_room() -> bool {
    let Some(session) = Session::current() else { return false };
    let Some(in_runtime) = InRuntime::enter(ThreadState::current()) else {
        session.header.reentries.fetch_add(1, Relaxed);
        return false;
    };
    if session.is_closed() {
        gate::switch_off();
        return false;
    }
    process::notice_fork(session, &in_runtime);
    gate::refresh();
    let misses_often = in_runtime.thread.misses_left.get() < 0;
    if misses_often {
        in_runtime.thread.misses_left.set(i64::MAX);
    }
    let has_room = in_runtime.table.get().room > 0;
    let has_grown = (misses_often || !has_room) && add_table(session, &in_runtime).is_some();
    if has_room || has_grown || misses_often {
        return gate::is_in(Mode::Counting);
    }
    session.header.overflows.fetch_add(1, Relaxed);
    false
}

fn add_table(session: Session, in_runtime: &InRuntime<'_>) -> Option<()> {
    let record = identity::register(session, in_runtime)?;
    let index = record.tables.iter().position(|table| table.load(Relaxed) == 0)?;
    let (slots, slot_bytes) = (layout::table_slots(index), size_of::<ArcSlot>() as u64);
    let block = session.allocate_zeroed(slots * slot_bytes)?;
    record.tables[index].store(block.offset, Release);
    if in_runtime.thread.first_counters.get().is_none() && HAS_SITES.load(Relaxed) {
        counters::begin(session, in_runtime.thread);
    }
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
