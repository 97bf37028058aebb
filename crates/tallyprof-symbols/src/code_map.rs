//! All of a binary at once: how it lies in memory, and how its code is divided.

use std::ops::Range;

use object::{Endianness, elf};

use crate::arch;
use crate::binary::Binary;
use crate::layout::{CodeLayout, sorted};

/// How a binary's code is divided.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CodeMap {
    /// Its CPU, and its extent in memory.
    pub image: Image,
    /// Where the linker's symbol `etext` says that the code ends.
    pub text_end: Option<u64>,
    /// Sorted and disjoint. Each includes the padding after it.
    pub pieces: Vec<CodePiece>,
}

/// An unbroken range of one function or linkage stub.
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
    /// The position in `pieces` of the one that holds `address`.
    pub fn piece_at(&self, address: u64) -> Option<usize> {
        let index = self.pieces.partition_point(|piece| piece.range.end <= address);
        self.pieces.get(index).filter(|piece| piece.range.start <= address).map(|_| index)
    }
}

fn pieces(layout: &CodeLayout) -> Vec<CodePiece> {
    let mut starts = layout.entries();
    starts.extend(layout.symbols().ranges().map(|range| range.start));
    for section in layout.binary.code_ranges() {
        let stubs = layout.plt_holding(section.start).map_or(&[][..], |plt| plt.stubs());
        starts.extend(stubs.iter().map(|(range, _)| range.start).chain([section.start]));
    }
    let starts = sorted(starts.into_iter());
    let ends = starts.iter().skip(1).copied().chain([u64::MAX]);
    let piece = |(&start, next): (&u64, u64)| {
        let end = layout.binary.code_around(start)?.end.min(next);
        let entry = layout.entry_at(start).unwrap_or(start);
        let symbol = layout.symbols().name(entry).filter(|name| !name.is_empty()).map(String::from);
        Some(CodePiece { range: start..end, entry, symbol, is_local: layout.symbols().is_local(entry) })
    };
    starts.iter().zip(ends).filter_map(piece).collect()
}

/// The CPU that a program or library is for, and how it lies in memory.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Image {
    /// ELF's number for the CPU.
    pub machine: u16,
    /// ELF's flags, whose meaning depends on the CPU.
    pub flags: u32,
    /// Whether addresses have 64 bits, and not 32.
    pub is_64: bool,
    /// Its byte order.
    pub is_big_endian: bool,
    /// Whether it may be loaded at any address.
    pub is_relocatable: bool,
    /// The address of its first instruction.
    pub entry: u64,
    /// From its first segment to the end of its last, zeroed data included.
    pub addresses: Range<u64>,
    /// The address that the file's first byte has, or would have, in its first segment.
    pub file_start: u64,
}

impl Binary {
    /// Its CPU, and its extent in memory.
    pub fn image(&self) -> Image {
        let (binary, headers) = (self.elf(), &self.elf().headers);
        let first = binary.loaded_segments().min_by_key(|segment| segment.address);
        let end =
            binary.loaded_segments().map(|segment| segment.address.saturating_add(segment.memory_size)).max();
        Image {
            machine: headers.machine.0,
            flags: headers.flags,
            is_64: headers.is_64,
            is_big_endian: headers.endian == Endianness::Big,
            is_relocatable: headers.kind == elf::ET_DYN,
            entry: arch::code_address(binary, headers.entry),
            addresses: first.map_or(0, |segment| segment.address)..end.unwrap_or(0),
            file_start: first.map_or(0, |segment| segment.address.wrapping_sub(segment.offset)),
        }
    }

    /// Divides all the code into functions and linkage stubs. Reads no DWARF.
    pub fn code_map(&self) -> CodeMap {
        let table = self.layout.own_symbols();
        let mut defined = table.symbols.iter().filter(|symbol| symbol.is_definition());
        let text_end = defined.find(|it| table.is_among(it, &["etext", "__etext"])).map(|it| it.address);
        CodeMap { image: self.image(), text_end, pieces: pieces(&self.layout) }
    }
}
