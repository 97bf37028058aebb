//! An ELF file whose parts are read on demand.

mod headers;
mod pages;
mod section_reader;
mod source;
mod tables;

use std::ops::Range;
use std::sync::Arc;

use gimli::RunTimeEndian;
use object::read::elf::{CompressionHeader, FileHeader};
use object::{Endianness, elf};

use crate::cpu::Cpu;
use crate::error::Error;
use crate::range_map::RangeMap;
use headers::{Class32, Class64, Headers, Segment};
pub(crate) use headers::{Section, until_nul};
use pages::{Codec, Extent, Pages};
pub(crate) use section_reader::SectionReader;
pub(crate) use source::FileBytes;
pub(crate) use tables::{Relocation, Symbol, SymbolTable};

pub(crate) struct Elf {
    pub source: Arc<FileBytes>,
    pub headers: Headers,
    code: RangeMap<()>,
}

impl Elf {
    pub fn new(source: FileBytes) -> Result<Elf, Error> {
        let headers = Headers::read(&source)?;
        let mut elf = Elf { source: Arc::new(source), headers, code: RangeMap::default() };
        let sections = elf.headers.sections.iter().filter(|section| section.executable && section.loaded);
        let mut code: Vec<_> = sections.map(|section| (section.addresses(), ())).collect();
        if code.is_empty() {
            code.extend(elf.code_segments().map(|segment| (segment.addresses(), ())));
        }
        elf.code = RangeMap::new(code);
        Ok(elf)
    }

    pub fn is_x86_64(&self) -> bool {
        self.cpu() == Some(Cpu::X86_64)
    }

    pub fn cpu(&self) -> Option<Cpu> {
        match (self.headers.machine, self.headers.is_64, self.endian()) {
            (elf::EM_X86_64, true, RunTimeEndian::Little) => Some(Cpu::X86_64),
            (elf::EM_AARCH64, true, RunTimeEndian::Little) => Some(Cpu::Aarch64),
            _ => None,
        }
    }

    /// Whether the linker has made it as one. A library may be run too, and glibc's names a loader for that.
    pub fn is_program(&self) -> bool {
        let is_marked = |entry: &[u8; 16]| {
            let [tag, flags] =
                [&entry[..8], &entry[8..]].map(|it| u64::from_le_bytes(it.try_into().unwrap_or_default()));
            tag == FLAGS_1 && flags & PIE != 0
        };
        const FLAGS_1: u64 = 0x6fff_fffb;
        const PIE: u64 = 1 << 27;
        self.headers.kind == elf::ET_EXEC
            || self.section_bytes(".dynamic").is_some_and(|it| it.as_chunks().0.iter().any(is_marked))
    }

    pub fn is_static_program(&self) -> bool {
        self.headers.interpreter.is_none() && self.is_program()
    }

    /// glibc's start files leave the first of these, the next two hold its choices among functions, and Go has the last.
    pub fn is_static_musl(&self) -> bool {
        const OF_OTHERS: [&str; 4] = [".note.ABI-tag", ".rela.plt", ".rela.iplt", ".gopclntab"];
        self.is_static_program() && OF_OTHERS.iter().all(|name| self.section(name).is_none())
    }

    pub fn address_size(&self) -> u8 {
        if self.headers.is_64 { 8 } else { 4 }
    }

    pub fn endian(&self) -> RunTimeEndian {
        match self.headers.endian {
            Endianness::Little => RunTimeEndian::Little,
            Endianness::Big => RunTimeEndian::Big,
        }
    }

    pub fn loaded_segments(&self) -> impl Iterator<Item = &Segment> {
        self.headers.segments.iter().filter(|segment| segment.kind == elf::PT_LOAD)
    }

    pub fn code_segments(&self) -> impl Iterator<Item = &Segment> {
        self.loaded_segments().filter(|segment| segment.executable)
    }

    /// The section of code that holds `address`; the segment, in a file without sections.
    pub fn code_around(&self, address: u64) -> Option<&Range<u64>> {
        self.code.holding(address).next().map(|(range, ())| range)
    }

    pub fn code_ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.code.items().iter().map(|(range, ())| range.clone())
    }

    /// Linkers leave the debugging records of discarded code in place, with addresses such as 0.
    pub fn is_live_code(&self, range: &Range<u64>) -> bool {
        !range.is_empty() && self.code_around(range.start).is_some()
    }

    /// A section that has content in this file.
    pub fn section(&self, name: &str) -> Option<&Section> {
        self.headers.sections.iter().find(|s| s.name == name && s.kind != elf::SHT_NOBITS && s.size > 0)
    }

    pub fn section_bytes(&self, name: &str) -> Option<Vec<u8>> {
        self.section(name).and_then(|section| self.source.read(section.offset, section.size))
    }

    /// Up to `size` bytes of what is loaded at `address`.
    pub fn bytes_at(&self, address: u64, size: u64) -> Option<Vec<u8>> {
        let extent = self.extent_from(address)?;
        self.source.read(extent.offset, extent.size.min(size))
    }

    /// What is loaded from `address` to the end of its segment.
    pub fn reader_from(&self, address: u64) -> Option<SectionReader> {
        Some(SectionReader::new(Pages::plain(self.extent_from(address)?)?, self.endian()))
    }

    pub fn has_dwarf(&self) -> bool {
        self.section(".debug_info").or_else(|| self.section(".zdebug_info")).is_some()
    }

    /// The content of a section, inflated if need be; empty if there is none.
    pub fn reader(&self, name: &str) -> SectionReader {
        let section = self.section(name).or_else(|| self.section(&name.replacen(".debug", ".zdebug", 1)));
        let pages = section.and_then(|section| {
            let pages = self.pages(section);
            if pages.is_none() {
                self.source.report_damage(&format!("section {name}"));
            }
            pages
        });
        SectionReader::new(pages.unwrap_or_default(), self.endian())
    }

    /// The same, for one of gimli's sections, which may have no name in this kind of file.
    pub fn optional_reader(&self, name: Option<&str>) -> SectionReader {
        name.map_or_else(|| SectionReader::new(Pages::default(), self.endian()), |name| self.reader(name))
    }

    fn pages(&self, section: &Section) -> Option<Pages> {
        let after = |header_size: u64| {
            let (offset, size) =
                (section.offset.checked_add(header_size)?, section.size.checked_sub(header_size)?);
            Some(Extent { source: self.source.clone(), offset, size })
        };
        let (header_size, codec, size) = match (section.compressed, self.headers.is_64) {
            (true, true) => self.compression::<Class64>(section)?,
            (true, false) => self.compression::<Class32>(section)?,
            _ if section.name.starts_with(".zdebug") => self.gnu_compression(section)?,
            _ => return Pages::plain(after(0)?),
        };
        Pages::compressed(after(header_size)?, codec, size)
    }

    /// The size of the compression header, the codec and the inflated size.
    fn compression<Class: FileHeader<Endian = Endianness>>(
        &self,
        section: &Section,
    ) -> Option<(u64, Codec, u64)> {
        let bytes = self.source.read(section.offset, size_of::<Class::CompressionHeader>() as u64)?;
        let (header, _) = object::from_bytes::<Class::CompressionHeader>(&bytes).ok()?;
        let codec = match header.ch_type(self.headers.endian) {
            elf::ELFCOMPRESS_ZLIB => Codec::Zlib,
            elf::ELFCOMPRESS_ZSTD => Codec::Zstd,
            _ => return None,
        };
        Some((bytes.len() as u64, codec, header.ch_size(self.headers.endian).into()))
    }

    fn gnu_compression(&self, section: &Section) -> Option<(u64, Codec, u64)> {
        let header = self.source.read(section.offset, 12)?;
        let size = u64::from_be_bytes(header.strip_prefix(b"ZLIB")?.try_into().ok()?);
        Some((header.len() as u64, Codec::Zlib, size))
    }

    fn extent_from(&self, address: u64) -> Option<Extent> {
        let segment = self.loaded_segments().find(|segment| segment.addresses().contains(&address))?;
        let skipped = address - segment.address;
        let offset = segment.offset.checked_add(skipped)?;
        Some(Extent { source: self.source.clone(), offset, size: segment.size - skipped })
    }
}

/// Two digits for each byte, as a build ID is written.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
