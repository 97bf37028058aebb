//! Zeroed memory that is never given back, and the links that join its pieces. Nothing here locks.

use core::mem::size_of;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::moving::Move;
use crate::access_layout::{self, AccessTable, CHUNK_BYTES, Chunk, LINE_BYTES};
use crate::kernel::{self, Pages};
use crate::process;
use crate::session::Session;

/// # Safety
/// Zeros must be a valid value of the type, and all that changes in it must be atomic.
pub unsafe trait Zeroed: 'static {}

// SAFETY: an atomic integer.
unsafe impl Zeroed for AtomicU64 {}
// SAFETY: as its elements.
unsafe impl<T: Zeroed, const N: usize> Zeroed for [T; N] {}

macro_rules! zeroed {
    ($($type:ty),*) => {$(
        // SAFETY: it consists of atomic integers, and of arenas and maps that are made of those.
        unsafe impl $crate::memory::arena::Zeroed for $type {}
    )*};
}
pub(super) use zeroed;

zeroed!(
    Chunk,
    access_layout::TrackedPage,
    access_layout::ShadowSet,
    access_layout::ShadowPage,
    access_layout::Allocations,
    access_layout::Watch,
    access_layout::LineUser
);

pub fn address_of<T>(piece: &'static T) -> u64 {
    kernel::input(piece) as u64
}

/// Follows a link that is 0, or was made from a `&'static T`. Each kind of link has one type, and
/// only this module's users write them.
pub fn at<T: Zeroed>(address: u64) -> Option<&'static T> {
    // SAFETY: see above; pieces live for ever.
    unsafe { (address as *const T).as_ref() }
}

pub fn follow<T: Zeroed>(link: &AtomicU64) -> Option<&'static T> {
    at(link.load(Acquire))
}

/// What `link` leads to, made first if need be. Of two that are made at once, one is wasted.
pub fn follow_or<T: Zeroed>(
    link: &AtomicU64,
    make: impl FnOnce() -> Option<&'static T>,
) -> Option<&'static T> {
    follow(link).or_else(|| {
        let made = make()?;
        link.compare_exchange(0, address_of(made), AcqRel, Acquire).map_or_else(at, |_| Some(made))
    })
}

pub fn push<T>(head: &AtomicU64, piece: &'static T, next: &AtomicU64) {
    let _ = head.fetch_update(Release, Relaxed, |first| {
        next.store(first, Relaxed);
        Some(address_of(piece))
    });
}

pub fn list<T: Zeroed>(head: &AtomicU64, next: fn(&T) -> &AtomicU64) -> impl Iterator<Item = &'static T> {
    core::iter::successors(follow(head), move |&piece| follow(next(piece)))
}

/// Cuts pieces from a chunk. Each starts a cache line, so that threads do not compete for any.
pub struct Arena {
    chunk: AtomicU64,
}

/// A forked child inherits this memory, and the recorder never sees it.
static PRIVATE: Arena = Arena { chunk: AtomicU64::new(0) };

pub fn private<T: Zeroed>() -> Option<&'static T> {
    at(PRIVATE.cut(size_of::<T>() as u64, || Some(Pages::new(CHUNK_BYTES as usize)?.into_raw().0 as u64))?)
}

impl Arena {
    fn cut(&self, bytes: u64, new_chunk: impl Fn() -> Option<u64>) -> Option<u64> {
        let bytes = bytes.next_multiple_of(LINE_BYTES);
        loop {
            let start = self.chunk.load(Acquire);
            let taken = at::<Chunk>(start).map(|chunk| LINE_BYTES + chunk.used.fetch_add(bytes, Relaxed));
            if let Some(offset) = taken.filter(|offset| offset + bytes <= CHUNK_BYTES) {
                return Some(start + offset);
            }
            let _ = self.chunk.compare_exchange(start, new_chunk()?, AcqRel, Relaxed);
        }
    }

    /// Memory that the recorder finds through `table`.
    pub fn shared(&self, table: &AccessTable, bytes: u64) -> Option<u64> {
        self.cut(bytes, || {
            let session = Session::current()?;
            if session.is_closed() {
                process::switch_off();
                return None;
            }
            let block = session.allocate_zeroed(CHUNK_BYTES)?;
            kernel::populate(block.start, CHUNK_BYTES as usize);
            let chunk: &Chunk = at(block.start as u64)?;
            chunk.address.store(block.start as u64, Relaxed);
            let _move = Move::begin(table);
            let _ = table.chunks.fetch_update(Release, Relaxed, |first| {
                chunk.next.store(first, Relaxed);
                Some(block.offset)
            });
            Some(block.start as u64)
        })
    }
}
