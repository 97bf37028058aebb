//! Tells whether the shared memory's header is as the runtime can have left it.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::warnings::{LASTING, OF_MARKERS};
use crate::layout::{self, Header, OWNER_DIED};
use crate::sys::shared::SharedMemory;

pub struct HeaderCheck {
    settings: [u64; 15],
    life: u32,
    top: u64,
    last_process: u64,
}

/// What only the recorder writes, before the program starts.
fn settings(header: &Header) -> [u64; 15] {
    [
        header.file_bytes.load(Relaxed),
        header.pid_namespace.load(Relaxed),
        header.address_space_bytes.load(Relaxed),
        header.recorder_filters.load(Relaxed),
        header.timer_period_ns.load(Relaxed),
        header.tick_ns.load(Relaxed),
        header.timer_user_only.load(Relaxed),
        header.most_timers.load(Relaxed),
        header.patches_entries.load(Relaxed),
        header.has_probes.load(Relaxed),
        header.hides_filters.load(Relaxed),
        header.counter_bytes.load(Relaxed),
        header.spare_counters.load(Relaxed),
        header.counts_within.load(Relaxed),
        header.tracks_heap.load(Relaxed),
    ]
}

impl HeaderCheck {
    pub fn new(header: &Header) -> HeaderCheck {
        HeaderCheck {
            settings: settings(header),
            life: header.recorder_life.load(Relaxed),
            top: header.top.load(Relaxed),
            last_process: 0,
        }
    }

    pub fn expect_recorder_gone(&mut self) {
        self.life = OWNER_DIED;
    }

    pub fn holds_for(&mut self, header: &Header) -> bool {
        let highest_free = header
            .free
            .iter()
            .chain([&header.free_counters, &header.free_planes])
            .map(|list| list.first())
            .max();
        let (top, [file_bytes, ..]) = (header.top.load(Acquire), self.settings);
        let known = LASTING.iter().chain(OF_MARKERS).fold(0, |bits, (bit, _)| bits | bit);
        let last_process = header.last_process.load(Relaxed);
        settings(header) == self.settings
            && std::mem::replace(&mut self.last_process, last_process) <= last_process
            && header.recorder_life.load(Relaxed) == self.life
            && (std::mem::replace(&mut self.top, top)..=file_bytes).contains(&top)
            && top.is_multiple_of(layout::SMALLEST_BLOCK)
            && highest_free < Some(top)
            && header.warnings.load(Relaxed) & !known == 0
            && header.accesses_paused.load(Relaxed) <= 1
    }
}

/// Nothing is ever written between the header and the first block.
pub fn has_stray_writes(memory: &SharedMemory) -> bool {
    let start = size_of::<Header>() as u64;
    memory.copy(start, layout::HEADER_BYTES - start).is_none_or(|gap| gap.iter().any(|&byte| byte != 0))
}
