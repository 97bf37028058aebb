//! What a loader or an emulator needs to know of a file.

use std::ops::Range;

use object::{Endianness, elf};

use crate::arch;
use crate::elf::Elf;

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

impl Image {
    pub(crate) fn of(binary: &Elf) -> Image {
        let headers = &binary.headers;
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
}
