//! Reads and writes instructions.

use std::ops::Range;

use tallyprof_runtime::plan_layout::Fixup;
use tallyprof_symbols::PatchableCode;

use crate::writer::PlanWriter;

pub const BRANCH: u32 = 0x1400_0000;
pub const CALL: u32 = 0x9400_0000;

/// Of the kind that `adrp` counts in, whatever the kernel's are.
pub fn page_of(address: u64) -> u64 {
    address & !0xfff
}

/// Each with its address.
pub fn instructions(code: &PatchableCode, range: &Range<u64>) -> impl Iterator<Item = (u64, u32)> {
    let words = code.bytes_from(range.start).as_chunks().0.iter().copied().map(u32::from_le_bytes);
    (range.start..range.end.saturating_sub(3)).step_by(4).zip(words)
}

pub fn put(out: &mut PlanWriter, words: &[u32]) {
    words.iter().for_each(|word| _ = out.put(&word.to_le_bytes()));
}

/// `b` or `bl`, between two addresses.
pub fn branch(out: &mut PlanWriter, opcode: u32, from: u64, to: u64) -> u32 {
    let words = to.wrapping_sub(from).cast_signed() >> 2;
    out.is_out_of_reach |= !(-1 << 25..1 << 25).contains(&words);
    opcode | words as u32 & 0x03ff_ffff
}

/// To an offset in the trampolines.
pub fn put_branch(out: &mut PlanWriter, opcode: u32, offset: u32) {
    let word = branch(out, opcode, out.offset().into(), offset.into());
    put(out, &[word]);
}

pub fn put_branch_to_module(out: &mut PlanWriter, address: u64) {
    let word = branch(out, BRANCH, out.address_of(out.offset()), address);
    put(out.fix(Fixup::Distance), &[word]);
}

/// `adrp`.
pub fn put_page(out: &mut PlanWriter, register: u32, address: u64) {
    let pages = page_of(address).wrapping_sub(page_of(out.address_of(out.offset()))).cast_signed() >> 12;
    out.is_out_of_reach |= !(-1 << 20..1 << 20).contains(&pages);
    let pages = pages as u32;
    put(
        out.fix(Fixup::Distance),
        &[0x9000_0000 | (pages & 3) << 29 | (pages >> 2 & 0x7_ffff) << 5 | register],
    );
}
