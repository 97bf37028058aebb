//! Reads a thread's arc tables, and accounts for the work that the hooks did in them.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use rustc_hash::FxHashMap;
use tallyprof_profile::Statistic;

use super::pool::Pool;
use crate::event::CountedArc;
use crate::layout::{self, ArcSlot, Thread};
use crate::sys::shared::SharedMemory;

const SLOT_BYTES: u64 = size_of::<ArcSlot>() as u64;

/// The calls already read from each slot of a running thread, by the slot's offset.
pub type Taken = FxHashMap<u64, u64>;

/// An arc never moves, so its distance from its first slot gives the probes of every call to it,
/// and the hooks need not count them.
#[derive(Default)]
pub struct TableReader {
    /// By hook: `mcount`, `__fentry__`, a patched entry.
    calls: [u64; 3],
    /// By the slots tried: 1, 2, up to 4, up to 8, more.
    lengths: [u64; 5],
    search_probes: u64,
    longest_probe: u64,
    pool: Pool,
}

/// The offset and the size in bytes of each of a thread's tables.
pub fn blocks(thread: &Thread) -> impl Iterator<Item = (u64, u64)> {
    let offsets = thread.tables.iter().map(|table| table.load(Acquire)).take_while(|&offset| offset != 0);
    offsets.enumerate().map(|(index, offset)| (offset, layout::table_slots(index) * SLOT_BYTES))
}

fn add(total: &mut u64, amount: u64) {
    *total = total.saturating_add(amount);
}

impl TableReader {
    /// Returns the calls made since the last reading, or `None` if a table is not where it is said to be.
    pub fn read(
        &mut self,
        memory: &SharedMemory,
        blocks: &[(u64, u64)],
        taken: &mut Taken,
    ) -> Option<Vec<CountedArc>> {
        let mut arcs = Vec::new();
        for &(table, bytes) in blocks {
            let mut used = 0;
            for (slot, place) in memory.slice::<ArcSlot>(table, bytes / SLOT_BYTES)?.iter().zip(0..) {
                let callee = slot.callee.load(Acquire);
                if callee <= layout::CLAIMED {
                    continue;
                }
                used += SLOT_BYTES;
                let (caller, total) = (slot.caller.load(Relaxed), slot.calls.load(Relaxed));
                let calls =
                    total.saturating_sub(taken.insert(table + place * SLOT_BYTES, total).unwrap_or(0));
                if calls > 0 {
                    let arc = CountedArc { caller, callee, calls };
                    self.account(&arc, slot.hook.load(Relaxed), probes(&arc, place, bytes / SLOT_BYTES));
                    arcs.push(arc);
                }
            }
            self.pool.note(table, bytes, used);
        }
        Some(arcs)
    }

    fn account(&mut self, arc: &CountedArc, hook: u64, probes: u64) {
        add(&mut self.calls[hook.min(layout::HOOK_PATCH) as usize], arc.calls);
        add(&mut self.lengths[(probes.next_power_of_two().ilog2() as usize).min(4)], arc.calls);
        if probes > 1 {
            add(&mut self.search_probes, arc.calls.saturating_mul(probes));
        }
        self.longest_probe = self.longest_probe.max(probes);
    }

    pub fn as_account(&self) -> impl Iterator<Item = (Statistic, u64)> {
        let [first, searches @ ..] = self.lengths;
        let counts = [
            (Statistic::McountCalls, self.calls[0]),
            (Statistic::FentryCalls, self.calls[1]),
            (Statistic::PatchedCalls, self.calls[2]),
            (Statistic::FirstProbeHits, first),
            (Statistic::TableSearches, searches.into_iter().fold(0, u64::saturating_add)),
            (Statistic::SearchProbes, self.search_probes),
            (Statistic::LongestProbe, self.longest_probe),
            (Statistic::ProbeLength1, first),
            (Statistic::ProbeLength2, searches[0]),
            (Statistic::ProbeLength3To4, searches[1]),
            (Statistic::ProbeLength5To8, searches[2]),
            (Statistic::ProbeLengthOver8, searches[3]),
        ];
        counts
            .into_iter()
            .chain(self.pool.usage().as_account(Statistic::ArcTableBytes, Statistic::ArcTableUnusedBytes))
    }
}

/// How many slots a hook tries before it reaches this arc at `place`.
fn probes(arc: &CountedArc, place: u64, slots: u64) -> u64 {
    let first = layout::hash(arc.callee, arc.caller) / SLOT_BYTES;
    place.wrapping_sub(first).wrapping_mul(layout::PROBE_STRIDE_INVERSE) % slots + 1
}
