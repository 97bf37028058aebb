//! An `.eh_frame_hdr` and `.eh_frame` for one address.

pub const UNWINDING_TABLE_BYTES: usize = 80;

/// Describes the code at `address` as a frame that has interrupted the code at `origin`.
pub fn unwinding_table(address: u64, origin: u64, bytes_pushed: u64) -> [u8; UNWINDING_TABLE_BYTES] {
    let two_byte_number = |value: u64| [value as u8 | 0x80, (value >> 7) as u8];
    let parts: [&[u8]; 13] = [
        // The header: the entries start 4 bytes on, and have no index.
        &[1, 0x1b, 0xff, 0xff, 4, 0, 0, 0],
        // The common entry: a signal frame, whose return address is in libgcc's column for those.
        &[12, 0, 0, 0, 0, 0, 0, 0, 1, b'z', b'S', 0, 1, 0x78, 96, 0],
        // The frame's entry: its length, the way back to the common one, and one byte of code.
        &[48, 0, 0, 0, 20, 0, 0, 0],
        &address.to_le_bytes(),
        &1u64.to_le_bytes(),
        &[0],
        // libgcc tells frames apart by their CFA, so this one's is unlike any other's.
        &[0x0c, 31], // def_cfa sp
        &two_byte_number(bytes_pushed + 4),
        &[0x16, 31, 3, 0x8f], // val_expression sp: breg31
        &two_byte_number(bytes_pushed),
        &[0x16, 96, 9, 0x0e], // val_expression of that column: const8u
        &origin.to_le_bytes(),
        // expression x30: breg31. What is left are no-ops, and the end of the entries.
        if bytes_pushed == 0 { &[] } else { &[0x10, 30, 2, 0x8f, 0] },
    ];
    let mut table = [0; UNWINDING_TABLE_BYTES];
    table.iter_mut().zip(parts.into_iter().flatten()).for_each(|(slot, &byte)| *slot = byte);
    table
}
