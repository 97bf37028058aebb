//! The pieces of memory by which accesses are counted. Both sides compile this.

pub const PAGE_BYTES: u64 = 4096;
pub const LINE_BYTES: u64 = 64;
/// Blocks of the heap start at multiples of this, so no two share one.
pub const GRANULE_BYTES: u64 = 16;
pub const GRANULES: usize = (PAGE_BYTES / GRANULE_BYTES) as usize;
pub const LINES: usize = (PAGE_BYTES / LINE_BYTES) as usize;
