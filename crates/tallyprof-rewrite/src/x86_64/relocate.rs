//! Copies a prologue's instructions into a trampoline, so that they mean there what they meant.
//!
//! iced's `BlockEncoder` makes planning a tenth slower, while the program waits, and would still leave the calls
//! and the fixups to this file.

use iced_x86::{ConstantOffsets, FlowControl, Instruction, OpKind};
use tallyprof_symbols::PatchableCode;

use super::jumps::JUMP;
use super::prologue::Prologue;
use super::references;
use crate::writer::PlanWriter;

/// Where each instruction's copy starts, in the order of the originals.
pub struct Copies(Vec<(u64, u32)>);

impl Copies {
    pub fn of(&self, address: u64) -> u32 {
        self.0[self.0.partition_point(|&(original, _)| original < address)].1
    }
}

pub fn write(out: &mut PlanWriter, patchable: &PatchableCode, prologue: &Prologue) -> Copies {
    let (mut copies, mut inner_jumps) = (Copies(Vec::new()), Vec::new());
    for (instruction, offsets) in &prologue.instructions {
        let bytes = &patchable.bytes_from(instruction.ip())[..instruction.len()];
        copies.0.push((instruction.ip(), out.offset()));
        out.stands_for(instruction.ip(), 0, false);
        if is_call(instruction) {
            write_call(out, instruction, offsets, bytes);
        } else if instruction.op0_kind() != OpKind::NearBranch64 {
            write_plain(out, instruction, offsets, bytes);
        } else {
            let target = instruction.near_branch64();
            write_long_opcode(out, instruction, bytes);
            if prologue.has_instruction_at(target) {
                inner_jumps.push((out.offset(), target));
                out.put(&[0; 4]);
            } else {
                out.put_distance_to_module(target, 0);
            }
        }
    }
    if prologue.instructions.last().is_some_and(|(last, _)| references::goes_on(last) && !is_call(last)) {
        write_way_back(out, prologue.end());
    }
    inner_jumps.into_iter().for_each(|(field, target)| out.set_distance(field, copies.of(target)));
    copies
}

pub fn write_way_back(out: &mut PlanWriter, address: u64) {
    out.stands_for(address, 0, false).put(&[JUMP]).put_distance_to_module(address, 0);
}

fn is_call(instruction: &Instruction) -> bool {
    matches!(instruction.flow_control(), FlowControl::Call | FlowControl::IndirectCall)
}

fn write_plain(out: &mut PlanWriter, instruction: &Instruction, offsets: &ConstantOffsets, bytes: &[u8]) {
    if !instruction.is_ip_rel_memory_operand() {
        out.put(bytes);
        return;
    }
    let (before, after) =
        (&bytes[..offsets.displacement_offset()], &bytes[offsets.displacement_offset() + 4..]);
    out.put(before).put_distance_to_module(instruction.ip_rel_memory_address(), after.len()).put(after);
}

fn write_long_opcode(out: &mut PlanWriter, jump: &Instruction, bytes: &[u8]) {
    let condition = |from_end: usize| 0x80 | (bytes[bytes.len() - from_end] & 0x0f);
    if jump.is_jmp_short_or_near() {
        out.put(&[JUMP]);
    } else if jump.is_jcc_short_or_near() {
        out.put(&[0x0f, condition(if jump.is_jcc_short() { 2 } else { 5 })]);
    } else {
        // `loop` and `jrcxz` have no long form: they skip a short jump over a long one.
        out.put(&bytes[..bytes.len() - 1]).put(&[2, 0xeb, 5, JUMP]);
    }
}

/// The callee must see the original return address: exceptions unwind by it, and it names the caller.
/// A real call comes first, so that the CPU's guesses of outer returns stay in step.
fn write_call(out: &mut PlanWriter, call: &Instruction, offsets: &ConstantOffsets, bytes: &[u8]) {
    out.put(&[0xe8, 1, 0, 0, 0, 0xcc]); // call over an int3
    out.stands_for(call.ip(), 1, false).put(&[0x50]); // push rax
    out.stands_for(call.ip(), 2, false);
    out.put(&[0x48, 0x8d, 0x05]).put_distance_to_module(call.next_ip(), 0); // lea rax, [rip + return]
    out.put(&[0x48, 0x89, 0x44, 0x24, 0x08, 0x58]); // mov [rsp + 8], rax; pop rax
    out.stands_for(call.ip(), 1, false);
    if call.is_call_near() {
        out.put(&[JUMP]).put_distance_to_module(call.near_branch64(), 0);
        return;
    }
    // No prefix is 0xff. In the byte after it, /2 is a call and /4 a jump.
    let mut jump = bytes.to_vec();
    if let Some(operation) = jump.iter_mut().skip_while(|byte| **byte != 0xff).nth(1) {
        *operation ^= (2 ^ 4) << 3;
    }
    write_plain(out, call, offsets, &jump);
}
