//! The cache lines that threads share, as the runtime keeps them beside `access_layout`'s counts. Both sides compile this.

use core::sync::atomic::{AtomicU32, AtomicU64};

use crate::access_units::{GRANULE_BYTES, LINE_BYTES, LINES};
use crate::link::{Link, list_nodes};

list_nodes!(Watch, LineUser);

/// The cache lines of a page that several threads have touched. The recorder does not see them.
#[repr(C)]
pub struct CacheLines {
    pub holders: [AtomicU32; LINES],
    /// The number of transfers, and above those 16 bits the shard that made the last.
    pub histories: [AtomicU32; LINES],
    /// The latest, which may have ended.
    pub watches: [Link<Watch>; LINES],
}

/// A line is watched once it has changed hands so often. That doubles with every so many watches,
/// which bounds their memory and still lets in any line that matters.
pub const fn watch_threshold(watches: u64) -> u64 {
    let doublings = watches / 16_384;
    4 << if doublings < 13 { doublings } else { 13 }
}

/// A cache line that has changed hands several times, until it gets a new owner.
#[repr(C)]
pub struct Watch {
    pub next: Link<Watch>,
    pub address: AtomicU64,
    /// Of the objects in its granules.
    pub owners: [AtomicU64; (LINE_BYTES / GRANULE_BYTES) as usize],
    pub earlier_transfers: AtomicU64,
    pub users: Link<LineUser>,
    /// For a line on a stack, if its frame was found: the `Code` there, the stack pointer, the frame pointer and the top.
    pub frame: [AtomicU64; 4],
    /// The rest is the runtime's own.
    pub holder: AtomicU64,
    pub version: AtomicU64,
    pub is_first: AtomicU64,
}

pub const WRITERS: usize = 8;

/// One thread's use of a watched line. Arrays of two are for reads and for writes.
#[repr(C)]
pub struct LineUser {
    pub next: Link<LineUser>,
    pub shard: AtomicU64,
    pub transfers: AtomicU64,
    pub accesses: [AtomicU64; 2],
    /// For each byte, after how many of those transfers it used it.
    pub uses: [[AtomicU64; LINE_BYTES as usize]; 2],
    /// The first instructions that wrote it: each one's `Code`, a bit for each byte that it wrote, and its writes.
    pub writers: [[AtomicU64; 3]; WRITERS],
    /// The rest is the runtime's own.
    pub used_since_transfer: [AtomicU64; 2],
    pub version_seen: AtomicU64,
    pub took_to_read: AtomicU64,
}
