//! The jumps that are written.

pub const JUMP: u8 = 0xe9;
pub const SHORT_JUMP: u8 = 0xeb;
pub const JUMP_BYTES: u64 = 5;
pub const SHORT_JUMP_BYTES: u64 = 2;
