//! Counters of one byte, which keep what a program touches in the CPU's caches far longer than words would.

use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64};

use crate::layout::{Class, DIGIT_BITS, PAGE_BYTES, PLANE_WORDS, kind};
use crate::shared;

#[repr(C)]
pub struct Plane {
    /// The position of the next plane, or 0.
    link: AtomicU64,
    cells: [AtomicU8; PAGE_BYTES as usize],
}

/// Takes the counts for which there is no room.
static LOST: Plane = Plane { link: AtomicU64::new(0), cells: [const { AtomicU8::new(0) }; _] };

impl Plane {
    fn within(words: &'static [AtomicU64]) -> Option<&'static Plane> {
        let words: &[AtomicU64; PLANE_WORDS] = words.first_chunk()?;
        // SAFETY: a plane has this size and alignment, any bits are one, and the words have no other use.
        Some(unsafe { &*words.as_ptr().cast() })
    }

    pub fn new(owner: u64, offset: u64, class: Class) -> &'static Plane {
        let record = shared::append(kind::DATA, &[owner, offset, class.0], PLANE_WORDS);
        record.and_then(|(_, words)| Plane::within(words)).unwrap_or(&LOST)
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

    fn higher(&self) -> Option<&'static Plane> {
        if self.link.load(Relaxed) == 0 {
            self.link.store(shared::append(kind::DIGITS, &[], PLANE_WORDS)?.0 + 1, Release);
        }
        Plane::within(shared::within_file(self.link.load(Relaxed) as usize, PLANE_WORDS)?)
    }
}
