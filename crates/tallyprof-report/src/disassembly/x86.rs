//! x86 and x86-64, in the syntax that objdump has by default.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Formatter, GasFormatter};
use tallyprof_profile::MachineCode;

use super::instruction::Instruction;

/// `bits` are those of an address.
pub(super) fn disassemble(code: &MachineCode, bits: u32) -> Vec<Instruction> {
    let mut formatter = GasFormatter::new();
    let options = formatter.options_mut();
    options.set_uppercase_hex(false);
    options.set_first_operand_char_index(7);
    options.set_branch_leading_zeros(false);
    options.set_small_hex_numbers_in_decimal(false);
    options.set_rip_relative_addresses(true);
    let decoded = code
        .pieces
        .iter()
        .flat_map(|(start, bytes)| Decoder::with_ip(bits, bytes, *start, DecoderOptions::NONE));
    let describe = |instruction: iced_x86::Instruction| {
        let (mut text, target) = (String::new(), instruction.near_branch_target());
        formatter.format(&instruction, &mut text);
        let slot = instruction.is_ip_rel_memory_operand().then(|| instruction.ip_rel_memory_address());
        text = text.replacen("callq  ", "call   ", 1).replacen("jmpq   ", "jmp    ", 1);
        text.extend(code.target(slot.unwrap_or(target)).map(|name| format!(" <{name}>")));
        let is_jump = matches!(
            instruction.flow_control(),
            FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch
        );
        Instruction {
            addresses: instruction.ip()..instruction.next_ip(),
            text,
            jumps_to: (is_jump && code.target(target).is_none()).then_some(target),
        }
    };
    decoded.map(describe).collect()
}
