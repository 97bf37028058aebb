//! x86-64: what its instructions say of functions and calls.

pub(crate) mod calls;
pub(crate) mod functions;
pub(crate) mod results;
pub(crate) mod stubs;

pub(crate) const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];

/// The address that the 32-bit displacement at the start of `operand` refers to, if it ends its
/// instruction and lies at `address`.
fn displaced(operand: &[u8], address: u64) -> Option<u64> {
    let displacement = i32::from_le_bytes(*operand.first_chunk()?);
    Some(address.wrapping_add(4).wrapping_add_signed(displacement.into()))
}

/// `mov $15, %rax` or `%eax`, and `syscall`: `rt_sigreturn`.
pub(crate) const SIGNAL_RETURNS: [&[u8]; 2] =
    [&[0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05], &[0xb8, 15, 0, 0, 0, 0x0f, 0x05]];
