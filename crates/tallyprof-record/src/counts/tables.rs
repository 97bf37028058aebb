//! Reads a thread's arc tables, and accounts for the work that the hooks did in them.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use rustc_hash::FxHashMap;
use tallyprof_profile::Statistic;

use crate::event::CountedArc;
use crate::layout::{self, ArcSlot, Thread};
use crate::runtime::block_usage::BlockUsage;
use crate::sys::shared::SharedMemory;

const SLOT_BYTES: u64 = size_of::<ArcSlot>() as u64;
const HIGHEST_ADDRESS: u64 = 1 << 56;
/// Below this, the clock is not worth reading.
const SURELY_POSSIBLE_CALLS: u64 = 1 << 16;

/// The calls already read from each slot of a running thread, by the slot's offset.
pub type CallsRead = FxHashMap<u64, u64>;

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
    blocks: BlockUsage,
}

/// The offset and the size in bytes of each of a thread's tables. `None` if they make no sense.
pub fn blocks(memory: &SharedMemory, thread: &Thread) -> Option<Vec<(u64, u64)>> {
    let mut blocks = Vec::new();
    // Latest first: the thread may be adding to them, and a gap is then sure to be damage.
    for (index, table) in thread.tables.iter().enumerate().rev() {
        let (offset, bytes) = (table.load(Acquire), layout::table_slots(index) * SLOT_BYTES);
        if offset != 0 || !blocks.is_empty() {
            blocks.push(memory.is_block(offset, bytes).then_some((offset, bytes))?);
        }
    }
    Some(blocks)
}

fn add(total: &mut u64, amount: u64) {
    *total = total.saturating_add(amount);
}

impl TableReader {
    /// Returns the calls made since the last reading, and whether all the slots made sense.
    pub fn read(
        &mut self,
        memory: &SharedMemory,
        blocks: &[(u64, u64)],
        taken: &mut CallsRead,
    ) -> (Vec<CountedArc>, bool) {
        let (mut arcs, mut is_sound) = (Vec::new(), true);
        for &(table, bytes) in blocks {
            let mut used = 0;
            for part in memory.written_parts(table..table + bytes) {
                let slots = memory.slice::<ArcSlot>(part.start, (part.end - part.start) / SLOT_BYTES);
                is_sound &= slots.is_some();
                for (slot, offset) in slots.unwrap_or_default().iter().zip(part.step_by(SLOT_BYTES as usize))
                {
                    // A slot is claimed before anything else is written in it, so that is read last.
                    let content =
                        slot.caller.load(Acquire) | slot.calls.load(Acquire) | slot.hook.load(Acquire);
                    let callee = slot.callee.load(Acquire);
                    if callee <= layout::CLAIMED {
                        is_sound &= content == 0 || callee == layout::CLAIMED;
                        continue;
                    }
                    used += SLOT_BYTES;
                    match new_calls(memory, slot, callee, taken.entry(offset).or_default()) {
                        Some((arc, _)) if arc.calls == 0 => {}
                        Some((arc, hook)) => {
                            let probes = probes(&arc, (offset - table) / SLOT_BYTES, bytes / SLOT_BYTES);
                            self.account(&arc, hook, probes);
                            arcs.push(arc);
                        }
                        None => is_sound = false,
                    }
                }
            }
            self.blocks.note(table, bytes, used);
        }
        (arcs, is_sound)
    }

    fn account(&mut self, arc: &CountedArc, hook: u64, probes: u64) {
        add(&mut self.calls[hook as usize], arc.calls);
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
        let bytes = self.blocks.usage().as_account(Statistic::ArcTableBytes, Statistic::ArcTableUnusedBytes);
        counts.into_iter().chain(bytes)
    }
}

/// What a slot has gained, and its hook. `None` if no hook can have left it like this.
fn new_calls(
    memory: &SharedMemory,
    slot: &ArcSlot,
    callee: u64,
    taken: &mut u64,
) -> Option<(CountedArc, u64)> {
    let (caller, total, hook) =
        (slot.caller.load(Relaxed), slot.calls.load(Relaxed), slot.hook.load(Relaxed));
    let is_possible = !(HIGHEST_ADDRESS..layout::FIRST_PATCHED_CALLEE).contains(&callee)
        && hook <= layout::HOOK_PATCH
        && total > 0
        && (total < SURELY_POSSIBLE_CALLS || total <= memory.most_by_one_thread());
    let calls = total.checked_sub(*taken).filter(|_| is_possible)?;
    *taken = total;
    Some((CountedArc { caller, callee, calls }, hook))
}

/// How many slots a hook tries before it reaches this arc at `place`.
fn probes(arc: &CountedArc, place: u64, slots: u64) -> u64 {
    let first = layout::hash(arc.callee, arc.caller) / SLOT_BYTES;
    place.wrapping_sub(first).wrapping_mul(layout::PROBE_STRIDE_INVERSE) % slots + 1
}
