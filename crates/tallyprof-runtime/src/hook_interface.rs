//! What the hooks in an instrumented module and the runtime agree on. Both compile this file.
//!
//! Users keep their instrumented programs, so this is a promise. A change takes a new [`VERSION`], and
//! the runtime goes on serving the old one.

use core::sync::atomic::{AtomicU64, AtomicUsize};

/// A module has a [`Note`] of this name and type.
pub const NOTE_NAME: &[u8] = b"tallyprof\0";
pub const VERSION: u32 = 1;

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

/// Takes an address, a size, one of the requests below, and for some a return address and a source.
pub type Count = extern "C" fn(u64, u64, u32, u64, u64);

pub const READ: u32 = 0;
pub const WRITE: u32 = 1;
/// Added to those two: the access is counted, and has set the top bit of its cell.
pub const CARRY: u32 = 2;
/// A call of `memcpy` or `memmove`.
pub const COPY: u32 = 4;
pub const FILL: u32 = 5;
/// The module is starting.
pub const START: u32 = 8;

/// A thread's cache is four tables, each with rows for reads and then for writes: the five widths, and
/// the last four again for addresses between cells. A row has a word for each of so many pages.
pub const CACHE_PAGES: usize = 1 << 16;
pub const ROWS: usize = 18;
/// The extra bytes keep the rows' words for one page in different sets of the processor's cache.
pub const ROW_BYTES: usize = 8 * CACHE_PAGES + 192;
const TABLE_BYTES: usize = (ROWS * ROW_BYTES).next_multiple_of(4096);

/// The [`tag`] of a page that no other thread has touched.
pub const OWN_TAGS: usize = 0;
/// That of any other page. The holder of the line must be checked.
pub const SHARED_TAGS: usize = TABLE_BYTES;
/// What to add to an address to get to its cell.
pub const CELLS: usize = 2 * TABLE_BYTES;
/// The address of the page's holders, which are 32 bits for each line.
pub const HOLDERS: usize = 3 * TABLE_BYTES;
/// The thread's number as a holder.
pub const OWN_NUMBER: usize = 4 * TABLE_BYTES;
pub const CACHE_BYTES: usize = OWN_NUMBER + 4096;

#[repr(transparent)]
pub struct HookCache(pub [AtomicU64; CACHE_BYTES / 8]);

/// The holder of a line that any thread may read without taking it.
pub const READERS: u32 = 0x7fff_ffff;

/// Keeps the tag of a null pointer from being 0, like that of an empty word.
pub const TAG_BIAS: u64 = 0x7000_0000;

pub const fn tag(address: u64) -> u64 {
    address.wrapping_add(TAG_BIAS) >> 12
}
