//! What depends on the CPU.

pub(crate) mod aarch64;
pub(crate) mod call;
pub(crate) mod plt;
pub(crate) mod stub;
pub(crate) mod x86_64;

use gimli::{CfaRule, RegisterRule};

use crate::cpu::Cpu;
use crate::elf::Elf;
use crate::frame_tables::FrameTables;

/// Where the code of a symbol starts: on 32-bit Arm, the lowest bit only selects Thumb mode.
pub(crate) fn code_address(binary: &Elf, symbol_value: u64) -> u64 {
    if binary.headers.machine == object::elf::EM_ARM { symbol_value & !1 } else { symbol_value }
}

/// Where the code of an FDE starts: glibc begins that of its signal trampoline a byte early, within some padding.
pub(crate) fn first_instruction(binary: &Elf, frames: &FrameTables, start: u64) -> u64 {
    let follows = |code: &&[u8]| binary.bytes_at(start + 1, code.len() as u64).as_deref() == Some(code);
    start + u64::from(frames.is_signal_frame(start) && x86_64::SIGNAL_RETURNS.iter().any(follows))
}

fn return_column(cpu: Cpu) -> gimli::Register {
    gimli::Register(cpu.roles().link.unwrap_or(cpu.roles().pc) as u16)
}

/// Tells most cold parts from functions in stripped code: they start in the midst of a frame.
pub(crate) fn starts_like_a_function(cpu: Cpu, frames: &FrameTables, start: u64) -> bool {
    let has_no_caller =
        || frames.ask_at(start, |rules| rules.register(return_column(cpu)) == Some(RegisterRule::Undefined));
    is_as_after_a_call(cpu, frames, start) == Some(true) || has_no_caller() == Some(true)
}

/// Whether the stack and the return address are as a call leaves them. `None` where no table says.
pub(crate) fn is_as_after_a_call(cpu: Cpu, frames: &FrameTables, address: u64) -> Option<bool> {
    let register = gimli::Register(cpu.roles().sp as u16);
    let (offset, slot) =
        if cpu.roles().link.is_some() { (0, None) } else { (8, Some(RegisterRule::Offset(-8))) };
    frames.ask_at(address, |rules| {
        *rules.cfa() == CfaRule::RegisterAndOffset { register, offset }
            && rules.register(return_column(cpu)).filter(|it| *it != RegisterRule::SameValue) == slot
    })
}
