//! x86-64: registers, unwinding rules, linkage stubs and call instructions.

mod calls;
mod expression;
mod look_ahead;
mod plt;
mod registers;
mod rule;
mod rule_finder;

pub(crate) use calls::call_sites;
pub(crate) use plt::{Plt, Target, slot_targets};
pub use registers::Registers;
pub use rule::FrameLayout;
pub(crate) use rule::Rule;
pub(crate) use rule_finder::{find_rule, is_as_after_a_call, is_program_start, starts_like_a_function};

const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];

/// The address that the 32-bit displacement at the start of `operand` refers to, if it ends its
/// instruction and lies at `address`.
fn displaced(operand: &[u8], address: u64) -> Option<u64> {
    let displacement = i32::from_le_bytes(*operand.first_chunk()?);
    Some(address.wrapping_add(4).wrapping_add_signed(displacement.into()))
}
