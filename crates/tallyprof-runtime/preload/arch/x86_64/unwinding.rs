//! x86-64: its part of an unwinding table.

pub const SP_COLUMN: u8 = 7;
/// That of rip.
pub const RETURN_COLUMN: u8 = 16;

/// The rules for any other registers.
pub fn saved_registers(_bytes_pushed: u64) -> &'static [u8] {
    &[]
}
