//! aarch64: its part of an unwinding table.

pub const SP_COLUMN: u8 = 31;
/// The one that libgcc has for signal frames.
pub const RETURN_COLUMN: u8 = 96;

/// The rules for any other registers.
pub fn saved_registers(bytes_pushed: u64) -> &'static [u8] {
    // expression x30: breg31
    if bytes_pushed == 0 { &[] } else { &[0x10, 30, 2, 0x8f, 0] }
}
