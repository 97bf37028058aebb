//! x86-64: call instructions.

use iced_x86::{Decoder, DecoderOptions, FlowControl};

use super::displaced;
use crate::arch::call::Call;
use crate::elf::Elf;

const LONGEST_CALL: u64 = 6;

/// The addresses of `call target` and `call *slot(%rip)`, in no order and perhaps repeated.
///
/// Bytes are matched without decoding: other code would have to spell both the opcode and the
/// exact distance to a target by chance.
pub(crate) fn call_sites(binary: &Elf, targets: &[u64], slots: &[u64]) -> Vec<u64> {
    let mut sites = Vec::new();
    for segment in binary.code_segments() {
        for (distance, code) in binary.source.chunks(segment.offset, segment.size, LONGEST_CALL) {
            for index in memchr::memchr2_iter(0xe8, 0xff, &code) {
                let site = segment.address.wrapping_add(distance + index as u64);
                let (operand, opcode_size, wanted) = match &code[index..] {
                    [0xe8, operand @ ..] => (operand, 1, targets),
                    [0xff, 0x15, operand @ ..] => (operand, 2, slots),
                    _ => continue,
                };
                if displaced(operand, site.wrapping_add(opcode_size)).is_some_and(|to| wanted.contains(&to)) {
                    sites.push(site);
                }
            }
        }
    }
    sites
}

/// The call that returns to `end`.
pub(crate) fn call_before(binary: &Elf, end: u64) -> Option<Call> {
    let before = |bytes: u64| binary.bytes_at(end.wrapping_sub(bytes), bytes).unwrap_or_default();
    if let [0xe8, operand @ ..] = &before(5)[..] {
        return displaced(operand, end.wrapping_sub(4)).map(Call::Direct);
    }
    let is_call = |bytes: u64| {
        let instruction = Decoder::new(64, &before(bytes), DecoderOptions::NONE).decode();
        instruction.len() as u64 == bytes && instruction.is_call_near_indirect()
    };
    (2..=7).any(is_call).then_some(Call::Indirect)
}

/// Where the jumps in `code` lead. That is 0 if it may be anywhere.
pub(crate) fn jumps(code: &[u8], start: u64) -> Vec<u64> {
    use FlowControl::{ConditionalBranch, IndirectBranch, UnconditionalBranch};
    let all = Decoder::with_ip(64, code, start, DecoderOptions::NONE).into_iter();
    let jumps = all.filter(|it| {
        it.is_invalid()
            || matches!(it.flow_control(), IndirectBranch | UnconditionalBranch | ConditionalBranch)
    });
    jumps.map(|it| it.near_branch_target()).collect()
}
