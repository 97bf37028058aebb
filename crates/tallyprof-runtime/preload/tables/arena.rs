//! Zeroed memory that is never given back.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use crate::access_layout::{
    AccessTable, Accessor, Allocations, AllocatorAccesses, CHUNK_BYTES, Chunk, Digits, LINE_BYTES,
    PlaneBlock, ShadowSet, Tile, TrackedPage,
};
use crate::kernel::Pages;
use crate::layout::Thread;
use crate::link::{Link, address_of};
use crate::sharing_layout::{CacheLines, LineUser, Watch};

/// # Safety
/// Zeros must be a valid value of the type.
pub unsafe trait Zeroed: Sync + 'static {}

// SAFETY: it leads nowhere then.
unsafe impl<T: Sync> Zeroed for Link<T> {}
// SAFETY: as its elements.
unsafe impl<T: Zeroed, const N: usize> Zeroed for [T; N] {}

macro_rules! zeroed {
    ($($type:ty),*) => {$(
        // SAFETY: it consists of atomic integers, links, and tables that are made of those.
        unsafe impl $crate::tables::Zeroed for $type {}
    )*};
}
pub(crate) use zeroed;

zeroed!(
    AtomicU64,
    Thread,
    AccessTable,
    Accessor,
    Allocations,
    AllocatorAccesses,
    CacheLines,
    Digits,
    LineUser
);
zeroed!(PlaneBlock, ShadowSet, Tile, TrackedPage, Watch);

/// Cuts values from chunks. Each starts a cache line, so that threads do not compete for any.
pub struct Arena {
    chunk: Link<Chunk>,
}

/// In memory that a forked child inherits, and the recorder never sees.
static PRIVATE: Arena = Arena { chunk: Link::new() };

fn private_chunk() -> Option<&'static Chunk> {
    // SAFETY: the pages are fresh, and never unmapped.
    unsafe { Pages::new(CHUNK_BYTES as usize)?.into_raw().0.cast::<Chunk>().as_ref() }
}

pub fn allocate<T: Zeroed>() -> Option<&'static T> {
    // SAFETY: those chunks have that size, and are all zeros.
    unsafe { PRIVATE.allocate(&private_chunk) }
}

pub fn allocate_words(count: usize) -> Option<&'static [AtomicU64]> {
    let bytes =
        Some((8 * count as u64).next_multiple_of(LINE_BYTES)).filter(|&it| it <= CHUNK_BYTES - LINE_BYTES)?;
    // SAFETY: `cut` gives each part of a chunk out once.
    Some(unsafe {
        core::slice::from_raw_parts(PRIVATE.cut(bytes, &private_chunk)? as *const AtomicU64, count)
    })
}

impl Arena {
    /// # Safety
    /// Each new chunk must start a cache line, and [`CHUNK_BYTES`] that stay mapped. Past that line they must
    /// be zeros that nothing else uses.
    pub unsafe fn allocate<T: Zeroed>(
        &self,
        new_chunk: &dyn Fn() -> Option<&'static Chunk>,
    ) -> Option<&'static T> {
        const {
            assert!(align_of::<T>() as u64 <= LINE_BYTES && size_of::<T>() as u64 <= CHUNK_BYTES - LINE_BYTES)
        };
        let address = self.cut((size_of::<T>() as u64).next_multiple_of(LINE_BYTES), new_chunk)?;
        // SAFETY: `cut` gives each part of a chunk out once, and zeros are a valid `T`.
        Some(unsafe { &*(address as *const T) })
    }

    fn cut(&self, bytes: u64, new_chunk: &dyn Fn() -> Option<&'static Chunk>) -> Option<u64> {
        loop {
            let chunk = self.chunk.get();
            let (start, taken) =
                (chunk.map_or(0, address_of), chunk.map(|it| it.used.fetch_add(bytes, Relaxed)));
            if let Some(taken) = taken.filter(|&taken| taken <= CHUNK_BYTES - LINE_BYTES - bytes) {
                return Some(start + LINE_BYTES + taken);
            }
            self.chunk.set_if_at(start, new_chunk()?);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::in_threads;

    #[test]
    fn threads_get_zeroed_values_that_share_no_cache_line() {
        // No whole number of these fills a chunk.
        type Value = [AtomicU64; 100];
        let fill = |thread: u64| {
            let value = allocate::<Value>().unwrap();
            assert!(value.iter().all(|word| word.swap(thread + 1, Relaxed) == 0));
            address_of(value)
        };
        let mut starts = in_threads(|thread| Vec::from_iter((0..2000).map(|_| fill(thread)))).concat();
        starts.sort_unstable();
        assert!(starts.iter().all(|start| start.is_multiple_of(LINE_BYTES)));
        assert!(starts.is_sorted_by(|one, next| one + size_of::<Value>() as u64 <= *next));
    }

    #[test]
    fn a_value_ends_within_its_chunk() {
        let chunk = Pages::new(CHUNK_BYTES as usize).unwrap().into_raw().0.cast::<Chunk>();
        let (arena, unused) = (Arena { chunk: Link::new() }, core::cell::Cell::new(Some(chunk)));
        // SAFETY: the pages are fresh, and are given out once.
        let next = || unsafe { arena.allocate::<AtomicU64>(&|| unused.take()?.as_ref()) };
        let lines = (1..CHUNK_BYTES / LINE_BYTES).map(|line| chunk as u64 + line * LINE_BYTES);
        assert!(core::iter::from_fn(next).map(address_of).eq(lines));
    }
}
