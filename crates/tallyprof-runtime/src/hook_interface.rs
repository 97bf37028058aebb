//! What the hooks in an instrumented module and the runtime agree on. Both compile this file.
//!
//! Users keep their instrumented programs, so this is a promise. A change takes a new [`VERSION`], and
//! the runtime goes on serving the old one.

use core::sync::atomic::AtomicUsize;

/// A module has a [`Note`] of this name and type.
pub const NOTE_NAME: &[u8] = b"tallyprof\0";
pub const VERSION: u32 = 2;
/// Hooks of version 1 make the same requests, and look their pages up in so many bytes. All zeros, those have none.
pub const FIRST_VERSION_CACHE_BYTES: usize = 19 << 20;

#[repr(C)]
pub struct Note {
    name_bytes: u32,
    content_bytes: u32,
    pub version: u32,
    name: [u8; NOTE_NAME.len()],
    /// The distance from here to the module's [`HookSwitch`].
    pub switch: i32,
}

impl Note {
    pub fn is_ours(&self) -> bool {
        self.name_bytes as usize == NOTE_NAME.len() && self.name.iter().eq(NOTE_NAME)
    }
}

/// Zeros until the runtime fills it in.
#[repr(C)]
pub struct HookSwitch {
    /// From the thread pointer to the word that points to the thread's cache.
    pub cache_slot: AtomicUsize,
    /// A [`Count`].
    pub count: AtomicUsize,
}

/// Takes an address, a size, one of the requests below, a return address, and for a copy its source.
pub type Count = extern "C" fn(u64, u64, u32, u64, u64);

pub const READ: u32 = 0;
pub const WRITE: u32 = 1;
/// Added to those two: the access is counted, and the counter in its record or the cell in its tile has wrapped.
pub const RECORD_WRAPPED: u32 = 16;
pub const CELL_WRAPPED: u32 = 32;
/// A call of `memcpy` or `memmove`.
pub const COPY: u32 = 4;
pub const FILL: u32 = 5;
/// The module is starting.
pub const START: u32 = 8;

/// A thread's cache has a word for each of so many pages: the distance from itself to the page's shadow set. That starts
/// with its tag. So a word of 0 leads to a tag of 0, and needs no test of its own.
pub const CACHE_PAGES: usize = 1 << 16;
/// Keeps a null pointer from having the tag 0.
pub const TAG_BIAS: u64 = 0x0b00_0000;
/// Where a shadow set has its records, of 32 bytes for each 16 of the page.
pub const RECORDS: usize = 64;
/// Where a record has its counters.
pub const COUNTERS: usize = 16;
/// From a cell of a tile to that of the next class.
pub const PLANE_BYTES: u64 = 4096;
