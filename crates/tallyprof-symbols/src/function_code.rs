//! One function's instructions: where they lie, which lines they are of, and where they lead.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions};
use rustc_hash::FxHashSet;

use crate::arch::aarch64;
use crate::binary::Binary;
use crate::demangle::demangle;

impl Binary {
    /// The unbroken parts of the function that starts at `entry`. None if nothing tells where it ends.
    pub fn pieces_of(&self, entry: u64) -> Vec<Range<u64>> {
        let layout = &self.layout;
        let mut pieces: Vec<_> = layout.symbols().ranges_of(entry).collect();
        if pieces.is_empty() {
            let stub =
                layout.plt_holding(entry).and_then(|plt| plt.stub_at(entry)).map(|(range, _)| range.clone());
            pieces.extend(stub.or_else(|| Some(entry..layout.frames().extent_at(entry)?.end)));
        }
        pieces
    }

    /// Each address in unbroken code of one function at which a line begins, with the innermost file and line there.
    pub fn lines_in(&self, code: &Range<u64>) -> Vec<(u64, Option<(String, u32)>)> {
        let lines = self.namer.debug_info(&self.layout, code.start).and_then(|info| info.lines_in(code));
        lines.unwrap_or_else(|| vec![(code.start, None)])
    }

    /// Where the calls and jumps among some of its bytes lead. None for other CPUs than x86-64 and aarch64.
    pub fn branch_targets(&self, bytes: &[u8], start: u64) -> Vec<u64> {
        if self.elf().headers.machine == object::elf::EM_AARCH64 {
            return aarch64::calls::branch_targets(bytes, start);
        }
        let instructions =
            Decoder::with_ip(64, if self.is_x86_64() { bytes } else { &[] }, start, DecoderOptions::NONE);
        instructions.into_iter().map(|it| it.near_branch_target()).filter(|&target| target != 0).collect()
    }

    /// The slots through which some of its bytes call or jump, each with the function that the loader puts there.
    pub fn slot_targets(&self, bytes: &[u8], start: u64) -> Vec<(u64, String)> {
        let instructions =
            Decoder::with_ip(64, if self.is_x86_64() { bytes } else { &[] }, start, DecoderOptions::NONE);
        let indirect =
            instructions.into_iter().filter(|it| it.is_call_near_indirect() || it.is_jmp_near_indirect());
        let slots: FxHashSet<_> = indirect
            .filter(|it| it.is_ip_rel_memory_operand())
            .map(|it| it.ip_rel_memory_address())
            .collect();
        let relocations =
            self.layout.binary.relocations(if slots.is_empty() { &[] } else { &[".rela.dyn", ".rela.plt"] });
        let name = |index: usize| {
            let table = self.layout.dynamic_symbols();
            Some(demangle(&String::from_utf8_lossy(table.name(table.symbols.get(index)?))))
        };
        let named = relocations.iter().filter(|it| slots.contains(&it.slot)).filter_map(|it| {
            Some((
                it.slot,
                if it.symbol == 0 { self.symbol_name(it.addend.cast_unsigned()) } else { name(it.symbol) }?,
            ))
        });
        named.collect()
    }

    /// What the symbols call the function or linkage stub that starts at `entry`. Reads no DWARF.
    pub fn symbol_name(&self, entry: u64) -> Option<String> {
        let named = self
            .layout
            .symbols()
            .name(entry)
            .filter(|symbol| !symbol.is_empty())
            .map(|symbol| demangle(&symbol));
        named.or_else(|| Some(demangle(&self.layout.stub_symbol(entry)?) + "@plt"))
    }
}
