//! All of a binary's code at once, for formats that count by stretches of addresses.

use std::ops::Range;

use object::elf;

use crate::layout::Layout;

/// How a binary's code is divided, and how its program writes numbers.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CodeMap {
    /// The size of an address: 4 or 8.
    pub word_bytes: u8,
    /// The byte order.
    pub is_big_endian: bool,
    /// Whether it may be loaded at other addresses than those it states.
    pub is_movable: bool,
    /// The lowest address that is loaded.
    pub image_start: u64,
    /// The entry point.
    pub start_address: u64,
    /// Where the linker's symbol `etext` says that the code ends.
    pub text_end: Option<u64>,
    /// Sorted and disjoint. Each includes the padding after it.
    pub pieces: Vec<CodePiece>,
}

/// An unbroken stretch of one function or linkage stub.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CodePiece {
    /// Its addresses.
    pub range: Range<u64>,
    /// Its function. A cold part has that of another piece.
    pub entry: u64,
    /// The symbol at `entry`, as it is written in the file.
    pub symbol: Option<String>,
    /// Whether that symbol is local to its source file.
    pub is_local: bool,
}

impl CodeMap {
    pub(crate) fn of(layout: &Layout) -> CodeMap {
        let (binary, table) = (&layout.binary, layout.own_symbols());
        let loaded = binary.headers.segments.iter().filter(|segment| segment.kind == elf::PT_LOAD);
        let mut defined = table.symbols.iter().filter(|symbol| symbol.is_definition());
        CodeMap {
            word_bytes: binary.address_size(),
            is_big_endian: binary.endian() == gimli::RunTimeEndian::Big,
            is_movable: binary.headers.kind == elf::ET_DYN,
            image_start: loaded.map(|segment| segment.address).min().unwrap_or(0),
            start_address: binary.headers.entry,
            text_end: defined.find(|it| table.is_among(it, &["etext", "__etext"])).map(|it| it.address),
            pieces: pieces(layout),
        }
    }

    /// The position in `pieces` of the one that holds `address`.
    pub fn piece_at(&self, address: u64) -> Option<usize> {
        let index = self.pieces.partition_point(|piece| piece.range.end <= address);
        self.pieces.get(index).filter(|piece| piece.range.start <= address).map(|_| index)
    }
}

fn pieces(layout: &Layout) -> Vec<CodePiece> {
    let mut starts = layout.entries();
    starts.extend(layout.symbols().ranges().map(|range| range.start));
    for section in layout.binary.code_ranges() {
        let stubs = layout.plt_holding(section.start).map_or(&[][..], |plt| plt.stubs());
        starts.extend(stubs.iter().map(|(range, _)| range.start).chain([section.start]));
    }
    let starts = crate::layout::sorted(starts.into_iter());
    let ends = starts.iter().skip(1).copied().chain([u64::MAX]);
    let piece = |(&start, next): (&u64, u64)| {
        let end = layout.binary.code_around(start)?.end.min(next);
        let entry = layout.entry_at(start).unwrap_or(start);
        let symbol = layout.symbols().name(entry).filter(|name| !name.is_empty()).map(String::from);
        Some(CodePiece { range: start..end, entry, symbol, is_local: layout.symbols().is_local(entry) })
    };
    starts.iter().zip(ends).filter_map(piece).collect()
}
