//! The hot path at a function's entry, which counts a call from any caller and keeps every live register.
//!
//! It is the first probe of the runtime's hooks, with the callee's share of the hash worked out. It
//! works in rax and one more register, the *slot*, and pushes those that are not known to be dead.

use tallyprof_runtime::layout;
use tallyprof_runtime::plan_layout::{Fixup, Hook};

use super::liveness::RegisterSet;
use crate::writer::{Label, PlanWriter};

/// Where the function's return address is, at the place where a trampoline is entered.
#[derive(Clone, Copy)]
pub enum ReturnAddress {
    OnTop,
    /// The same, but the code may be part of a function that keeps data below the stack pointer.
    OnTopOfRedZone,
    AboveFramePointer,
}

const RAX: u8 = 0;
const RCX: u8 = 1;
const RSP: u8 = 4;
const RBP: u8 = 5;
const FS: u8 = 0x64;
const ALIGNMENT: u32 = 16;
/// Room for the slow path. It lies just before the start, within reach of short jumps.
const SLOW_PATH_BYTES: u32 = 26;
const RED_ZONE_BYTES: u8 = 128;

const _: () = assert!(layout::HASH_SHIFT == 3);

struct CounterWriter<'a> {
    out: &'a mut PlanWriter,
    address: u64,
    return_address: ReturnAddress,
    /// rax, rcx, both or neither.
    saved: &'a [u8],
    words_pushed: u8,
}

/// It is entered at `label`, in place of the code at `address`, and goes on in what is written next.
pub fn write(
    out: &mut PlanWriter,
    (label, address): (Label, u64),
    callee: u64,
    return_address: ReturnAddress,
    dead: RegisterSet,
) {
    let dead_slot = (RCX..16).find(|register| dead & 1 << register != 0);
    let saved = &[RAX, RCX][usize::from(dead & 1 << RAX)..2 - usize::from(dead_slot.is_some())];
    let skips_red_zone = matches!(return_address, ReturnAddress::OnTopOfRedZone);
    let skipped = u8::from(skips_red_zone) * RED_ZONE_BYTES / 8;
    let start = (out.offset() + SLOW_PATH_BYTES).next_multiple_of(ALIGNMENT);
    let slow_path = start - SLOW_PATH_BYTES;
    out.pad_to(slow_path);
    let mut counter =
        CounterWriter { out, address, return_address, saved, words_pushed: skipped + saved.len() as u8 };
    let way_out = counter.slow_path(callee);
    counter.out.pad_to(start).bind(label);
    counter.note_stack(-skipped.cast_signed());
    if skips_red_zone {
        counter.out.put(&[0x48, 0x8d, 0x64, 0x24, 0x80]); // lea rsp, [rsp - 128]
        counter.note_stack(skipped.cast_signed());
    }
    counter.fast_path(callee, dead_slot.unwrap_or(RCX), slow_path);
    counter.out.set_short_distance(way_out, counter.out.offset());
    if skips_red_zone {
        counter.with_memory(0x8d, RSP, (RSP, RED_ZONE_BYTES)); // lea rsp, [rsp + 128]
    }
}

impl CounterWriter<'_> {
    /// Returns where the distance to the end goes.
    fn slow_path(&mut self, callee: u64) -> u32 {
        self.note_stack(0);
        if self.saved.len() < 2 {
            self.pop(self.saved);
            self.push(&[RAX, RCX]);
        }
        self.with_memory(0x8b, RAX, self.caller()); // mov rax, caller
        self.out.put(&[0xb9]).put(&(callee as u32).to_le_bytes()); // mov ecx, callee
        self.out.put_call(Hook::Search);
        self.pop(&[RAX, RCX]);
        self.out.put(&[0xeb, 0]).offset() - 1 // jmp
    }

    fn fast_path(&mut self, callee: u64, slot: u8, slow_path: u32) {
        let (id, hash) = ((callee as u32).to_le_bytes(), (layout::hash(callee, 0) as u32).to_le_bytes());
        let (high, low) = (slot >> 3, slot & 7);
        self.push(self.saved);
        self.out.put(&[0x48, 0xa1]).fix(Fixup::Gate).put(&[0; 8]); // mov rax, [gate]
        self.out.put(&[0x48, 0x85, 0xc0, 0x74]).put_short_distance(slow_path); // test rax, rax; jz
        self.with_memory(0x8b, slot, self.caller()); // mov slot, caller
        self.out.put(&[0x48 | high << 2 | high << 1, 0x8d, low << 3 | 4, 0xc5 | low << 3]); // lea slot,
        self.out.put(&hash).put(&[FS]); // [8 * slot + hash]
        self.with_memory(0x23, slot, (RAX, 8)).put(&[FS]); // and slot, fs:[rax + 8]
        self.with_memory(0x03, slot, (RAX, 0)); // add slot, fs:[rax]
        self.with_memory(0x8b, RAX, self.caller()); // mov rax, caller
        self.with_memory(0x3b, RAX, (slot, 8)).put(&[0x75]).put_short_distance(slow_path); // cmp; jne
        self.with_memory(0x81, 7, (slot, 0)).put(&id); // cmp qword ptr [slot], callee
        self.out.put(&[0x75]).put_short_distance(slow_path); // jne
        self.with_memory(0xff, 0, (slot, 16)); // inc qword ptr [slot + 16]
        self.pop(self.saved);
    }

    fn caller(&self) -> (u8, u8) {
        match self.return_address {
            ReturnAddress::OnTop | ReturnAddress::OnTopOfRedZone => (RSP, 8 * self.words_pushed),
            ReturnAddress::AboveFramePointer => (RBP, 8),
        }
    }

    /// A 64-bit operation on `[base + displacement]` and a register, or a further part of the opcode.
    fn with_memory(&mut self, opcode: u8, register: u8, (base, displacement): (u8, u8)) -> &mut PlanWriter {
        let prefix = 0x48 | (register >> 3) << 2 | base >> 3;
        let (size, displacement): (u8, &[u8]) = match displacement {
            0 => (0, &[]),
            1..128 => (1, &[displacement]),
            _ => (2, &[displacement, 0, 0, 0]),
        };
        self.out.put(&[prefix, opcode, size << 6 | (register & 7) << 3 | base & 7]);
        self.out.put(if base == RSP { &[0x24] } else { &[] }).put(displacement)
    }

    fn push(&mut self, registers: &[u8]) {
        for register in registers {
            self.out.put(&[0x50 + register]);
            self.note_stack(1);
        }
    }

    fn pop(&mut self, registers: &[u8]) {
        for register in registers.iter().rev() {
            self.out.put(&[0x58 + register]);
            self.note_stack(-1);
        }
    }

    fn note_stack(&mut self, change: i8) {
        self.words_pushed = self.words_pushed.wrapping_add_signed(change);
        self.out.stands_for(self.address, self.words_pushed, true);
    }
}
