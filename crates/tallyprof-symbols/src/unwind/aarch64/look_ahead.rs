//! Finds the rule of code that has no table, such as the vDSO's, by following its instructions to where it returns.

use crate::arch::aarch64::{Flow, field, flow, signed_field};
use crate::arch::is_as_after_a_call;
use crate::cpu::Cpu::Aarch64;
use crate::layout::CodeLayout;
use crate::unwind::path::{Path, Value};
use crate::unwind::rule::UnwindRule;

pub(super) const FRAME_POINTER: usize = 29;
const LINK: usize = 30;
/// In an address or a sum. Elsewhere this number stands for zero.
pub(super) const SP: usize = 31;

/// `is_return` tells that `pc` follows a call.
pub(super) fn rule(layout: &CodeLayout, pc: u64, is_return: bool) -> Option<UnwindRule> {
    let mut start = Path::new(Aarch64, pc);
    is_return.then(|| start.note_call());
    start.search(|mut path, next| {
        let leaves = is_as_after_a_call(Aarch64, layout.frames(), path.pc).or_else(|| {
            layout.binary.code_around(path.pc)?;
            let word = u32::from_le_bytes(layout.binary.bytes_at(path.pc, 4)?.try_into().ok()?);
            let (flow, after) = (flow(word, path.pc), path.pc.wrapping_add(4));
            match flow {
                Flow::Next => follow(&mut path, word),
                Flow::Call(_) | Flow::IndirectCall => path.note_call(),
                Flow::Jump(target) | Flow::Branch(target) => next.push_back(path.at(target)),
                _ => {}
            }
            let goes_on = matches!(flow, Flow::Next | Flow::Call(_) | Flow::IndirectCall | Flow::Branch(_));
            next.extend(goes_on.then(|| path.at(after)));
            Some(matches!(flow, Flow::Return | Flow::IndirectJump(16 | 17)))
        })?;
        leaves.then(|| path.rule_at_start(path.registers[SP], path.registers[LINK]))?
    })
}

/// Carries out an instruction that does not branch, as far as it bears on frames.
pub(super) fn follow(path: &mut Path, word: u32) {
    let [first, base, second] = [0, 5, 10].map(|at| field(word, at, 5) as usize);
    let (is_load, is_vector) = (field(word, 22, 1) == 1, field(word, 26, 1) == 1);
    let pair_offset = |scale: u32| signed_field(word, 15, 7) << scale;
    // With whether the address is moved before, and after.
    let (registers, offset, is_moved): (&[usize], _, _) = match word {
        _ if word & 0xbf80_0000 == 0x9100_0000 => {
            let amount = i64::from(field(word, 10, 12) << (12 * field(word, 22, 1)));
            path.registers[first] =
                path.registers[base].plus(if field(word, 30, 1) == 1 { -amount } else { amount });
            return;
        }
        _ if word & 0xfe00_0000 == 0xa800_0000 => (&[first, second], pair_offset(3), field(word, 23, 2)),
        _ if word & 0x3e00_0000 == 0x2c00_0000 => {
            (&[], pair_offset(2 + field(word, 30, 2)), field(word, 23, 2))
        }
        _ if word & 0xff80_0000 == 0xf900_0000 => (&[first], i64::from(field(word, 10, 12)) * 8, 2),
        _ if word & 0x3b20_0400 == 0x3800_0400 => {
            (if is_vector { &[] } else { &[first] }, signed_field(word, 12, 9), field(word, 10, 2))
        }
        _ => {
            let computes = field(word, 26, 3) == 4 || field(word, 25, 3) == 5;
            let moves_stack = word & 0x3fe0_0000 == 0x0b20_0000 || word & 0xff80_0000 == 0x9200_0000;
            if computes && (first != SP || moves_stack) {
                path.registers[first] = Value::Unknown;
            }
            return;
        }
    };
    // 1 moves the base afterwards, 2 not at all, and 3 before.
    let address = path.registers[base].plus(if is_moved == 1 { 0 } else { offset });
    path.add(base, if is_moved % 2 == 1 { offset } else { 0 });
    for (&register, slot) in registers.iter().zip([address, address.plus(8)]).filter(|(it, _)| **it != SP) {
        match is_load {
            true => path.registers[register] = path.load(slot),
            false => path.store(slot, path.registers[register]),
        }
    }
}
