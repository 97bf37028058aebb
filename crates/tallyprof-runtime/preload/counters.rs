//! Gives threads their arrays of counters, which call sites and basic blocks add to.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Relaxed, Release};

use crate::gate::GATE;
use crate::layout::WARNING_NO_MEMORY;
use crate::plan_layout::Counters;
use crate::session::Session;
use crate::thread::ThreadState;

/// For one thread.
const MOST_ARRAYS: usize = 256;

/// The program may have written over the offset, so `None` unless a whole array lies there.
pub fn at(session: Session, offset: u64) -> Option<&'static Counters> {
    let start = session.reach(offset, session.header.counter_bytes.load(Relaxed))?.cast::<Counters>();
    // SAFETY: it is aligned and in a view, which is never unmapped, and it holds only atomics.
    (offset != 0 && start.is_aligned()).then(|| unsafe { &*start })
}

/// The counter at a place in an array.
#[inline]
pub fn get(session: Session, array: &'static Counters, place: u32) -> Option<&'static AtomicU64> {
    let is_inside =
        u64::from(place) + 8 <= session.header.counter_bytes.load(Relaxed) && place.is_multiple_of(8);
    // SAFETY: it is an aligned word of that array.
    is_inside.then(|| unsafe { &*((crate::kernel::input(array) + place as usize) as *const AtomicU64) })
}

pub fn allocate(session: Session) -> Option<(&'static Counters, u64)> {
    let offset = session
        .allocate_sparse(&session.header.free_counters, session.header.counter_bytes.load(Relaxed))?
        .offset;
    let counters = at(session, offset)?;
    counters.next.store(0, Relaxed);
    counters.stack_limit.store(u64::MAX, Relaxed);
    Some((counters, offset))
}

/// Gives the calling thread a first array, in place of any that it has inherited.
pub fn begin(session: Session, thread: &ThreadState) {
    let first = if session.is_closed() { None } else { allocate(session) };
    match first {
        Some((counters, _)) => counters.is_outside.store(session.header.counts_within.load(Relaxed), Relaxed),
        // Call sites do without: their calls are hashed.
        None if session.header.spare_counters.load(Relaxed) == 0 => {}
        None => session.warn(WARNING_NO_MEMORY),
    }
    thread.first_counters.set(first);
    thread.count_in(first.map(|(counters, _)| counters));
    GATE.has_own_counters.store(true, Relaxed);
    publish(thread);
}

/// The recorder finds them by the thread's record, which may come earlier or later.
pub fn publish(thread: &ThreadState) {
    let record = thread.record.get().filter(|_| GATE.process.load(Relaxed) != 0);
    if let Some((record, (_, offset))) = record.zip(thread.first_counters.get()) {
        record.counters.store(offset, Release);
    }
}

/// The thread's array for some phases, and whether it is new.
pub fn for_phases(session: Session, first: &'static Counters, key: u64) -> Option<(&'static Counters, bool)> {
    let mut last = first;
    for index in 0..MOST_ARRAYS + 2 {
        if last.phase_key.load(Relaxed) == key && last.is_outside.load(Relaxed) == 0 {
            return Some((last, false));
        }
        let Some(next) = at(session, last.next.load(Relaxed)) else {
            let (new, offset) = (index < MOST_ARRAYS || key == 0).then(|| allocate(session))??;
            new.phase_key.store(key, Relaxed);
            last.next.store(offset, Release);
            return Some((new, true));
        };
        last = next;
    }
    None
}
