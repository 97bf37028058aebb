//! Counters of one byte, which keep what a program touches in the CPU's caches far longer than words would.

use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64};

use crate::layout::{COUNTER_PAGE_WORDS, Class, DIGIT_BITS, PAGE_BYTES, kind};
use crate::shared;

#[repr(C)]
pub struct CounterPage {
    /// The position of the next counter page, or 0.
    link: AtomicU64,
    cells: [AtomicU8; PAGE_BYTES as usize],
}

/// Takes the counts for which there is no room.
static LOST: CounterPage = CounterPage { link: AtomicU64::new(0), cells: [const { AtomicU8::new(0) }; _] };

impl CounterPage {
    fn within(words: &'static [AtomicU64]) -> Option<&'static CounterPage> {
        let words: &[AtomicU64; COUNTER_PAGE_WORDS] = words.first_chunk()?;
        // SAFETY: a counter page has this size and alignment, any bits are one, and the words have no other use.
        Some(unsafe { &*words.as_ptr().cast() })
    }

    pub fn new(owner: u64, offset: u64, class: Class) -> &'static CounterPage {
        let record = shared::append(kind::DATA, &[owner, offset, class.0], COUNTER_PAGE_WORDS);
        record.and_then(|(_, words)| CounterPage::within(words)).unwrap_or(&LOST)
    }

    #[inline(always)]
    pub fn add_one(&self, address: u64) {
        let cell = &self.cells[(address % PAGE_BYTES) as usize];
        let count = cell.load(Relaxed).wrapping_add(1);
        cell.store(count, Release);
        if count.is_multiple_of(1 << DIGIT_BITS) {
            self.carry(address);
        }
    }

    #[cold]
    #[inline(never)]
    extern "C" fn carry(&self, address: u64) {
        self.higher().into_iter().for_each(|higher| higher.add_one(address));
    }

    fn higher(&self) -> Option<&'static CounterPage> {
        if self.link.load(Relaxed) == 0 {
            self.link.store(shared::append(kind::DIGITS, &[], COUNTER_PAGE_WORDS)?.0 + 1, Release);
        }
        CounterPage::within(shared::within_file(self.link.load(Relaxed) as usize, COUNTER_PAGE_WORDS)?)
    }
}
