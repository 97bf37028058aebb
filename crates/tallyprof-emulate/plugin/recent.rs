//! The counter pages that a thread has used lately, by page and by QEMU's description of the access.

use std::cell::Cell;

use crate::counter_page::CounterPage;
use crate::layout::PAGE_BYTES;
use crate::space;

const GOLDEN_RATIO: u32 = 0x9e37_79b9;

#[derive(Clone, Copy)]
#[repr(align(32))]
struct Entry {
    page: u64,
    /// The description, and the version of the address space in which the counter page was right.
    tag: u64,
    counter_page: Option<&'static CounterPage>,
    is_write: bool,
}

/// `SLOTS` is a power of two.
pub struct Recent<const SLOTS: usize>([Cell<Entry>; SLOTS]);

impl<const SLOTS: usize> Recent<SLOTS> {
    pub const fn new() -> Self {
        Recent([const { Cell::new(Entry { page: 0, tag: 0, counter_page: None, is_write: false }) }; SLOTS])
    }

    /// Neighbouring pages get neighbouring slots.
    #[inline(always)]
    fn slot(&self, page: u64, description: u32) -> &Cell<Entry> {
        let start = description.wrapping_mul(GOLDEN_RATIO) >> (u32::BITS - SLOTS.ilog2());
        &self.0[start.wrapping_add(page as u32) as usize % SLOTS]
    }

    /// The counter page, and whether it is one of writes.
    #[inline(always)]
    pub fn find(&self, description: u32, address: u64) -> Option<(&'static CounterPage, bool)> {
        let page = address / PAGE_BYTES;
        let entry = self.slot(page, description).get();
        if entry.page != page || entry.tag != space::version() | u64::from(description) {
            return None;
        }
        Some((entry.counter_page?, entry.is_write))
    }

    /// `version` is that of the address space from before the counter page was looked for.
    pub fn remember(
        &self,
        description: u32,
        address: u64,
        version: u64,
        found: (&'static CounterPage, bool),
    ) {
        let (page, tag) = (address / PAGE_BYTES, version | u64::from(description));
        self.slot(page, description).set(Entry { page, tag, counter_page: Some(found.0), is_write: found.1 });
    }
}
