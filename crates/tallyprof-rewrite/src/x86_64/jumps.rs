//! The jumps that are written.

use tallyprof_symbols::PatchableCode;

use crate::writer::{Label, PlanWriter};

pub const JUMP: u8 = 0xe9;
pub const SHORT_JUMP: u8 = 0xeb;
pub const JUMP_BYTES: u64 = 5;
pub const SHORT_JUMP_BYTES: u64 = 2;

/// Leads the module's code at `address` to `target`, with a jump of so many `bytes`. A short one goes by a springboard.
pub fn lead(
    out: &mut PlanWriter,
    code: &PatchableCode,
    address: u64,
    (bytes, springboard): (u64, u64),
    target: Label,
) {
    let long = if bytes == JUMP_BYTES { address } else { springboard };
    out.overwrite_with_distance(long, code.bytes_from(long), Some(JUMP), target);
    if bytes != JUMP_BYTES {
        let distance = springboard.wrapping_sub(address + SHORT_JUMP_BYTES) as u8;
        out.overwrite(address, code.bytes_from(address), &[SHORT_JUMP, distance][..bytes as usize]);
        out.note_springboard(springboard, address);
    }
}

/// Leads the call or long jump of the module's that ends at `end` to `target`.
pub fn redirect(out: &mut PlanWriter, code: &PatchableCode, end: u64, target: Label) {
    out.overwrite_with_distance(end - 4, code.bytes_from(end - 4), None, target);
}
