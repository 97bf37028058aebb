//! The start of every trampoline: the hot path, which counts one call and keeps every register.
//!
//! It is the first probe of the runtime's hooks, with the callee's share of the hash worked out.

use crate::layout::{self, Fix};
use crate::patch::writer::{Role, Writer};

/// Where the function's return address is, at the place where a trampoline is entered.
#[derive(Clone, Copy)]
pub enum ReturnAddress {
    OnTop,
    AboveFramePointer,
}

/// The slow path lies just before the start, within reach of short jumps.
const SLOW_PATH_BYTES: u32 = 13;
const FIRST_POP: u32 = 60;
const LAST_POP: u32 = FIRST_POP + 1;
const ALIGNMENT: u32 = 16;

/// How many words the code has pushed, at so many bytes from the start of its slow path.
pub fn words_pushed(distance: u32) -> u8 {
    match distance.checked_sub(SLOW_PATH_BYTES) {
        Some(0) => 0,
        Some(1 | LAST_POP) => 1,
        _ => 2,
    }
}

/// Returns the offset at which to enter it, in place of the code at `address`.
pub fn write(out: &mut Writer, address: u64, callee: u64, return_address: ReturnAddress) -> u32 {
    let start = (out.offset() + SLOW_PATH_BYTES).next_multiple_of(ALIGNMENT);
    let slow_path = start - SLOW_PATH_BYTES;
    let (id, hash) = ((callee as u32).to_le_bytes(), (layout::hash(callee, 0) as u32).to_le_bytes());
    // The operand [rsp + 16] or [rbp + 8], without its register.
    let caller = match return_address {
        ReturnAddress::OnTop => [0x24, 0x10],
        ReturnAddress::AboveFramePointer => [0x25, 0x08],
    };
    out.pad_to(slow_path).stands_for(address, Role::Counter);
    out.put(&[0xb9]).put(&id); // mov ecx, callee
    out.put(&[0xff, 0x15]).put_distance(Writer::SEARCH_SLOT); // call [rip + search]
    out.put(&[0xeb]).put_short_distance(start + FIRST_POP); // jmp

    out.put(&[0x50, 0x51]); // push rax; push rcx
    out.put(&[0x48, 0xa1]).put_address(Fix::Gate); // mov rax, [gate]
    out.put(&[0x48, 0x85, 0xc0, 0x74]).put_short_distance(slow_path); // test rax, rax; jz
    out.put(&[0x8b, 0x4c]).put(&caller); // mov ecx, caller
    out.put(&[0x8d, 0x0c, 0xcd]).put(&hash); // lea ecx, [8 * rcx + hash]
    out.put(&[0x64, 0x23, 0x48, 0x08]); // and ecx, fs:[rax + 8]
    out.put(&[0x64, 0x48, 0x03, 0x08]); // add rcx, fs:[rax]
    out.put(&[0x48, 0x8b, 0x44]).put(&caller); // mov rax, caller
    out.put(&[0x48, 0x3b, 0x41, 0x08, 0x75]).put_short_distance(slow_path); // cmp rax, [rcx + 8]; jne
    out.put(&[0x48, 0x81, 0x39]).put(&id); // cmp qword ptr [rcx], callee
    out.put(&[0x75]).put_short_distance(slow_path); // jne
    out.put(&[0x48, 0xff, 0x41, 0x10]); // inc qword ptr [rcx + 16]
    debug_assert_eq!((out.offset(), layout::HASH_SHIFT), (start + FIRST_POP, 3));
    out.put(&[0x59, 0x58]); // pop rcx; pop rax
    start
}
