//! An `.eh_frame_hdr` and `.eh_frame` for one address.

use super::{RETURN_COLUMN, SP_COLUMN, saved_registers};

pub const UNWINDING_TABLE_BYTES: usize = 80;

/// Describes the code at `address` as a frame that has interrupted the code at `origin`.
pub fn unwinding_table(address: u64, origin: u64, bytes_pushed: u64) -> [u8; UNWINDING_TABLE_BYTES] {
    const BREG0: u8 = 0x70;
    let two_byte_number = |value: u64| [value as u8 | 0x80, (value >> 7) as u8];
    let parts: [&[u8]; 13] = [
        // The header: the entries start 4 bytes on, and have no index.
        &[1, 0x1b, 0xff, 0xff, 4, 0, 0, 0],
        // The common entry: a signal frame.
        &[12, 0, 0, 0, 0, 0, 0, 0, 1, b'z', b'S', 0, 1, 0x78, RETURN_COLUMN, 0],
        // The frame's entry: its length, the way back to the common one, and one byte of code.
        &[48, 0, 0, 0, 20, 0, 0, 0],
        &address.to_le_bytes(),
        &1u64.to_le_bytes(),
        &[0],
        // libgcc tells frames apart by their CFA, so this one's is unlike any other's.
        &[0x0c, SP_COLUMN], // def_cfa
        &two_byte_number(bytes_pushed + 4),
        &[0x16, SP_COLUMN, 3, BREG0 + SP_COLUMN], // val_expression
        &two_byte_number(bytes_pushed),
        &[0x16, RETURN_COLUMN, 9, 0x0e], // val_expression: const8u
        &origin.to_le_bytes(),
        // What is left after these are no-ops, and the end of the entries.
        saved_registers(bytes_pushed),
    ];
    let mut table = [0; UNWINDING_TABLE_BYTES];
    table.iter_mut().zip(parts.into_iter().flatten()).for_each(|(slot, &byte)| *slot = byte);
    table
}
