//! The counters that need no hashing: those of call sites and of basic blocks.
//!
//! Each adds to its thread's array in one instruction, which no signal can divide. A call site finds the array through
//! the thread pointer, as threads may start unseen. Where all code is moved they cannot, and blocks find it in gs.

use std::mem::offset_of;

use tallyprof_runtime::plan_layout::{CHECKING, Counters, Fixup, Hook};

use super::blocks::Block;
use super::liveness::RegisterSet;
use super::relocate::{RED_ZONE_WORDS, call_hook, jump};
use crate::writer::{Label, PlanWriter, Target};

pub const INCREMENT_BYTES: u16 = 9;

/// Of the form that [`Fixup::ThroughGs`] says.
fn through_gs(out: &mut PlanWriter, opcode: u8, operand: u8, place: usize) -> &mut PlanWriter {
    out.fix(Fixup::ThroughGs)
        .put(&[0x65, 0x48, opcode, operand << 3 | 4, 0x25])
        .put(&(place as u32).to_le_bytes())
}

pub fn increment(out: &mut PlanWriter, place: u32) {
    through_gs(out, 0xff, 0, place as usize);
}

/// Counts a run of `block`, in place of the code at `address`. With `--within`, also its instructions.
pub fn count_block(out: &mut PlanWriter, block: &Block, address: u64, place: u32, is_within: bool) {
    out.stands_for(address, 0, false);
    if block.keeps_flags {
        out.put(&[0x48, 0x8d, 0x64, 0x24, 0x80]); // lea rsp, [rsp - 128]
        out.stands_for(address, RED_ZONE_WORDS, false).put(&[0x50]); // push rax
        out.stands_for(address, RED_ZONE_WORDS + 1, false).put(&[0x9f, 0x0f, 0x90, 0xc0]); // lahf; seto al
    }
    increment(out, place);
    if is_within {
        let pending = offset_of!(Counters, pending) + place as usize % 32;
        through_gs(out, 0x81, 0, pending).put(&block.instructions.to_le_bytes()); // add
    }
    if block.keeps_flags {
        out.put(&[0x04, 0x7f, 0x9e, 0x58]); // add al, 127; sahf; pop rax
        out.stands_for(address, RED_ZONE_WORDS, false).put(&[0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0]); // lea rsp, back
    }
}

/// Tells the runtime if the innermost function of `--within` is no longer on the stack.
pub fn check_stack(out: &mut PlanWriter, address: u64) {
    through_gs(out.stands_for(address, 0, false), 0x3b, 4, offset_of!(Counters, stack_limit)); // cmp rsp
    let field = out.put(&[0x76, 0]).offset() - 1; // jbe
    call_hook(out, address, Hook::Within, Some(CHECKING));
    out.set_short_distance(field, out.offset());
}

/// Goes to `target` unless a function of `--within` is on the stack.
pub fn skip_if_outside(out: &mut PlanWriter, address: u64, target: Label) {
    through_gs(out.stands_for(address, 0, false), 0x83, 7, offset_of!(Counters, is_outside)).put(&[0]); // cmp
    out.put(&[0x0f, 0x85]).put_distance(Target::Label(target)); // jne
}

/// Counts a direct call of `entry`, and goes on in what is written next. If it cannot, the entry does the counting.
///
/// A program that may patch its own entries must still have its calls arrive there, once one no longer leads to the
/// label that is `expected`.
pub fn count_call(
    out: &mut PlanWriter,
    entry: u64,
    place: u32,
    dead: RegisterSet,
    expected: Option<Label>,
) -> Label {
    const SAVE_RAX: &[u8] = &[0x48, 0x89, 0x44, 0x24, 0xf8];
    const RESTORE_RAX: &[u8] = &[0x48, 0x8b, 0x44, 0x24, 0xf8];
    let (save, restore) = if dead & 1 == 0 { (SAVE_RAX, RESTORE_RAX) } else { (&[][..], &[][..]) };
    let (label, without_counters) = (out.new_labels(1), out.stands_for(entry, 0, true).offset());
    let to_entry = out.put(restore).offset();
    jump(out, Target::Module(entry));
    out.pad_to(out.offset().next_multiple_of(16)).bind(label);
    if let Some(expected) = expected {
        out.put(&[0x81, 0x3d]).put_distance_to_module(entry + 1, 4); // cmp dword ptr [entry + 1]
        out.put_distance_from_module(entry + 5, expected).put(&[0x75]).put_short_distance(to_entry); // jne
    }
    out.put(save).put(&[0x48, 0xa1]).fix(Fixup::GateMask).put(&[0; 8]); // mov rax, [mask]
    out.put(&[0x64, 0x48, 0x23, 0x04, 0x25]).fix(Fixup::CountersOffset).put(&[0; 4]); // and rax, fs:[counters]
    out.put(&[0x74]).put_short_distance(without_counters); // jz
    out.put(&[0x48, 0xff, 0x80]).put(&place.to_le_bytes()).put(restore); // inc qword ptr [rax + place]
    label
}
