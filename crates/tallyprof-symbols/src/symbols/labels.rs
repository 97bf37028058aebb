//! The symbols that mark code: how far each reaches, and which function it belongs to.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use object::elf;
use rustc_hash::FxHashMap;

use crate::arch;
use crate::elf::{Elf, Symbol, SymbolTable};
use crate::frame_tables::FrameTables;

/// Sorted by address.
pub(super) struct Labels {
    pub tables: [Arc<SymbolTable>; 2],
    pub list: Vec<Label>,
}

pub(super) struct Label {
    pub address: u64,
    pub table: u8,
    index: u32,
    /// For a local symbol, the index of the `STT_FILE` symbol that it follows.
    pub file: Option<u32>,
}

/// An unbroken range of one function's code.
pub(crate) struct SymbolRange {
    pub entry: u64,
    /// Whether calls are known to arrive at its start, unlike at a cold part or an assembler's label.
    pub is_callable: bool,
    pub(super) labels: Range<usize>,
}

impl SymbolRange {
    pub fn is_named(&self) -> bool {
        !self.labels.is_empty()
    }
}

fn code_labels(binary: &Elf, table: &SymbolTable, table_number: u8) -> Vec<Label> {
    let mut labels = Vec::new();
    let mut file = None;
    for (symbol, index) in table.symbols.iter().zip(0..=u32::MAX) {
        let marks_code = match symbol.kind {
            elf::STT_FILE => {
                file = Some(index);
                false
            }
            elf::STT_FUNC | elf::STT_GNU_IFUNC => true,
            // Assemblers leave marks such as `$x` and `.L1`.
            elf::STT_NOTYPE => !matches!(table.name(symbol), [] | [b'$' | b'.', ..]),
            _ => false,
        };
        let address = arch::code_address(binary, symbol.address);
        let is_placed = symbol.is_definition() && symbol.section != elf::SHN_ABS;
        if marks_code && is_placed && binary.code_around(address).is_some() {
            let file = file.filter(|_| symbol.binding == elf::STB_LOCAL);
            labels.push(Label { address, table: table_number, index, file });
        }
    }
    labels
}

impl Labels {
    pub fn new(binary: &Elf, tables: [Arc<SymbolTable>; 2]) -> Labels {
        let mut list = code_labels(binary, &tables[0], 0);
        list.extend(code_labels(binary, &tables[1], 1));
        list.sort_unstable_by_key(|label| (label.address, label.table, label.index));
        Labels { tables, list }
    }

    pub fn table(&self, label: &Label) -> &SymbolTable {
        &self.tables[usize::from(label.table)]
    }

    pub fn symbol(&self, label: &Label) -> &Symbol {
        &self.table(label).symbols[label.index as usize]
    }

    pub fn name(&self, label: &Label) -> &[u8] {
        self.table(label).name(self.symbol(label))
    }

    pub fn text(&self, label: &Label) -> Cow<'_, str> {
        String::from_utf8_lossy(self.name(label))
    }

    /// GNU ld lists the global symbols that it made local under a file without a name.
    pub fn file_name(&self, label: &Label) -> Option<&[u8]> {
        let table = self.table(label);
        Some(table.name(&table.symbols[label.file? as usize])).filter(|name| !name.is_empty())
    }

    pub fn rank(&self, label: &Label) -> impl Ord {
        alias_rank(self.symbol(label), self.name(label))
    }

    pub fn pieces(&self, binary: &Elf, frames: &FrameTables) -> Vec<(Range<u64>, SymbolRange)> {
        let mut pieces: Vec<(Range<u64>, SymbolRange)> = Vec::new();
        let mut sized_reach = 0;
        let mut next_label = 0;
        let mut last_is_unsized = false;
        for aliases in self.list.chunk_by(|a, b| a.address == b.address) {
            let labels = next_label..next_label + aliases.len();
            next_label = labels.end;
            let start = aliases[0].address;
            let symbols = || aliases.iter().map(|label| self.symbol(label));
            let size = symbols().map(|symbol| symbol.size).max().unwrap_or(0);
            let is_typed = symbols().any(|symbol| symbol.kind != elf::STT_NOTYPE);
            let section_end = binary.code_around(start).map_or(start, |section| section.end);
            let (end, is_callable) = match size {
                0 if start < sized_reach => continue,
                0 => match unsized_extent(start, is_typed, frames) {
                    Some(extent) => extent,
                    None => continue,
                },
                _ => (start.saturating_add(size), true),
            };
            if let Some((last, _)) = pieces.last_mut().filter(|_| last_is_unsized) {
                last.end = last.end.min(start);
            }
            last_is_unsized = size == 0;
            let range = start..end.min(section_end);
            if size > 0 {
                sized_reach = sized_reach.max(range.end);
            }
            pieces.push((range, SymbolRange { entry: start, is_callable, labels }));
        }
        pieces
    }
}

/// How far a symbol without a size may reach, and whether it is known to start a function.
/// `None` for a mere label inside one.
fn unsized_extent(start: u64, is_typed: bool, frames: &FrameTables) -> Option<(u64, bool)> {
    match frames.extent_at(start) {
        Some(extent) if extent.start < start && !is_typed => None,
        Some(extent) => Some((extent.end, extent.start == start)),
        None => Some((frames.next_start(start).unwrap_or(u64::MAX), is_typed)),
    }
}

/// Of the symbols at one address, that of the lowest rank is the one that a user would write. The order is total.
pub(crate) fn alias_rank<'a>(symbol: &Symbol, name: &'a [u8]) -> impl Ord + use<'a> {
    let unversioned = &name[..memchr::memchr(b'@', name).unwrap_or(name.len())];
    let underscores = unversioned.iter().take_while(|&&byte| byte == b'_').count();
    (
        name.is_empty(),
        // An indirect function's symbol stands at its resolver, which is another function.
        symbol.kind != elf::STT_FUNC,
        symbol.binding == elf::STB_LOCAL,
        name.starts_with(b"__GI_"),
        underscores,
        // Libraries keep historical names as weak aliases: `index` of `strchr`.
        symbol.binding == elf::STB_WEAK,
        unversioned.len(),
        name,
    )
}

/// Gives the parts that a compiler moved out of line back to their functions.
/// A part whose function is in doubt stays by itself, under its own name.
pub(super) fn join_cold_parts(labels: &Labels, pieces: &mut [(Range<u64>, SymbolRange)]) {
    let mut parts = Vec::new();
    let mut candidates: FxHashMap<&[u8], Vec<&Label>> = FxHashMap::default();
    for (_, piece) in pieces {
        let mut aliases = labels.list[piece.labels.clone()].iter();
        if let Some((label, owner)) = aliases.find_map(|label| Some((label, owner_name(labels.name(label))?)))
        {
            candidates.entry(owner).or_default();
            parts.push((piece, label, owner));
        }
    }
    if parts.is_empty() {
        return;
    }
    for label in &labels.list {
        if let Some(namesakes) = candidates.get_mut(labels.name(label)) {
            namesakes.push(label);
        }
    }
    for (piece, part, owner) in parts {
        let namesakes = &candidates[owner];
        let in_same_file =
            |label: &Label| part.file.is_some() && (label.table, label.file) == (part.table, part.file);
        let owner = match namesakes.iter().any(|label| in_same_file(label)) {
            true => only_address(namesakes, in_same_file),
            false if part.file.is_none() => only_address(namesakes, |_| true),
            false => only_address(namesakes, |label| labels.file_name(label).is_none())
                .or_else(|| only_address(namesakes, |_| true)),
        };
        piece.entry = owner.unwrap_or(piece.entry);
        piece.is_callable = false;
    }
}

fn only_address(labels: &[&Label], wanted: impl Fn(&Label) -> bool) -> Option<u64> {
    let mut addresses = labels.iter().filter(|label| wanted(label)).map(|label| label.address);
    let first = addresses.next()?;
    addresses.all(|address| address == first).then_some(first)
}

/// `f` for `f.cold`, `f.cold.2`, BOLT's `f.warm`, and clang's `f.__part.1` and `f.eh`.
pub(crate) fn owner_name(name: &[u8]) -> Option<&[u8]> {
    let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let stem = if digits == 0 { name } else { name[..name.len() - digits].strip_suffix(b".")? };
    [".cold", ".warm", ".__part", ".eh"].iter().find_map(|ending| stem.strip_suffix(ending.as_bytes()))
}
