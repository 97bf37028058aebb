//! Tells code that would not work at another address, or is no code at all.

use std::ops::Range;

use iced_x86::{Code, FlowControl, Instruction, Mnemonic, OpKind, Register};

use super::references;

/// How far the parts of a computed jump are taken to lie apart, in instructions.
const NEARBY: usize = 12;

/// No compiler writes these, but text and tables decode to them.
fn looks_like_data(instruction: &Instruction) -> bool {
    let is_zeros = instruction.code() == Code::Add_rm8_r8
        && (instruction.memory_base(), instruction.op1_register(), instruction.len())
            == (Register::RAX, Register::AL, 2);
    is_zeros || (instruction.is_privileged() && instruction.mnemonic() != Mnemonic::Hlt)
}

pub fn can_copy(instruction: &Instruction) -> bool {
    let is_plain = match instruction.flow_control() {
        FlowControl::Call => instruction.is_call_near() || instruction.mnemonic() == Mnemonic::Syscall,
        FlowControl::IndirectCall => instruction.is_call_near_indirect(),
        FlowControl::XbeginXabortXend => instruction.mnemonic() != Mnemonic::Xbegin,
        _ => true,
    };
    is_plain && instruction.memory_base() != Register::EIP && !looks_like_data(instruction)
}

/// Whether it adds to an address in the code something that is not from a table, and jumps there.
pub fn computes_jump(instructions: &[Instruction], own: &Range<u64>, is_fixed: bool) -> bool {
    let register = |it: &Instruction| it.op0_register().full_register();
    let is_own_address = |it: &Instruction| match (it.mnemonic(), it.op1_kind()) {
        (Mnemonic::Lea, _) => own.contains(&it.memory_displacement64()),
        (Mnemonic::Mov | Mnemonic::Add, OpKind::Immediate32 | OpKind::Immediate32to64) => {
            is_fixed && own.contains(&it.immediate(1))
        }
        _ => false,
    };
    let adds = |it: &Instruction| match it.mnemonic() {
        Mnemonic::Lea => {
            !it.is_ip_rel_memory_operand()
                && (it.memory_base(), it.memory_index()) != (Register::None, Register::None)
        }
        mnemonic => matches!(mnemonic, Mnemonic::Add | Mnemonic::Sub),
    };
    let reads_table = |it: &Instruction| {
        it.mnemonic() == Mnemonic::Cdqe
            || (it.mnemonic() == Mnemonic::Movsxd && it.op1_kind() == OpKind::Memory)
    };
    let has_table_before = |at: usize| instructions[..at].iter().rev().take(NEARBY).any(reads_table);
    let is_computed = |at: usize| {
        let mut before =
            instructions[..at].iter().rev().take(NEARBY).take_while(|it| references::goes_on(it));
        before.find(|it| register(it) == register(&instructions[at])).is_some_and(adds)
            && !has_table_before(at)
    };
    // The sum may wait in memory, far from the jump.
    let is_added_to = |(at, address): (usize, &Instruction)| {
        let names = |it: &Instruction| {
            [register(it), it.op1_register().full_register(), it.memory_base(), it.memory_index()]
                .contains(&register(address))
        };
        let user = (at + 1..instructions.len()).take(NEARBY).find(|&next| names(&instructions[next]));
        let sum = if adds(address) { Some(at) } else { user.filter(|&next| adds(&instructions[next])) };
        (is_fixed || address.is_ip_rel_memory_operand())
            && is_own_address(address)
            && sum.is_some_and(|sum| !has_table_before(sum))
    };
    let mut jumps = (0..instructions.len()).filter(|&at| {
        instructions[at].flow_control() == FlowControl::IndirectBranch
            && instructions[at].op0_kind() == OpKind::Register
    });
    instructions.iter().enumerate().any(is_added_to)
        || (jumps.any(is_computed) && instructions.iter().any(is_own_address))
}
