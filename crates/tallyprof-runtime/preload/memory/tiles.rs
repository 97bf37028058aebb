//! A thread's counts by site and offset.

use core::ops::Range;
use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;

use super::shards::{RecentDigits, Shard};
use crate::access_layout::{
    AccessClass, DIGITS, Digits, GRANULE_BYTES, GROUP_BYTES, PAGE_BYTES, SMALL_TILE_BYTES, Target, Tile,
};
use crate::hook_interface::PLANE_BYTES;
use crate::link::address_of;
use crate::session::Session;

impl Tile {
    pub fn offsets(&self) -> Range<u64> {
        self.first.load(Relaxed)..self.first.load(Relaxed) + u64::from(self.bytes.load(Relaxed))
    }

    /// The address of a cell in the first plane.
    #[inline]
    pub fn cell(&self, offset: u64) -> u64 {
        self.cells.load(Relaxed) + (offset & (u64::from(self.bytes.load(Relaxed)) - 1))
    }
}

/// # Safety
/// `cell` must be one in the first plane of a group.
#[inline]
pub unsafe fn in_plane(cell: u64, class: AccessClass) -> &'static AtomicU8 {
    // SAFETY: passed on to the caller.
    unsafe { &*((cell + (class.0 % AccessClass::PLANES) as u64 * PLANE_BYTES) as *const AtomicU8) }
}

/// No handler can come between the two words unnoticed: the digits' address is mixed into the key.
impl RecentDigits {
    #[inline]
    fn find(&self, key: u64) -> Option<(&'static Digits, usize)> {
        let digits = self.digits.get()?;
        let word = self.key.load(Relaxed) ^ address_of(digits).rotate_left(32);
        (word >> 8 == key).then_some((digits, word as usize % DIGITS))
    }

    fn keep(&self, key: u64, (digits, first): (&'static Digits, usize)) {
        self.digits.set(digits);
        self.key.store((key << 8 | first as u64) ^ address_of(digits).rotate_left(32), Relaxed);
    }
}

impl Shard {
    #[inline]
    pub fn tile(&'static self, target: Target, offset: u64) -> Option<&'static Tile> {
        let bytes = if offset < SMALL_TILE_BYTES { SMALL_TILE_BYTES } else { PAGE_BYTES };
        let first = offset & !(bytes - 1);
        let link = self.tiles.slot_of([first | bytes >> 8, target.0.into()])?;
        link.get_or_init(|| self.new_tile(target, first, bytes))
    }

    #[cold]
    fn new_tile(&'static self, target: Target, first: u64, bytes: u64) -> Option<&'static Tile> {
        let place = if bytes == PAGE_BYTES { self.counts().new_group()? } else { self.small_place()? };
        let cells = Session::current()?.reach(place, GROUP_BYTES - place % PAGE_BYTES)?;
        let tile = self.counts().allocate::<Tile>()?;
        tile.target.store(target.0, Relaxed);
        tile.bytes.store(bytes as u32, Relaxed);
        tile.first.store(first, Relaxed);
        tile.place.store(place, Relaxed);
        tile.cells.store(cells as u64, Relaxed);
        tile.allocations.set(self.allocations(target.site())?);
        self.counts().table().tiles.push(tile);
        Some(tile)
    }

    fn small_place(&self) -> Option<u64> {
        let next = |place: u64| (!place.is_multiple_of(PAGE_BYTES)).then_some(place + SMALL_TILE_BYTES);
        self.next_small_place.fetch_update(Relaxed, Relaxed, next).ok().or_else(|| {
            self.counts()
                .new_group()
                .inspect(|group| self.next_small_place.store(group + SMALL_TILE_BYTES, Relaxed))
        })
    }

    /// The digits that have a cell for `offset`, and its index. `stride` is a power of two.
    #[inline]
    fn digits(
        &self,
        target: Target,
        class: AccessClass,
        offset: u64,
        [stride, weight]: [u32; 2],
    ) -> Option<(&'static Digits, usize)> {
        let index = offset >> stride.trailing_zeros();
        let first = (index - index % DIGITS as u64) * u64::from(stride);
        let kind = u64::from(target.0) << 32 | u64::from(weight << 16 | stride << 8) | class.0 as u64;
        let digits = self.digits.slot_of([first, kind])?.get_or_init(|| {
            let digits = self.counts().allocate::<Digits>()?;
            digits.first.store(first, Relaxed);
            digits.target.store(target.0, Relaxed);
            digits.class.store(class.0 as u32, Relaxed);
            digits.stride.store(stride, Relaxed);
            digits.weight.store(weight, Relaxed);
            self.counts().table().digits.push(digits);
            Some(digits)
        })?;
        Some((digits, index as usize % DIGITS))
    }

    /// A cell has wrapped so often. Most accesses are aligned, and their digits need no cell for other offsets.
    #[inline]
    pub fn carry(
        &self,
        cell: &AtomicU8,
        class: AccessClass,
        times: u64,
        place: impl FnOnce() -> (Target, u64),
    ) -> Option<()> {
        let (cell, width) = (cell.as_ptr() as u64, class.width().clamp(1, GRANULE_BYTES));
        let stride = if cell & (width - 1) == 0 { width } else { 1 };
        // No tile is smaller, so the cells with one key have the same digits.
        let key = (cell / SMALL_TILE_BYTES) << 1 | u64::from(stride == 1);
        let recent = &self.recent_digits[(key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 52) as usize];
        let (digits, first) = match recent.find(key) {
            Some(found) => found,
            None => {
                let (target, offset) = place();
                let found =
                    self.digits(target, class, offset - offset % SMALL_TILE_BYTES, [stride as u32, 256])?;
                recent.keep(key, found);
                found
            }
        };
        digits.add(
            self.counts(),
            first + ((cell % SMALL_TILE_BYTES) >> stride.trailing_zeros()) as usize,
            times,
        )
    }

    /// Needs no tile.
    #[inline]
    pub fn add(&self, target: Target, class: AccessClass, offset: u64, amount: u64) -> Option<()> {
        let stride = if offset.is_multiple_of(GRANULE_BYTES) { GRANULE_BYTES as u32 } else { 1 };
        let (digits, index) = self.digits(target, class, offset, [stride, 1])?;
        digits.add(self.counts(), index, amount)
    }

    #[inline]
    pub fn mark_read(&self, target: Target, mut offsets: Range<u64>) -> Option<()> {
        const BYTES: u64 = 8 * DIGITS as u64;
        while !offsets.is_empty() {
            let (digits, _) = self.digits(target, AccessClass::READ_BYTES, offsets.start, [8, 1])?;
            let first = offsets.start - offsets.start % BYTES;
            let (start, end) = (offsets.start - first, (offsets.end - first).min(BYTES));
            for (word, index) in digits.cells.iter().zip(0..end.div_ceil(64)).skip(start as usize / 64) {
                let below = |bit: u64| !u64::MAX.unbounded_shl(bit.saturating_sub(64 * index) as u32);
                let bits = below(end) & !below(start);
                if word.load(Relaxed) & bits != bits {
                    word.fetch_or(bits, Relaxed);
                }
            }
            offsets.start = first + BYTES;
        }
        Some(())
    }
}
