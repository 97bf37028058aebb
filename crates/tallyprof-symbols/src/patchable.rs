//! What must be known of a binary before its code may be changed in memory.

use std::ops::Range;

use object::elf;

use crate::arch;
use crate::binary::Binary;
use crate::elf::Elf;
use crate::exception_table::landing_pads;
use crate::layout::{CodeLayout, sorted};

/// Compilers' helpers that are jumped to, or called with live flags or on a tiny stack.
const UNUSUAL_NAMES: [&str; 6] = [
    "OUTLINED_FUNCTION_",
    "__x86_indirect_",
    "__x86_return_",
    "__llvm_retpoline",
    "__llvm_lvi_",
    "__morestack",
];

/// A binary's code, divided up, with all that points into it from outside the code.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct PatchableCode {
    /// Every byte of code, in order.
    pub ranges: Vec<CodeRange>,
    /// The address of every symbol in the code, sorted.
    pub labels: Vec<u64>,
    /// Each word of data that holds an address of code, as (its address, its value), sorted.
    pub pointers: Vec<(u64, u64)>,
    /// The functions that the loader calls while it relocates, to choose among implementations.
    pub resolvers: Vec<u64>,
    /// Whether the loader writes into the code.
    pub has_text_relocations: bool,
    /// Whether it runs only at its stated addresses, which its instructions may then hold as numbers.
    pub has_fixed_addresses: bool,
    /// Where exceptions enter functions.
    pub landing_pads: Vec<u64>,
    /// The functions whose table of those cannot be read.
    pub unread_handlers: Vec<u64>,
    guessed_in: Vec<Range<u64>>,
    segments: Vec<(u64, Vec<u8>)>,
}

/// Unbroken code that belongs to one function, or to none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeRange {
    /// Never empty.
    pub range: Range<u64>,
    /// As [`Binary::entry_at`] gives it.
    pub entry: Option<u64>,
    /// What its first byte is.
    pub start: StartKind,
    /// Whether a function's symbol or an unwinding table says that it is code. Else it may be data.
    pub is_known_code: bool,
    /// Whether it holds linkage stubs.
    pub is_linkage: bool,
}

/// What starts a [`CodeRange`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StartKind {
    /// A function that has a symbol.
    Named,
    /// Code without a symbol, whose stack is as a call leaves it.
    Nameless,
    /// A function that has a symbol, but is not entered as the calling convention says.
    Unusual,
    /// No function: a cold part, a linkage stub, the program's start, a label or padding.
    Other,
}

impl Binary {
    /// Reads all that is loaded of the file. `None` if that fails, or without a [`Cpu`](crate::Cpu).
    pub fn patchable_code(&self) -> Option<PatchableCode> {
        let (layout, binary) = (&self.layout, self.elf());
        binary.cpu()?;
        let read = || {
            let loads = binary.loaded_segments();
            loads.map(|it| Some((it.address, binary.source.read(it.offset, it.size)?))).collect::<Option<_>>()
        };
        let mut code = std::thread::scope(|scope| {
            let reader = std::thread::Builder::new().spawn_scoped(scope, read);
            let ranges = ranges(layout);
            let segments = reader.map_or_else(|_| read(), |reader| reader.join().ok()?)?;
            Some(PatchableCode { ranges, segments, ..PatchableCode::default() })
        })?;
        code.labels = layout.symbols().addresses().collect();
        code.read_relocations(layout);
        code.has_fixed_addresses = binary.headers.kind == elf::ET_EXEC;
        code.add_plain_pointers(binary);
        let is_read =
            |it: &CodeRange| code.bytes_from(it.range.start).len() as u64 >= it.range.end - it.range.start;
        code.ranges.iter().all(is_read).then_some(code)
    }
}

impl PatchableCode {
    /// Fills in `landing_pads` and `unread_handlers`.
    pub fn read_landing_pads(&mut self, binary: &Binary) {
        for (function, table) in binary.layout.frames().exception_tables() {
            match landing_pads(self.bytes_from(table), table, &function) {
                Some(pads) => self.landing_pads.extend(pads),
                None => self.unread_handlers.push(function.start),
            }
        }
    }

    /// The file's bytes from `address` to the end of their segment.
    pub fn bytes_from(&self, address: u64) -> &[u8] {
        let within = |(start, bytes): &'_ (u64, Vec<u8>)| {
            usize::try_from(address.checked_sub(*start)?).ok().filter(|&skipped| skipped < bytes.len())
        };
        self.segments.iter().find_map(|segment| Some(&segment.1[within(segment)?..])).unwrap_or_default()
    }

    fn read_relocations(&mut self, layout: &CodeLayout) {
        let binary = &layout.binary;
        for relocation in binary.relocations(&[".rela.dyn", ".rela.plt"]) {
            let target = relocation.addend.cast_unsigned();
            self.has_text_relocations |= binary.code_around(relocation.slot).is_some();
            if [elf::R_X86_64_IRELATIVE, elf::R_AARCH64_IRELATIVE].contains(&relocation.kind) {
                self.resolvers.push(target);
            } else if [elf::R_X86_64_RELATIVE, elf::R_AARCH64_RELATIVE].contains(&relocation.kind)
                && binary.code_around(target).is_some()
            {
                self.pointers.push((relocation.slot, target));
            }
        }
        let symbols = layout.dynamic_symbols().symbols.iter();
        let indirect = symbols.filter(|symbol| symbol.kind == elf::STT_GNU_IFUNC && symbol.is_definition());
        self.resolvers.extend(indirect.map(|symbol| symbol.address));
    }

    /// Packed relocations name only the word. Without position independence, the word itself is the only trace.
    fn add_plain_pointers(&mut self, binary: &Elf) {
        let (Some(first), Some(last)) = (self.ranges.first(), self.ranges.last()) else { return };
        let addresses = first.range.start..last.range.end;
        let mut pointers = std::mem::take(&mut self.pointers);
        let words_in = |bytes: Range<u64>| {
            let words =
                self.bytes_from(bytes.start & !7).as_chunks().0.iter().copied().map(u64::from_le_bytes);
            (bytes.start & !7..bytes.end).step_by(8).zip(words)
        };
        let mut next = 0u64;
        for (_, word) in binary.section(".relr.dyn").into_iter().flat_map(|it| words_in(it.addresses())) {
            // An even word is a slot, and an odd one has a bit for each of the 63 that follow.
            let (base, bits, slots) = if word & 1 == 0 { (word, 1, 1) } else { (next, word >> 1, 63) };
            let slot_of = |bit: u64| base.wrapping_add(8 * bit);
            let named = (0..slots).filter(|bit| bits >> bit & 1 != 0).map(slot_of);
            pointers.extend(named.flat_map(|slot| words_in(slot..slot.saturating_add(1))));
            next = slot_of(slots);
        }
        let sections = binary.headers.sections.iter().filter(|_| self.has_fixed_addresses);
        let mut guessed_in = Vec::new();
        for data in sections.filter(|it| it.loaded && !it.executable && it.kind == elf::SHT_PROGBITS) {
            pointers.extend(words_in(data.addresses()).filter(|(_, target)| addresses.contains(target)));
            // A section with a name of the program's own is a table, such as that of its restartable sequences.
            guessed_in.extend(data.name.starts_with('.').then(|| data.addresses()));
        }
        pointers.retain(|(_, target)| addresses.contains(target));
        pointers.sort_unstable();
        pointers.dedup();
        (self.pointers, self.guessed_in) = (pointers, guessed_in);
    }

    /// Whether the word at `slot` may only look like a pointer, as a short string does.
    pub fn is_guess(&self, slot: u64) -> bool {
        self.guessed_in.iter().any(|data| data.contains(&slot))
    }
}

fn ranges(layout: &CodeLayout) -> Vec<CodeRange> {
    let (binary, symbols, frames) = (&layout.binary, layout.symbols(), layout.frames());
    let has_own_symbol = |start: u64| symbols.piece_at(start).is_some_and(|(range, _)| range.start == start);
    let unnamed = frames.starts().filter(|&start| !has_own_symbol(start));
    let extents = unnamed.filter_map(|start| frames.extent_at(start));
    let extents = extents.map(|it| arch::first_instruction(binary, frames, it.start)..it.end);
    let known = binary.code_ranges().chain(symbols.ranges()).chain(extents);
    let borders = sorted(known.flat_map(|range| [range.start, range.end]));
    let mut ranges: Vec<CodeRange> = Vec::new();
    for &[start, end] in borders.array_windows().filter(|[start, _]| binary.code_around(*start).is_some()) {
        let entry = layout.entry_at(start).filter(|_| layout.plt_holding(start).is_none());
        let is_inside = entry.is_some_and(|it| it != start);
        if let Some(last) =
            ranges.last_mut().filter(|it| is_inside && it.range.end == start && it.entry == entry)
        {
            last.range.end = end;
        } else {
            let kind = if entry == Some(start) { what_starts(layout, start) } else { StartKind::Other };
            let is_linkage = layout.plt_holding(start).is_some();
            let is_known_code = kind != StartKind::Other || is_linkage || frames.extent_at(start).is_some();
            ranges.push(CodeRange { range: start..end, entry, start: kind, is_known_code, is_linkage });
        }
    }
    ranges
}

fn what_starts(layout: &CodeLayout, entry: u64) -> StartKind {
    let symbols = layout.symbols();
    let is_as_called =
        layout.binary.cpu().and_then(|cpu| arch::is_as_after_a_call(cpu, layout.frames(), entry));
    let has_unusual_name =
        || symbols.name(entry).is_some_and(|name| UNUSUAL_NAMES.iter().any(|it| name.starts_with(it)));
    // Else it may be the rest of a function whose symbol is too short.
    let starts_frame = || layout.frames().extent_at(entry).is_some_and(|code| code.start == entry);
    match symbols.piece_at(entry) {
        None if is_as_called == Some(true) && starts_frame() => StartKind::Nameless,
        Some((_, piece)) if !piece.is_named() && !layout.is_program_start(entry) => StartKind::Nameless,
        Some((_, piece)) if piece.is_callable && !layout.is_program_start(entry) => {
            let is_unusual = is_as_called == Some(false) || has_unusual_name();
            if is_unusual { StartKind::Unusual } else { StartKind::Named }
        }
        _ => StartKind::Other,
    }
}
