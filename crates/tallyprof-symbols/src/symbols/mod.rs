//! The functions that symbol tables describe: their extents, their names and their cold parts.

pub(crate) mod aliases;
mod cold;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use object::elf;
use rustc_hash::FxBuildHasher;

use crate::demangle::stable_symbol;
use crate::elf::{Elf, Symbol, SymbolTable};
use crate::range_map::RangeMap;
use crate::unwind::FrameTables;
use crate::{arch, paths};

pub(crate) struct Symbols {
    labels: Labels,
    pieces: RangeMap<Piece>,
    /// The hash of each label's stable name, with the label's index; sorted.
    by_name: OnceCell<Vec<(u64, usize)>>,
}

/// The symbols that mark code, sorted by address.
struct Labels {
    tables: [Arc<SymbolTable>; 2],
    list: Vec<Label>,
}

struct Label {
    address: u64,
    table: u8,
    index: u32,
    /// For a local symbol, the index of the `STT_FILE` symbol that it follows.
    file: Option<u32>,
}

/// An unbroken stretch of one function's code.
pub(crate) struct Piece {
    pub entry: u64,
    /// Whether calls are known to arrive at its start, unlike at a cold part or an assembler's label.
    pub is_callable: bool,
    labels: Range<usize>,
}

impl Symbols {
    pub fn new(binary: &Elf, tables: [Arc<SymbolTable>; 2], frames: &FrameTables) -> Symbols {
        let mut list = code_labels(binary, &tables[0], 0);
        list.extend(code_labels(binary, &tables[1], 1));
        list.sort_unstable_by_key(|label| (label.address, label.table, label.index));
        let labels = Labels { tables, list };
        let mut pieces = labels.pieces(binary, frames);
        cold::join_to_functions(&labels, &mut pieces);
        Symbols { labels, pieces: RangeMap::new(pieces), by_name: OnceCell::new() }
    }

    /// The fullest symbol table, and the dynamic one.
    pub fn tables(&self) -> &[Arc<SymbolTable>; 2] {
        &self.labels.tables
    }

    pub fn piece_at(&self, address: u64) -> Option<&(Range<u64>, Piece)> {
        self.pieces.holding(address).next()
    }

    /// Where the code without symbols around `address` begins.
    pub fn gap_start(&self, address: u64) -> u64 {
        self.pieces.reach_at(address)
    }

    pub fn entries(&self) -> impl Iterator<Item = u64> {
        self.pieces.items().iter().filter(|(_, piece)| piece.is_callable).map(|(_, piece)| piece.entry)
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.pieces.items().iter().map(|(range, _)| range.clone())
    }

    /// Of every label, in order, and perhaps repeated.
    pub fn addresses(&self) -> impl Iterator<Item = u64> {
        self.labels.list.iter().map(|label| label.address)
    }

    /// The entries of the functions that have one of `names`, perhaps as an alias.
    pub fn entries_named(&self, names: &[&str]) -> impl Iterator<Item = u64> {
        let is_named = |label: &&Label| self.labels.table(label).is_among(self.labels.symbol(label), names);
        self.labels.list.iter().filter(is_named).map(|label| label.address)
    }

    /// The symbol that the function at `entry` goes by.
    pub fn name(&self, entry: u64) -> Option<Cow<'_, str>> {
        Some(self.labels.text(self.best_alias(entry)?))
    }

    /// Whether all symbols of the function at `entry` are local to a source file.
    pub fn is_local(&self, entry: u64) -> bool {
        let aliases = self.aliases(entry);
        !aliases.is_empty() && aliases.iter().all(|label| self.labels.symbol(label).binding == elf::STB_LOCAL)
    }

    /// The name of the indirect function whose resolver is at `resolver`.
    pub fn indirect_name(&self, resolver: u64) -> Option<Cow<'_, str>> {
        let is_indirect = |label: &&Label| self.labels.symbol(label).kind == elf::STT_GNU_IFUNC;
        let best =
            self.aliases(resolver).iter().filter(is_indirect).min_by_key(|label| self.labels.rank(label))?;
        Some(self.labels.text(best))
    }

    /// The source file that the symbol table gives for a function that is local to one.
    pub fn file(&self, entry: u64) -> Option<String> {
        source_file(self.labels.file_name(self.best_alias(entry)?)?)
    }

    /// The entries of all functions that go by `symbol`.
    pub fn namesakes(&self, symbol: &str) -> Vec<u64> {
        let hash = |symbol: &str| FxBuildHasher.hash_one(stable_symbol(symbol));
        let by_name = self.by_name.get_or_init(|| {
            let hashes = self.labels.list.iter().map(|label| hash(&self.labels.text(label)));
            let mut by_name: Vec<_> = hashes.zip(0..).collect();
            by_name.sort_unstable();
            by_name
        });
        let wanted = hash(symbol);
        let from_first = &by_name[by_name.partition_point(|&(hash, _)| hash < wanted)..];
        let same_hash = from_first.iter().take_while(|&&(hash, _)| hash == wanted);
        let mut entries: Vec<_> = same_hash.map(|&(_, label)| self.labels.list[label].address).collect();
        entries.dedup();
        entries.retain(|&entry| {
            self.name(entry).is_some_and(|name| stable_symbol(&name) == stable_symbol(symbol))
        });
        entries
    }

    fn best_alias(&self, entry: u64) -> Option<&Label> {
        self.aliases(entry).iter().min_by_key(|label| self.labels.rank(label))
    }

    fn aliases(&self, entry: u64) -> &[Label] {
        let piece = self.piece_at(entry).filter(|(range, _)| range.start == entry);
        piece.map_or(&[], |(_, piece)| &self.labels.list[piece.labels.clone()])
    }
}

/// The name of an `STT_FILE` symbol, if it is a source file's. Linkers put in the name of an object
/// file, and rustc that of a unit, which changes with each build.
pub(crate) fn source_file(name: &[u8]) -> Option<String> {
    let extension = name.rsplitn(2, |&byte| byte == b'.').next().filter(|it| it.len() < name.len())?;
    (extension != b"o" && extension.len() <= 4 && extension.first()?.is_ascii_alphabetic())
        .then(|| paths::join(&[&String::from_utf8_lossy(name)]))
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
    fn table(&self, label: &Label) -> &SymbolTable {
        &self.tables[usize::from(label.table)]
    }

    fn symbol(&self, label: &Label) -> &Symbol {
        &self.table(label).symbols[label.index as usize]
    }

    fn name(&self, label: &Label) -> &[u8] {
        self.table(label).name(self.symbol(label))
    }

    fn text(&self, label: &Label) -> Cow<'_, str> {
        String::from_utf8_lossy(self.name(label))
    }

    /// GNU ld lists the global symbols that it made local under a file without a name.
    fn file_name(&self, label: &Label) -> Option<&[u8]> {
        let table = self.table(label);
        Some(table.name(&table.symbols[label.file? as usize])).filter(|name| !name.is_empty())
    }

    fn rank(&self, label: &Label) -> impl Ord {
        aliases::rank(self.symbol(label), self.name(label))
    }

    fn pieces(&self, binary: &Elf, frames: &FrameTables) -> Vec<(Range<u64>, Piece)> {
        let mut pieces: Vec<(Range<u64>, Piece)> = Vec::new();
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
            pieces.push((range, Piece { entry: start, is_callable, labels }));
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
