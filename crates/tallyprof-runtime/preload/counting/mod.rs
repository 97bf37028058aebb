//! Counts calls, in a table of arcs for each thread.

#[cfg(target_arch = "aarch64")]
mod aarch64;
mod early;
mod tables;
#[cfg(target_arch = "x86_64")]
mod x86_64;

use core::sync::atomic::Ordering::Relaxed;

#[cfg(target_arch = "aarch64")]
use self::aarch64 as cpu;
use self::cpu::count_call;
pub use self::cpu::count_patched;
pub use self::early::EARLY_COUNT;
use self::early::{EARLY_CALLS, EARLY_CAPACITY};
pub use self::tables::{HAS_SITES, has_counted};
#[cfg(target_arch = "x86_64")]
use self::x86_64 as cpu;
use crate::session::Session;

/// Counts the first `count` early calls. Those after them were caused by the runtime's start.
pub fn count_early_calls(session: Session, count: usize) {
    session.header.reentries.fetch_add((EARLY_COUNT.load(Relaxed) - count) as u64, Relaxed);
    session.header.overflows.fetch_add(count.saturating_sub(EARLY_CAPACITY) as u64, Relaxed);
    for [callee, caller, hook] in EARLY_CALLS.iter().take(count) {
        count_call(callee.load(Relaxed), caller.load(Relaxed), hook.load(Relaxed));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::layout::{self, ArcSlot, HOOK_FENTRY};
    use crate::testing::{in_threads, session};
    use crate::thread::ThreadState;

    type Calls = BTreeMap<(u64, u64), u64>;

    /// Counts the calls in the calling thread, and returns what each of its tables holds then.
    fn count(calls: &Calls) -> Vec<Calls> {
        let session = session();
        for round in 0..calls.values().copied().max().unwrap() {
            let arcs = calls.iter().filter(|&(_, &count)| count > round);
            arcs.for_each(|(&(callee, caller), _)| count_call(callee, caller, HOOK_FENTRY));
        }
        let read = |(index, offset): (usize, u64)| {
            let slots = layout::table_slots(index);
            let start = session.reach(offset, slots * size_of::<ArcSlot>() as u64).unwrap();
            // SAFETY: it is a table of this size.
            let slots = unsafe { core::slice::from_raw_parts(start.cast::<ArcSlot>(), slots as usize) };
            let used = slots.iter().filter(|slot| slot.callee.load(Relaxed) != 0);
            used.map(|it| ((it.callee.load(Relaxed), it.caller.load(Relaxed)), it.calls.load(Relaxed)))
                .collect()
        };
        let offsets = ThreadState::current().record.get().unwrap().tables.iter().map(|it| it.load(Relaxed));
        offsets.take_while(|&offset| offset != 0).enumerate().map(read).collect()
    }

    fn sum(tables: &[Calls]) -> Calls {
        let mut sum = Calls::new();
        tables.iter().flatten().for_each(|(&arc, calls)| *sum.entry(arc).or_default() += calls);
        sum
    }

    #[test]
    fn each_threads_tables_add_up_to_its_calls_as_they_grow() {
        in_threads(|thread| {
            let calls = Calls::from_iter(
                (0..5000).map(|it| ((4096 + it % 70 * 16, 8192 + it / 70), 1 + (it + thread) % 5)),
            );
            let tables = count(&calls);
            assert_eq!(sum(&tables), calls);
            assert!(tables.len() >= 4);
            assert!(
                tables
                    .iter()
                    .enumerate()
                    .all(|(index, it)| it.len() as u64 <= layout::table_slots(index) / 4)
            );
        });
    }

    #[test]
    fn arcs_with_the_same_first_slot_stay_apart() {
        let arcs = (1..=20u64).flat_map(|it| [((4096, it << 32), it), ((it << 32, 4096), 2 * it)]);
        let calls = Calls::from_iter(arcs);
        in_threads(|_| assert_eq!(sum(&count(&calls)), calls));
    }
}
