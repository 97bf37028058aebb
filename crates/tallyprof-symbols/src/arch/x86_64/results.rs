//! x86-64: follows the result of a call through the instructions after it.

use gimli::X86_64;
use iced_x86::{
    Code, Decoder, DecoderOptions, FlowControl, InstructionInfoFactory, OpAccess, OpKind, Register,
};

const MOST_INSTRUCTIONS: usize = 24;
pub(crate) const RESULT_REACH: u64 = 160;

/// Where a value is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holder {
    Register(gimli::Register),
    /// So far from the address in a register.
    Memory(gimli::Register, i64),
    Static(u64),
    /// At the last distance from where the pointer in such memory points.
    Indirect(gimli::Register, i64, i64),
}

fn dwarf_register(register: Register) -> gimli::Register {
    const FIRST: [u16; 8] = [0, 2, 1, 3, 7, 6, 4, 5];
    let number = register.full_register().number();
    gimli::Register(FIRST.get(number).copied().unwrap_or(number as u16))
}

/// Where the result is at each instruction of `code`, to which the call returns at `address`. Branches are not taken.
pub(crate) fn holders(code: &[u8], address: u64) -> Vec<(u64, Holder)> {
    let (mut factory, mut all, mut now) =
        (InstructionInfoFactory::new(), Vec::new(), vec![Holder::Register(X86_64::RAX)]);
    // Registers, each with where it was loaded from.
    let mut loaded = Vec::<(gimli::Register, gimli::Register, i64)>::new();
    let kept_by_calls =
        [X86_64::RBX, X86_64::RBP, X86_64::RSP, X86_64::R12, X86_64::R13, X86_64::R14, X86_64::R15];
    for instruction in
        Decoder::with_ip(64, code, address, DecoderOptions::NONE).into_iter().take(MOST_INSTRUCTIONS)
    {
        all.extend(now.iter().map(|&holder| (instruction.ip(), holder)));
        let is_copy = matches!(instruction.code(), Code::Mov_rm64_r64 | Code::Mov_r64_rm64)
            && instruction.op1_kind() == OpKind::Register
            && now.contains(&Holder::Register(dwarf_register(instruction.op1_register())));
        let source = Holder::Memory(
            dwarf_register(instruction.memory_base()),
            instruction.memory_displacement64() as i64,
        );
        let is_reload = instruction.code() == Code::Mov_r64_rm64
            && instruction.memory_base().is_gpr64()
            && now.contains(&source);
        let is_call = match instruction.flow_control() {
            FlowControl::Next | FlowControl::ConditionalBranch => false,
            // Unoptimised code has one after each call that may throw.
            FlowControl::UnconditionalBranch if instruction.near_branch_target() == instruction.next_ip() => {
                false
            }
            FlowControl::Call | FlowControl::IndirectCall => true,
            _ => break,
        };
        let used = factory.info(&instruction).used_registers();
        let is_changed = |register| match is_call {
            true => !kept_by_calls.contains(&register),
            false => used.iter().any(|it| {
                it.register().is_gpr()
                    && dwarf_register(it.register()) == register
                    && !matches!(it.access(), OpAccess::Read | OpAccess::CondRead)
            }),
        };
        now.retain(
            |&holder| matches!(holder, Holder::Register(it) | Holder::Memory(it, _) if !is_changed(it)),
        );
        let (base, distance) = (instruction.memory_base(), instruction.memory_displacement64());
        let is_plain = base.is_gpr64() && instruction.memory_index() == Register::None;
        let pointer = loaded.iter().find(|it| is_copy && is_plain && it.0 == dwarf_register(base));
        now.extend(pointer.map(|&(_, base, slot)| Holder::Indirect(base, slot, distance as i64)));
        loaded.retain(|&(register, base, _)| !is_changed(register) && !is_changed(base));
        if instruction.code() == Code::Mov_r64_rm64 && is_plain && instruction.op0_register() != base {
            loaded.push((dwarf_register(instruction.op0_register()), dwarf_register(base), distance as i64));
        }
        now.extend(match instruction.op0_kind() {
            _ if !is_copy && !is_reload => None,
            OpKind::Register => Some(Holder::Register(dwarf_register(instruction.op0_register()))),
            _ if instruction.memory_index() != Register::None => None,
            _ if base.is_gpr64() => Some(Holder::Memory(dwarf_register(base), distance as i64)),
            _ => Some(Holder::Static(distance)),
        });
    }
    all
}
