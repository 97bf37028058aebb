//! One read or write.

use crate::access_layout::{GRANULE_BYTES, PAGE_BYTES};

#[derive(Clone, Copy)]
pub struct Access {
    pub address: u64,
    pub bytes: u64,
    pub is_write: bool,
    /// An address in the instruction that makes it.
    pub code: u64,
}

/// For reads and for writes.
pub type Directions = [bool; 2];
pub const BOTH: Directions = [true; 2];

pub fn granule_of(address: u64) -> usize {
    (address % PAGE_BYTES / GRANULE_BYTES) as usize
}
