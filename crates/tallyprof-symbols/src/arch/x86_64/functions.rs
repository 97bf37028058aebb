//! x86-64: finds the functions in code that has neither symbols nor unwinding tables, as a stripped musl's has not.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Mnemonic};
use object::elf;
use rustc_hash::FxHashSet;

use super::displaced;
use crate::elf::Elf;

/// The places that are called, and those whose address is taken. Bytes are matched without decoding: other code would
/// have to spell both the opcode and the exact distance by chance.
fn referenced(binary: &Elf) -> [FxHashSet<u64>; 2] {
    let [mut called, mut taken] = [(); 2].map(|()| FxHashSet::default());
    for segment in binary.code_segments() {
        for (distance, code) in binary.source.chunks(segment.offset, segment.size, 6) {
            for index in memchr::memchr2_iter(0xe8, 0x8d, &code) {
                let site = segment.address.wrapping_add(distance + index as u64);
                match &code[index..] {
                    [0xe8, operand @ ..] => called.extend(displaced(operand, site.wrapping_add(1))),
                    [_, form, operand @ ..] if form & 0xc7 == 5 => {
                        taken.extend(displaced(operand, site.wrapping_add(2)))
                    }
                    _ => {}
                }
            }
        }
    }
    let pointers =
        binary.relocations(&[".rela.dyn"]).into_iter().filter(|it| it.kind == elf::R_X86_64_RELATIVE);
    taken.extend(pointers.map(|it| it.addend.cast_unsigned()).chain([binary.headers.entry]));
    [called, taken]
}

/// Those in the `gaps` between what is known. One starts where nothing falls in and something leads.
/// Unless `are_all_code`, a gap that nothing calls into is taken for data.
pub(crate) fn find(
    binary: &Elf,
    gaps: impl Iterator<Item = Range<u64>>,
    are_all_code: bool,
) -> Vec<Range<u64>> {
    let [called, taken] = referenced(binary);
    let divide = |gap: Range<u64>| {
        let code = binary.bytes_at(gap.start, gap.end - gap.start)?;
        let (mut functions, mut may_start) = (Vec::<Range<u64>>::new(), true);
        for instruction in Decoder::with_ip(64, &code, gap.start, DecoderOptions::NONE) {
            let (start, end) = (instruction.ip(), instruction.next_ip());
            if matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3) {
                continue;
            }
            (!instruction.is_invalid()).then_some(())?;
            match functions.last_mut() {
                Some(last) if !may_start || !(called.contains(&start) || taken.contains(&start)) => {
                    last.end = end
                }
                _ => functions.push(start..end),
            }
            // A call may never return.
            let falls =
                matches!(instruction.flow_control(), FlowControl::Next | FlowControl::ConditionalBranch);
            may_start = (!falls && instruction.mnemonic() != Mnemonic::Syscall)
                || instruction.mnemonic() == Mnemonic::Hlt;
        }
        (are_all_code || functions.iter().any(|it| called.contains(&it.start))).then_some(functions)
    };
    gaps.filter_map(divide).flatten().collect()
}
