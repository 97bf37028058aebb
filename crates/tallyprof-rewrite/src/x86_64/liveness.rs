//! Finds registers that counting may overwrite, since the code that follows is seen to overwrite them.
//!
//! The calling convention is no guide: with `-fipa-ra`, a caller keeps values in any register that it
//! knows its callee to leave alone.

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, InstructionInfoFactory, InstructionInfoOptions, OpAccess, OpKind,
};

/// How many instructions are looked at, on all paths together.
const BUDGET: u32 = 32;

/// A bit for each register, by its number in the encoding.
pub type RegisterSet = u16;

/// rax, rcx, rdx, rsi, rdi and r8 to r11.
pub const SCRATCH: RegisterSet = 0b1111_1100_0111;

/// Those that every path from `start` writes before it reads them. Paths go on into direct calls.
pub fn dead_at<'a>(start: u64, code_from: impl Fn(u64) -> &'a [u8]) -> RegisterSet {
    let (mut dead, mut budget) = (SCRATCH, BUDGET);
    let mut factory = InstructionInfoFactory::new();
    // Each with the registers that it has not written so far.
    let mut paths = Vec::with_capacity(BUDGET as usize);
    paths.push((start, SCRATCH));
    while let Some((address, mut unwritten)) = paths.pop() {
        if unwritten & dead == 0 {
            continue;
        }
        let instruction = Decoder::with_ip(64, code_from(address), address, DecoderOptions::NONE).decode();
        let mut written = 0;
        let info = factory.info_options(&instruction, InstructionInfoOptions::NO_MEMORY_USAGE);
        for used in info.used_registers().iter().filter(|used| used.register().is_gpr()) {
            let bit = 1 << used.register().full_register().number();
            match used.access() == OpAccess::Write && used.register().size() >= 4 {
                true => written |= bit,
                false => dead &= !(bit & unwritten),
            }
        }
        unwritten &= !written;
        budget = budget.saturating_sub(1);
        let target = (instruction.op0_kind() == OpKind::NearBranch64).then(|| instruction.near_branch64());
        match (instruction.flow_control(), target) {
            _ if budget == 0 => dead &= !unwritten,
            (FlowControl::Next, _) => paths.push((instruction.next_ip(), unwritten)),
            (FlowControl::UnconditionalBranch | FlowControl::Call, Some(to)) => paths.push((to, unwritten)),
            (FlowControl::ConditionalBranch, Some(to)) => {
                paths.extend([(to, unwritten), (instruction.next_ip(), unwritten)]);
            }
            _ => dead &= !unwritten,
        }
    }
    dead
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_write_before_any_read_on_every_path_frees_a_register() {
        let dead = |code: &[u8]| dead_at(0, |at| code.get(at as usize..).unwrap_or_default());
        assert_eq!(dead(&[0xc3]), 0); // ret
        assert_eq!(dead(&[0x89, 0xf8, 0x31, 0xd2, 0xc3]), 0b101); // mov eax, edi; xor edx, edx; ret
        assert_eq!(dead(&[0x8b, 0x00, 0xb1, 0x01, 0xc3]), 0); // mov eax, [rax]; mov cl, 1; ret
        assert_eq!(dead(&[0x0f, 0x44, 0xc7, 0xc3]), 0); // cmove eax, edi; ret
        assert_eq!(dead(&[0x74, 0x02, 0x31, 0xc0, 0x31, 0xc9, 0xc3]), 0b10); // je over xor eax; xor ecx; ret
        assert_eq!(dead(&[0xe8, 2, 0, 0, 0, 0x31, 0xc9, 0x31, 0xc0, 0xc3]), 0b1); // a callee's xor eax
        assert_eq!(dead(&[0xeb, 0xfe]), 0); // an endless loop
    }
}
