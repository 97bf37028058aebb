//! x86-64: linkage stubs, call instructions and the entries of functions.

mod calls;
mod entry;
mod plt;

pub(crate) use calls::call_sites;
pub(crate) use entry::{is_as_after_a_call, starts_like_a_function};
pub(crate) use plt::{Plt, SlotTarget, slot_targets};

pub(crate) const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];

/// The address that the 32-bit displacement at the start of `operand` refers to, if it ends its
/// instruction and lies at `address`.
fn displaced(operand: &[u8], address: u64) -> Option<u64> {
    let displacement = i32::from_le_bytes(*operand.first_chunk()?);
    Some(address.wrapping_add(4).wrapping_add_signed(displacement.into()))
}
