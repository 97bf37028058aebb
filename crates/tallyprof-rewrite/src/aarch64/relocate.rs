//! Copies one instruction into the trampolines, so that it means there what it meant.

use tallyprof_symbols::{Aarch64Flow as Flow, aarch64_flow as flow};

use super::encoding::{page_of, put, put_branch_to_module, put_page};
use crate::writer::PlanWriter;

const ZERO_REGISTER: u32 = 31;

fn is_address(word: u32) -> bool {
    word & 0x1f00_0000 == 0x1000_0000
}

fn is_literal(word: u32) -> bool {
    word & 0x3b00_0000 == 0x1800_0000
}

/// The load through a register that does what this one from a literal does.
fn load_for(literal: u32) -> Option<u32> {
    let is_general = literal & 1 << 26 == 0 && literal & 31 != ZERO_REGISTER;
    [0xb940_0000, 0xf940_0000, 0xb980_0000].get(literal as usize >> 30).copied().filter(|_| is_general)
}

/// A call would return to the trampolines, and a trap be reported there.
pub fn can_move(word: u32) -> bool {
    !matches!(flow(word, 0), Flow::Call(_) | Flow::IndirectCall | Flow::Trap)
        && (!is_literal(word) || load_for(word).is_some())
}

/// It goes on after the original, unless it jumps. `jump` writes a branch to an address of the module's.
pub fn write(out: &mut PlanWriter, (address, word): (u64, u32), jump: impl Fn(&mut PlanWriter, u64)) {
    let (register, distance) = (word & 31, i64::from((word << 8).cast_signed() >> 13) << 2);
    let put_address = |out: &mut PlanWriter, target: u64| {
        put_page(out, register, target);
        put(out, &[0x9100_0000 | (target as u32 & 0xfff) << 10 | register << 5 | register]); // add
    };
    out.stands_for(address, 0, false);
    match flow(word, address) {
        Flow::Jump(target) => return jump(out, target),
        Flow::Return | Flow::IndirectJump(_) => return put(out, &[word]),
        Flow::Branch(target) => {
            let field = if word & 0x7e00_0000 == 0x3600_0000 { 0x3fff << 5 } else { 0x7_ffff << 5 };
            put(out, &[word & !field | 2 << 5]);
            put_branch_to_module(out, address + 4);
            return jump(out, target);
        }
        _ if is_address(word) && register != ZERO_REGISTER => {
            match (word >> 31, distance | i64::from(word >> 29 & 3)) {
                (0, bytes) => put_address(out, address.wrapping_add_signed(bytes)),
                (_, pages) => put_page(out, register, page_of(address).wrapping_add_signed(pages << 12)),
            }
        }
        _ if is_literal(word) => {
            put_address(out, address.wrapping_add_signed(distance));
            put(out, load_for(word).map(|load| load | register << 5 | register).as_slice());
        }
        _ => put(out, &[word]),
    }
    put_branch_to_module(out.stands_for(address + 4, 0, false), address + 4);
}
