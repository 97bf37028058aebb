//! What the threads of one emulated process share.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::layout::{kind, state};
use crate::shared;
use crate::space::Space;

pub struct Process {
    pub space: Space,
    /// The host's address of the program's address 0. Known from the first translation on.
    pub host_base: Option<u64>,
    /// The first counter of each block, by owner and offsets. QEMU may translate a block many times.
    blocks: BTreeMap<(u64, Vec<u64>), usize>,
}

static PROCESS: Mutex<Process> =
    Mutex::new(Process { space: Space::new(), host_base: None, blocks: BTreeMap::new() });

pub fn lock() -> MutexGuard<'static, Process> {
    PROCESS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Process {
    /// Returns the first counter of the block with these instructions, the first of which the host
    /// has at `host_address`.
    pub fn block(&mut self, addresses: &[u64], host_address: u64) -> usize {
        // By now QEMU has mapped the program, its loader and its stack.
        self.host_base.get_or_insert_with(|| {
            let base = host_address.wrapping_sub(addresses[0]);
            let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
            shared::append_with_text(kind::START, &[base, addresses[0]], &maps);
            base
        });
        let span = self.space.span(addresses[0]);
        let offsets = addresses.iter().map(|address| address.wrapping_sub(span.origin)).collect();
        *self.blocks.entry((span.owner, offsets)).or_insert_with_key(|(owner, offsets)| {
            let count = offsets.len() as u64;
            let counter = shared::header(state::CODE_COUNTERS).fetch_add(1 + 2 * count, Relaxed);
            shared::append(kind::BLOCK, &[&[*owner, counter, count], offsets.as_slice()].concat(), 0);
            counter as usize
        })
    }
}
