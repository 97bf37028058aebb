//! The headers of an ELF file, in one form for both classes and byte orders.

use std::ops::Range;

use object::read::elf::{FileHeader, NoteIterator, ProgramHeader, SectionHeader};
use object::{Endianness, ReadCache, ReadRef, elf};

use super::source::{FileBytes, HeaderReader};
use crate::error::Error;

pub(super) type Class32 = elf::FileHeader32<Endianness>;
pub(super) type Class64 = elf::FileHeader64<Endianness>;

/// Bounds what is read for a note or a path, whatever size a damaged header claims.
const LONGEST_NOTE: u64 = 1 << 16;

/// Longer than the name of any section that is looked up by name.
const LONGEST_SECTION_NAME: usize = 32;

pub(crate) struct Headers {
    pub is_64: bool,
    pub endian: Endianness,
    pub machine: elf::Machine,
    pub kind: elf::FileType,
    pub entry: u64,
    pub flags: u32,
    pub segments: Vec<Segment>,
    pub sections: Vec<Section>,
    pub build_id: Option<Vec<u8>>,
    pub interpreter: Option<String>,
}

/// The part of a segment that is in the file.
pub(crate) struct Segment {
    pub kind: elf::ProgramType,
    pub executable: bool,
    pub address: u64,
    pub offset: u64,
    pub size: u64,
    /// With the zeros that follow that part.
    pub memory_size: u64,
    align: u64,
}

pub(crate) struct Section {
    pub name: String,
    pub kind: elf::SectionType,
    pub executable: bool,
    pub loaded: bool,
    pub writable: bool,
    pub thread_local: bool,
    pub compressed: bool,
    pub address: u64,
    pub offset: u64,
    pub size: u64,
    pub link: usize,
    align: u64,
}

impl Segment {
    pub fn addresses(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.size)
    }
}

impl Section {
    pub fn addresses(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.size)
    }
}

impl Headers {
    pub fn read(source: &FileBytes) -> Result<Headers, Error> {
        let data = &ReadCache::new(HeaderReader { source, position: 0 });
        let headers = match data.read_bytes_at(0, 5) {
            Ok(b"\x7fELF\x01") => read_class::<Class32>(source, data),
            Ok(b"\x7fELF\x02") => read_class::<Class64>(source, data),
            _ => return Err(Error::NotElf(source.path.clone())),
        };
        headers.map_err(|error| Error::Damaged(source.path.clone(), error.to_string()))
    }
}

fn read_class<'a, Class: FileHeader<Endian = Endianness>>(
    source: &FileBytes,
    data: impl ReadRef<'a>,
) -> object::Result<Headers> {
    let header = Class::parse(data)?;
    let endian = header.endian()?;
    let segments: Vec<_> =
        header.program_headers(endian, data)?.iter().map(|raw| segment(raw, endian)).collect();
    // A program runs without its section headers, and can be unwound without them.
    let sections = read_sections(header, endian, data).unwrap_or_else(|| {
        source.report_damage("section headers");
        Vec::new()
    });
    let small = |offset, size: u64| data.read_bytes_at(offset, size.min(LONGEST_NOTE)).ok();
    let note_sections =
        sections.iter().filter(|s| s.kind == elf::SHT_NOTE).map(|s| (s.offset, s.size, s.align));
    let note_segments =
        segments.iter().filter(|s| s.kind == elf::PT_NOTE).map(|s| (s.offset, s.size, s.align));
    let build_id = note_sections.chain(note_segments).find_map(|(offset, size, align)| {
        build_id(&source.read(offset, size.min(LONGEST_NOTE))?, align, endian)
    });
    let interpreter =
        segments.iter().find(|s| s.kind == elf::PT_INTERP).and_then(|s| small(s.offset, s.size));
    Ok(Headers {
        is_64: header.is_type_64(),
        endian,
        machine: header.e_machine(endian),
        kind: header.e_type(endian),
        entry: header.e_entry(endian).into(),
        flags: header.e_flags(endian).0,
        interpreter: interpreter.map(|bytes| String::from_utf8_lossy(until_nul(bytes)).into()),
        build_id,
        segments,
        sections,
    })
}

fn segment<Raw: ProgramHeader>(raw: &Raw, endian: Raw::Endian) -> Segment {
    Segment {
        kind: raw.p_type(endian),
        executable: raw.p_flags(endian).contains(elf::PF_X),
        address: raw.p_vaddr(endian).into(),
        offset: raw.p_offset(endian).into(),
        size: raw.p_filesz(endian).into(),
        memory_size: raw.p_memsz(endian).into(),
        align: raw.p_align(endian).into(),
    }
}

fn read_sections<'a, Class: FileHeader>(
    header: &Class,
    endian: Class::Endian,
    data: impl ReadRef<'a>,
) -> Option<Vec<Section>> {
    let table = header.section_headers(endian, data).ok()?;
    if table.is_empty() {
        return Some(Vec::new());
    }
    let names = table.get(header.shstrndx(endian, data).ok()? as usize)?.data(endian, data).ok()?;
    let section = |raw: &Class::SectionHeader| {
        let name = names.get(raw.sh_name(endian) as usize..).unwrap_or_default();
        let flags = raw.sh_flags(endian);
        Section {
            name: String::from_utf8_lossy(until_nul(&name[..name.len().min(LONGEST_SECTION_NAME)])).into(),
            kind: raw.sh_type(endian),
            executable: flags.contains(elf::SHF_EXECINSTR),
            loaded: flags.contains(elf::SHF_ALLOC),
            writable: flags.contains(elf::SHF_WRITE),
            thread_local: flags.contains(elf::SHF_TLS),
            compressed: flags.contains(elf::SHF_COMPRESSED),
            address: raw.sh_addr(endian).into(),
            offset: raw.sh_offset(endian).into(),
            size: raw.sh_size(endian).into(),
            link: raw.sh_link(endian) as usize,
            align: raw.sh_addralign(endian).into(),
        }
    };
    Some(table.iter().map(section).collect())
}

fn build_id(notes: &[u8], align: u64, endian: Endianness) -> Option<Vec<u8>> {
    // Notes have one layout in both classes.
    let mut notes = NoteIterator::<Class64>::new(endian, align, notes).ok()?;
    std::iter::from_fn(|| notes.next().ok()?)
        .find(|note| note.name() == elf::ELF_NOTE_GNU && note.n_type(endian) == elf::NT_GNU_BUILD_ID)
        .map(|note| note.desc().to_vec())
        .filter(|id| !id.is_empty())
}

pub(crate) fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}
